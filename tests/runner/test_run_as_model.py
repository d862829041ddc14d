"""A trained run's folder as --model."""

import json
import shutil

import polars as pl
import pytest
from command_line import cli, cli_json, codes, error_code, refusal
from study_files import fits, write_learner
from tiny_torch import model_file
from toy_models import CLASSES, write_colour, write_model, write_subjects

import affectbench

SEEDED = """
class Mine(Perfect):
    files = ()

    def __init__(self, shift=0):
        self.shift, self.history = shift, []

    def fit(self, train, validation, adapt, context):
        self.history.append(context.seed)

    def predict(self, samples):
        # The seed of its first training says how many classes it gets wrong.
        rows = super().predict(samples)
        return [np.roll(row, self.shift + (np.argmax(row) < self.history[0])) for row in rows]

    def save(self, folder):
        (folder / "history").write_text(repr(self.history))

    def load(self, folder):
        self.history = eval((folder / "history").read_text())
"""


def write_others(folder):
    for index, label in enumerate(CLASSES):
        for take in range(2):
            write_colour(folder / label / f"{take}.png", label, 100 + 2 * index + take)
    return folder


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_subjects(tmp_path / "studio", 5)
    write_others(tmp_path / "wild")
    write_model(tmp_path, SEEDED, "Mine")
    return tmp_path


def words(model, data, out, *more):
    return ["run", "custom/emotion", "--model", model, "--data", data, "--out", out, *more]


def train(*more, out="first"):
    return cli_json(*words("mine.py:Mine", "studio", out, "--split", "holdout", *more))


def by_seed(result):
    return result["metrics"]["accuracy"]["by_seed"]


def test_each_seed_answers_with_its_own_model_in_one_result(place):
    train("--seeds", "1,2,4")
    result = cli_json(*words("first", "wild", "second"))
    assert (result["model"], result["seeds"]) == ("Mine", [1, 2, 4])
    assert result["choices"]["training data"] == "studio"
    assert by_seed(result) == pytest.approx([6 / 7, 5 / 7, 3 / 7])
    assert "seeds-unused" not in codes(result)
    one = cli_json(*words("first", "wild", "third", "--seeds", "4"))
    assert one["metrics"]["accuracy"]["value"] == pytest.approx(3 / 7)
    assert "seeds 1, 2, 4, and not 0" in refusal(*words("first", "wild", "no", "--seeds", "0"))


def test_further_seeds_are_added_and_other_weights_are_refused(place):
    train("--seeds", "0,1")
    cli(*words("first", "wild", "second"))
    train("--seeds", "0,1,2")
    assert by_seed(cli_json(*words("first", "wild", "second"))) == pytest.approx([1, 6 / 7, 5 / 7])
    (place / "first/jobs/fit-fold01-seed2/model/history").write_text("[5]")
    assert error_code(*words("first", "wild", "second")) == "changed"


def test_its_training_pictures_are_never_scored(place):
    first = train("--seeds", "0,1")
    again = cli_json(*words("first", "studio", "second"))
    assert (again["samples"], by_seed(again)) == (7, by_seed(first))


def test_as_a_start_each_seed_goes_on_from_its_own(place):
    train("--seeds", "1,2")
    cli(*words("first", "wild", "second", "--train", "--split", "holdout", "--subjects", "none"))
    saved = sorted((place / "second").glob("jobs/*/model/history"))
    assert [json.loads(file.read_text()) for file in saved] == [[1, 1], [2, 2]]


def test_a_tuned_run_shows_every_trial_and_gives_the_chosen_one(place):
    result = train("--tune", "shift=1,0,2")
    trials = [(t["settings"]["shift"], t["score"], t["chosen"]) for t in result["trials"]]
    assert trials == [(1, 0, False), (0, 1, True), (2, 0, False)]
    cli("report", "first", "--out", "report.md")
    for text in (cli("score", "custom/emotion", "first").stdout, (place / "report.md").read_text()):
        assert all(part in text for part in ("shift=1", "shift=2", "chosen"))
    assert cli_json(*words("first", "wild", "second"))["correct"] == 14


def test_a_cross_validated_run_says_which_fit_to_name(place):
    cli(*words("mine.py:Mine", "studio", "first", "--folds", "2"))
    message = refusal(*words("first", "wild", "second"))
    named = message.partition("such as ")[2].partition(",")[0]
    assert named.endswith("fit-fold01-seed0")
    assert cli_json(*words(named, "wild", "second"))["correct"] == 14


def test_folders_without_a_model_are_refused(place):
    assert "not a run folder" in refusal(*words("wild", "wild", "no"))
    train()
    cli(*words("first", "wild", "second"))
    assert "trained nothing" in refusal(*words("second", "wild", "no"))
    write_learner(place)
    cli(*words("mine.py:Forgetful", "studio", "unsaved", "--split", "holdout"))
    assert "holds no saved model" in refusal(*words("unsaved", "wild", "no"))
    (place / "raise-fit-fold01-seed1").touch()
    cli(*words("mine.py:Mine", "studio", "half", "--split", "holdout", "--seeds", "0,1"), status=1)
    assert "is not finished" in cli(*words("half", "wild", "no"), status=1).stderr
    assert len(fits(place)) == 3


def test_predict_takes_the_first_seed_and_says_so(place):
    train("--seeds", "1,2")
    done = cli(
        "predict", "wild/disgust/0.png", "--model", "first", "--detect", "none", "--out", "p"
    )
    assert "fit-fold01-seed1" in done.stderr
    assert "disgust" in done.stdout.replace("wild/disgust", "")


def test_convert_takes_a_run(trained_cnn, tmp_path):
    for name, model in (("run", trained_cnn), ("file", model_file(trained_cnn))):
        cli("convert", model, "--out", tmp_path / f"{name}.onnx")
    assert (tmp_path / "run.onnx").read_bytes() == (tmp_path / "file.onnx").read_bytes()


def test_the_same_pictures_under_another_path_compare(place):
    def manifest(folder):
        rows = (f"{file},{file.parent.name}" for file in (place / folder).glob("*/*.png"))
        (place / f"{folder}.csv").write_text("\n".join(["path,label", *rows]))
        return f"{folder}.csv"

    train("--seeds", "0,3")
    shutil.copytree(place / "wild", place / "moved")
    shutil.copytree(place / "wild", place / "edited")
    write_colour(place / "edited/fear/0.png", "fear", 250)
    for folder, seed in (("wild", 0), ("moved", 3), ("edited", 3)):
        cli(*words("first", manifest(folder), f"on-{folder}", "--seeds", seed))
    cli(*words("first", "moved", "on-folders", "--seeds", 3))
    for other in ("on-moved", "on-folders"):
        [pair] = cli_json("compare", "on-wild", other)["pairs"]
        assert pair["metrics"]["accuracy"]["difference"] == pytest.approx(3 / 7)
    assert error_code("compare", "on-wild", "on-edited") == "not-comparable"
    cli("report", "on-wild", "on-moved", "--faces", "--out", "report.html")
    assert "is better than" in (place / "report.html").read_text()


def test_other_pictures_of_its_training_subjects_are_named(place):
    train()
    rows = ["path,gold,subject"]
    for label in CLASSES:
        rows += [f"{label}/0.png,{label},person{len(rows) % 5}", f"{label}/1.png,{label},new"]
    (place / "wild/manifest.csv").write_text("\n".join(rows))
    result = cli_json(*words("first", "wild/manifest.csv", "again"))
    [message] = (n["message"] for n in result["warnings"] if n["code"] == "group-overlap")
    assert "names of 4 of these" in message


def test_data_with_training_pictures_gets_its_own_column_and_mark(place):
    train()
    shutil.copytree("wild", "mixed")
    for subject in range(5):
        shutil.copy(f"studio/{CLASSES[0]}_{subject}.png", f"mixed/{CLASSES[0]}/own{subject}.png")
    result = cli_json(*words("first", "mixed", "runs/mixed"))
    shutil.copytree("mixed", "clean", ignore=shutil.ignore_patterns("own*"))
    [kept] = (
        affectbench.score("custom/emotion", "runs/mixed")
        .to_frame()
        .filter(pl.col("id").str.contains("own"))["id"]
    )
    shutil.copy(f"mixed/{kept}", f"clean/{kept}")
    assert cli_json(*words("first", "clean", "runs/clean"))["samples"] == result["samples"]
    cli("report", "runs", "--out", "t.tex")
    assert "Model & clean & mixed" in (place / "t.tex").read_text()
    assert "trained on were left out" in (place / "t-methods.tex").read_text()
    assert cli("status", "runs").stdout.count("[partial]") == 1


def test_a_tuned_run_has_the_same_code(place):
    train()
    train("--tune", "shift=0,1", out="tuned")
    assert "model's code" not in cli("compare", "first", "tuned").stdout
