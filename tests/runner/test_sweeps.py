"""Perturbed runs and sweeps, from the command to the report."""

import json

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from field_look_alikes import dfew
from mock_server import serving
from PIL import Image
from report_runs import csv_records, page
from toy_models import Counting, write_colours, write_model

import affectbench
from affectbench import DataOptions
from affectbench.core import registry

# Blue is 200 in every clean picture, so the second model undoes any dimming.
MODELS = """
class Naive(Perfect):
    pass

class Steady(Perfect):
    def predict(self, samples):
        reds = [int(s.image[0, 0, 0]) * 200 / int(s.image[0, 0, 2]) for s in samples]
        return [CLASSES[round(red / RED_STEP)] for red in reds]

class Trains(Perfect):
    def fit(self, train, validation, adapt, context):
        blues = {int(sample.image[0, 0, 2]) for sample in [*train, *validation]}
        with Path(__file__).with_name("fits").open("a") as log:
            log.write(f"{blues}\\n")

class Saves(Trains):
    def save(self, folder): pass
    def load(self, folder): pass

class Varies(Saves):
    def save(self, folder):
        (folder / "weights").write_text(Path(__file__).with_name("fits").read_text())
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("colours"), train=5, test=10)


def words(data, folder, name, perturb, out=None):
    model = write_model(folder, MODELS, name)
    more = ("--perturb", perturb) if perturb else ()
    where = ("--data", data, "--out", folder / (out or name), "--detect", "none", "--no-audit")
    return "run", "custom/emotion", "--model", model, *where, *more


@pytest.fixture(scope="module")
def sweeps(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    return {n: cli_json(*words(data, folder, n, "dark:1-2,blur:1")) for n in ("Naive", "Steady")}


def test_a_sweep_gives_each_score_and_the_share_kept(sweeps):
    found = sweeps["Naive"]["robustness"]
    # Dimmed, only the class whose red is 0 keeps its looks. Blur leaves flat colours alone.
    scores = {name: one["value"] for name, one in found["conditions"].items()}
    assert scores == pytest.approx({"blur:1": 1, "dark:1": 1 / 7, "dark:2": 1 / 7})
    assert found["kept"]["value"] == pytest.approx(3 / 7)
    low, high = found["kept_by_perturbation"]["dark"]["interval"]
    margin = 1.995 * np.std([1] * 10 + [0] * 60, ddof=1) / np.sqrt(70)
    assert (low, high) == pytest.approx((1 / 7 - margin, 1 / 7 + margin), abs=1e-3)
    assert sweeps["Steady"]["robustness"]["kept"]["value"] == 1


def test_a_perturbed_run_pairs_with_the_clean_one(sweeps):
    clean, dark = (part["run"] for part in sweeps["Naive"]["parts"][:2])
    [pair] = cli_json("compare", clean, dark)["pairs"]
    assert pair["better"] == "Naive (clean)"
    assert pair["metrics"]["accuracy"]["difference"] == pytest.approx(6 / 7)
    other = sweeps["Steady"]["parts"][0]["run"]
    assert "perturbations-differ" in cli("compare", other, dark, "--json").stdout


def test_two_sweeps_are_compared_on_the_share_that_they_keep(sweeps):
    folders = [sweep["run"] for sweep in sweeps.values()]
    [pair] = cli_json("compare", *folders)["robustness_pairs"]
    assert pair["better"] == "Steady"
    assert "100.0% against 42.9% over 3 conditions" in cli("compare", *folders).stdout
    assert "holds a sweep" in refusal("compare", folders[0], sweeps["Steady"]["parts"][0]["run"])


def test_runs_with_other_weights_make_no_sweep(data, tmp_path):
    cli(*words(data, tmp_path, "Varies", None, "sweep/clean"))
    cli(*words(data, tmp_path, "Varies", "dark:1", "sweep/dark-1"))
    assert "their weights differ" in refusal(*words(data, tmp_path, "Varies", "dark:1-2", "sweep"))
    runs = [tmp_path / "sweep" / name for name in ("clean", "dark-1")]
    assert "Share kept" not in page(runs, tmp_path / "r.md").text


def test_one_condition_joins_a_sweep_and_a_comparison_says_that_they_differ(data, sweeps, tmp_path):
    cli(*words(data, tmp_path, "Steady", "dark:1-2"))
    cli(*words(data, tmp_path, "Steady", "roll:1"))
    folder = tmp_path / "Steady"
    assert "different conditions" in cli("compare", folder, sweeps["Naive"]["run"]).stdout
    assert "ROLL:1" in cli("status", folder).stdout.upper()
    assert "Name one, such as" in refusal("score", "custom/emotion", folder)


@pytest.mark.parametrize(
    ("made", "said"), [("dark:2", None), ("dark:2", "dark:1"), (None, "dark:2")]
)
def test_answers_to_an_export_are_scored_under_its_perturbation_alone(data, tmp_path, made, said):
    def flags(condition):
        return "--data", data, *(("--perturb", condition) if condition else ())

    cli("export", "custom/emotion", "--test-only", "--out", tmp_path, *flags(made))
    keys = [line.split(",")[0] for line in (tmp_path / "test.csv").read_text().split()[1:]]
    (tmp_path / "p.csv").write_text("id,prediction\n" + "".join(f"{key},sad\n" for key in keys))
    score = "score", "custom/emotion", tmp_path / "p.csv"
    assert "lies in an export" in refusal(*score, *flags(said))
    assert cli_json(*score, *flags(made))["perturbation"] == made


def test_reports_fold_a_sweep_into_its_clean_run(sweeps, tmp_path):
    folders = [sweep["run"] for sweep in sweeps.values()]
    for suffix in ("html", "md"):
        found = page(folders, tmp_path / f"r.{suffix}")
        assert "Steady keeps more of its clean score than Naive" in found.text
        [whole] = [row for row in found.rows if row[0] == "All"]
        assert [cell.split()[0] for cell in whole[1:]] == ["42.9", "100.0"]
    rows = csv_records(folders, tmp_path / "r.csv")
    assert any(r["kind"] == "kept" and float(r["value"]) == pytest.approx(3 / 7) for r in rows)
    assert {"dark:1", "dark:2", "blur:1"} <= {row["marks"] for row in rows}
    assert "42.9" in affectbench.report(folders, tmp_path / "r.tex").file.read_text()


def test_the_perturbation_is_in_the_heading_the_fingerprint_and_the_command(data, tmp_path):
    call = words(data, tmp_path, "Naive", "dark:2")
    assert "dark:2" in cli(*call).stdout.splitlines()[0].lower()
    assert "--perturb dark:2" in cli_json(*call)["command"]
    for other in ("dark:3", None):
        assert "--perturb" in refusal(*words(data, tmp_path, "Naive", other))
    assert "holds a single run" in refusal(*words(data, tmp_path, "Naive", "dark:1-2"))
    again = cli_json("score", "custom/emotion", tmp_path / "Naive")
    assert (again["perturbation"], again["correct"]) == ("dark:2", 10)


@pytest.mark.parametrize("name", ["Trains", "Saves"])
def test_a_sweep_fits_once_and_on_clean_pictures(data, tmp_path, name):
    found = cli_json(*words(data, tmp_path, name, "dark:1-3"))
    assert [part["correct"] for part in found["parts"]] == [70, 10, 10, 10]
    assert (tmp_path / "fits").read_text() == "{200}\n"
    cli(*words(data, tmp_path, name, "dark:5", "alone"))
    assert (tmp_path / "fits").read_text() == "{200}\n" * 2


def test_one_line_of_a_study_is_a_sweep_with_one_fit(data, tmp_path):
    model = write_model(tmp_path, MODELS, "Saves")
    table = {"benchmarks": ["custom/emotion"], "models": [model], "data": str(data)}
    table |= {"detect": "none", "audit": False, "perturb": "dark:1-2"}
    lines = (f"{key} = {json.dumps(value)}" for key, value in table.items())
    (tmp_path / "s.toml").write_text("\n".join(["[[runs]]", *lines]))
    cli("study", tmp_path / "s.toml")
    assert (tmp_path / "fits").read_text() == "{200}\n"
    assert "Robustness on" in (tmp_path / "runs/s/report.html").read_text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("blurr:1", "Did you mean 'blur'"),
        *((bad, "from 1 to 5") for bad in ("blur", "blur:0", "blur:6", "blur:2.5", "blur:4-2")),
        ("blur:1,", "has no"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(data, tmp_path, given, message):
    assert message in refusal(*words(data, tmp_path, "Trains", given))
    assert not (tmp_path / "Trains").exists()


def test_a_sweep_without_a_folder_has_flat_metrics(data):
    reading = DataOptions(perturb="dark:1-2", detect="none")
    found = affectbench.run("custom/emotion", Counting(), data, out=False, data_options=reading)
    assert found.run is None
    assert found.flat_metrics()["test/dark:2/accuracy"] == pytest.approx(1 / 7)
    assert found.flat_metrics()["test/accuracy"] == 1


def test_a_language_model_gets_perturbed_frames_and_no_figure_is_comparable(tmp_path):
    folder = dfew(tmp_path / "dfew")
    seen = {}
    for name, more in (("clean", ()), ("dark", ("--perturb", "dark:2"))):
        with serving(lambda request: "happy") as server:
            call = ("--model", "openai:mock", "--set", f"base_url={server.url}", "--limit", 1)
            where = ("--data", folder, "--out", tmp_path / name, "--no-audit")
            found = cli_json("run", "video/dfew", *call, *where, *more)
        seen[name] = server.requests[-1].image
    assert seen["clean"].any()
    assert np.array_equal(seen["dark"], (seen["clean"] * 0.5).round())
    assert {figure["reason"] for figure in found["published"]} == {
        "the test pictures were perturbed"
    }
    assert "batch-unchecked" not in codes(found)


def test_crops_and_export_show_what_the_model_gets(data, tmp_path):
    given = ("custom/emotion", "--data", data, "--perturb", "dark:2")
    cli("crops", *given, "--count", 1, "--out", tmp_path / "sheet.png")
    assert {100, 200} <= set(np.array(Image.open(tmp_path / "sheet.png"))[..., 2].ravel())
    assert "--test-only" in refusal("export", *given, "--out", tmp_path / "e")
    cli("export", *given, "--test-only", "--out", tmp_path / "e")
    assert {Image.open(f).getpixel((0, 0))[2] for f in (tmp_path / "e").rglob("*.png")} == {100}


def test_a_plug_in_that_returns_another_size_is_named(data, tmp_path, monkeypatch):
    names = registry.names
    monkeypatch.setattr(
        registry, "names", lambda group: ["halve"] if group == "perturbations" else names(group)
    )

    def halve(picture, severity, face, rng):
        return picture.reduce(2)

    monkeypatch.setattr("affectbench.preprocess.perturbations._function", lambda name: halve)
    assert "halve must return an RGB image" in refusal(*words(data, tmp_path, "Naive", "halve:1"))
