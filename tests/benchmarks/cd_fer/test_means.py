"""The ten pairs, and the two means over five targets, through every verb."""

import shutil

import cd_fer_look_alikes as sets
import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from look_alikes import write_lines
from prediction_files import notice
from study_files import LEARNER, fits
from toy_models import write_model

import affectbench
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.means import mean_estimate
from affectbench.benchmarks.task import load_task
from affectbench.core.options import DataOptions
from affectbench.metrics.base import Outcomes
from affectbench.metrics.classification import ACCURACY
from affectbench.metrics.intervals import Design, estimate
from affectbench.suites.cd_fer import FROM_AFE
from affectbench.suites.cd_fer.figures import TABLES

MEAN = "cd-fer/raf-db"
READY = ("--model", f"{sets.__file__}:ReadsTheMiddle", "--detect", "none")
METHOD = ("--model", f"{sets.__file__}:Method", "--detect", "none")
SIZES = [16, 21, 15, 15, 20]
COLOUR_BLIND = """
class Adapts(Mine):
    def predict(self, samples):
        return ["neutral"] * len(samples)

class Mine(Adapts):
    adapts = False
"""


def accuracy(result):
    return result["metrics"]["accuracy"]["value"]


def only(root, *names):
    return [word for name in names for word in ("--data", f"{name}={root / name}")]


@pytest.fixture(scope="module")
def rows(seven_sets):
    """Every scored face. The first three of each target are answered wrongly."""
    found = []
    for target in sets.TARGETS:
        pair = find_benchmark(f"{MEAN}-to-{target}")
        for index, face in enumerate(load_task(pair, seven_sets, DataOptions(), trains=False).test):
            gold = face.target.label
            wrong = "fear" if gold == "anger" else "anger"
            found.append((face.id, target, gold, wrong if index < 3 else gold))
    return pl.DataFrame(found, ["id", "dataset", "gold", "prediction"], orient="row")


def test_the_suite_trains_and_scores_each_of_the_ten_pairs_once(seven_sets, tmp_path):
    where = ("--data", seven_sets, "--out", tmp_path, "--detect", "none")
    result = cli_json("run", "cd-fer", "--model", "lbp-linear", *where)
    scored = {part["benchmark"]: part["samples"] for part in result["parts"]}
    assert len(result["parts"]) == 10
    assert scored == {
        f"cd-fer/{source}-to-{target}@2": size
        for source in ("raf-db", "afe")
        for target, size in zip(sets.TARGETS, SIZES, strict=True)
    }
    assert not any(f["comparable"] for part in result["parts"] for f in part["published"])
    assert len(cli_json("score", "cd-fer/afe", tmp_path)["parts"]) == 5


def test_a_ready_model_needs_no_source_and_its_folder_scores_again(seven_sets, tmp_path):
    result = cli_json("run", MEAN, *READY, *only(seven_sets, *sets.TARGETS), "--out", tmp_path)
    assert [accuracy(part) for part in result["parts"]] == [1, 1, 1, pytest.approx(14 / 15), 1]
    assert accuracy(result) == pytest.approx((4 + 14 / 15) / 5)
    assert (result["benchmark"], result["partial"]) == (f"{MEAN}@2", False)
    assert cli_json("score", MEAN, tmp_path)["metrics"] == result["metrics"]
    assert "count-differs" in notice(result, "targets-warn")
    assert "Unweighted mean" in cli("score", MEAN, tmp_path).stdout


def test_fewer_targets_make_a_partial_mean(seven_sets, tmp_path):
    data = {"jaffe": seven_sets / "jaffe", "fer2013": seven_sets / "fer2013", "sfew": "typo"}
    options = DataOptions(detect="none")
    result = affectbench.run(FROM_AFE, sets.ReadsTheMiddle, data, tmp_path, data_options=options)
    assert result.metrics["accuracy"].value == pytest.approx((1 + 14 / 15) / 2)
    assert result.partial
    assert "2 of 5 targets" in result.warnings[0].message
    assert "typo does not exist" in result.notes[1].message
    assert "on cd-fer/afe@2 [PARTIAL]" in cli("score", "cd-fer/afe", tmp_path).stdout


@pytest.mark.parametrize(
    ("columns", "with_data"),
    [
        (["id", "prediction"], True),
        (["id", "dataset", "prediction"], True),
        ([(pl.col("dataset") + "/" + pl.col("id")).alias("id"), "prediction"], True),
        (
            [
                "id",
                pl.col("dataset").replace({"ckplus": "CK+", "sfew": "SFEW 2.0"}),
                "gold",
                "prediction",
            ],
            False,
        ),
    ],
)
def test_one_file_scores_all_targets(seven_sets, rows, tmp_path, columns, with_data):
    rows.select(columns).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "p.csv")
    data = only(seven_sets, *sets.TARGETS) if with_data else []
    result = cli_json("score", MEAN, tmp_path / "p.csv", *data, "--out", tmp_path / "run")
    assert [part["correct"] for part in result["parts"]] == [size - 3 for size in SIZES]
    assert accuracy(result) == pytest.approx(np.mean([1 - 3 / size for size in SIZES]))
    assert cli_json("score", MEAN, tmp_path / "run")["metrics"] == result["metrics"]


def test_a_file_is_held_to_the_targets_at_hand(seven_sets, rows, tmp_path):
    def score(frame, *data):
        frame.write_csv(tmp_path / "p.csv")
        return "score", MEAN, tmp_path / "p.csv", *(data or ("--data", seven_sets))

    plain = rows.select("id", "prediction")
    result = cli_json(*score(plain, *only(seven_sets, "jaffe", "expw")))
    assert (result["samples"], result["partial"]) == (41, True)
    assert "46 rows" in notice(result, "rows-outside-test")
    assert "no row for it" in notice(cli_json(*score(plain[:-20])), "data-absent")
    assert "no row for 1 of the 20" in refusal(*score(plain[:-1]))
    stray = pl.concat([plain, pl.DataFrame({"id": ["nobody.png"], "prediction": ["fear"]})])
    assert "row 89: the id 'nobody.png' is in none" in refusal(*score(stray))
    assert "row 2: 'x' is no target" in refusal(*score(rows.with_columns(dataset=pl.lit("x"))))
    assert "no 'dataset' column" in refusal(*score(rows.drop("dataset"))[:3])


def test_an_id_that_two_targets_share_is_refused(seven_sets, tmp_path):
    sets.crop(sets.sfew(tmp_path / "sfew") / "Val" / "Fear" / "KA.AN1.1.png", "fear")
    file = write_lines(tmp_path / "p.csv", "id,prediction", "KA.AN1.1,fear")
    data = (*only(seven_sets, "jaffe"), *only(tmp_path, "sfew"))
    assert "fits jaffe, sfew" in refusal("score", MEAN, file, *data)


def test_two_models_runs_make_no_mean(seven_sets, tmp_path):
    for target, blind in (("jaffe", "fear"), ("sfew", "anger")):
        data = only(seven_sets, "raf-db", target)
        cli("run", MEAN, *METHOD, "--set", f"blind={blind}", *data, "--out", tmp_path / "mixed")
    assert "have no mean" in refusal("score", MEAN, tmp_path / "mixed")
    shutil.copytree(next((tmp_path / "mixed").iterdir()), tmp_path / "mixed" / "copy")
    assert "two runs of" in refusal("score", MEAN, tmp_path / "mixed")


def test_seeds_spread_is_that_of_the_means(rows, tmp_path):
    perfect = rows.with_columns(prediction="gold", seed=1)
    pl.concat([rows.with_columns(seed=0), perfect]).write_csv(tmp_path / "p.csv")
    score = cli_json("score", MEAN, tmp_path / "p.csv")["metrics"]["accuracy"]
    by_seed = [np.mean([1 - 3 / size for size in SIZES]), 1]
    assert score["by_seed"] == pytest.approx(by_seed)
    assert score["seed_sd"] == pytest.approx(np.std(by_seed, ddof=1))


def test_the_means_interval_covers_the_truth():
    """Two small sets whose subjects differ in skill, and three larger ones of single faces."""
    random, covered, widths, values = np.random.default_rng(0), 0, [], []
    shapes = ((11, 12, 0.8), (10, 21, 0.55), (436, 1, 0.5), (700, 1, 0.55), (900, 1, 0.7))
    truth = np.mean([chance for *_, chance in shapes])
    for _ in range(300):
        parts = []
        for groups, size, chance in shapes:
            skill = random.beta(8 * chance, 8 * (1 - chance), groups).repeat(size)
            wrong = (random.random(len(skill)) > skill).astype(np.int64)
            design = Design(0 * wrong, np.arange(groups).repeat(size))
            parts.append(estimate(ACCURACY, [Outcomes(("a", "b"), 0 * wrong, wrong)], design))
        mean = mean_estimate(parts)
        covered += mean.interval[0] <= truth <= mean.interval[1]
        widths.append(mean.interval[1] - mean.interval[0])
        values.append(mean.value)
    assert covered / 300 > 0.93
    assert np.mean(widths) < 1.25 * 2 * 1.96 * np.std(values)


def test_show_audit_and_export_know_a_mean(seven_sets, tmp_path):
    shown = cli_json("show", MEAN)
    assert shown["parts"] == [f"{MEAN}-to-{target}" for target in sets.TARGETS]
    assert (shown["published"][0]["method"], shown["published"][0]["value"]) == (
        "AGRA (ResNet-50)",
        0.6613,
    )
    assert "--data raf-db=PATH" in cli("show", f"{MEAN}@2").stdout
    assert len(cli_json("show", "cd-fer")) == 10
    assert cli_json("show", f"{MEAN}-to-fer2013")["counts"]["test"] == 7178
    audit = cli_json("audit", MEAN, *only(seven_sets, "jaffe", "sfew"), "--detect", "none")
    assert [part["images"] for part in audit["parts"]] == [21, 23]
    assert [finding["code"] for finding in audit["findings"]] == ["data-absent"] * 3
    assert audit["parts"][0]["findings"][0]["code"] == "source-absent"
    assert "Name one: " in refusal("export", MEAN, "--data", seven_sets, "--out", tmp_path)


def test_a_model_that_met_a_target_without_a_split_is_flagged(seven_sets, tmp_path):
    class Met(sets.ReadsTheMiddle):
        trained_on = ("CK+:train",)

    options = DataOptions(detect="none")
    result = affectbench.run(f"{MEAN}-to-ckplus", Met, seven_sets, tmp_path, data_options=options)
    assert "trained-on-test" in codes(result.to_json())


def test_published_rows_add_up():
    rows = np.array([row for table in TABLES.values() for row in table.values()])
    assert rows.shape == (60, 6)
    np.testing.assert_allclose(rows[:, :5].mean(axis=1), rows[:, 5], atol=0.0051)


@pytest.mark.slow
def test_agra_runs_on_a_pair(seven_sets, tmp_path, mediapipe_models):
    tiny = ("backbone=small", "size=32", "source_epochs=1", "epochs=1", "batch_size=7")
    settings = [word for setting in tiny for word in ("--set", setting)]
    where = ("--data", seven_sets, "--out", tmp_path)
    result = cli_json("run", f"{MEAN}-to-jaffe", "--model", "agra", *settings, *where)
    assert result["choices"]["backbone"].startswith("small")
    assert result["samples"] == 21
    assert result["fallbacks"] == {"whole_picture": 21, "mean_landmarks": 21}


@pytest.mark.parametrize("executor", ["in-process", "local"])
def test_a_model_that_ignores_the_target_trains_once_for_all_five(seven_sets, tmp_path, executor):
    model = write_model(tmp_path, LEARNER + COLOUR_BLIND)
    where = ("--data", seven_sets, "--detect", "none", "--executor", executor)
    result = cli_json("run", MEAN, "--model", model, *where, "--out", tmp_path / "once")
    assert (len(result["parts"]), len(fits(tmp_path))) == (5, 1)
    assert len(list(tmp_path.glob("once/*/jobs/fit-*/model/model.toml"))) == 5
    cli("run", MEAN, "--model", model, *where, "--out", tmp_path / "oracle", "--select", "oracle")
    assert len(fits(tmp_path)) == 1 + 5
    cli(
        "run",
        MEAN,
        "--model",
        model.replace(":Mine", ":Adapts"),
        *where,
        "--out",
        tmp_path / "each",
    )
    assert len(fits(tmp_path)) == 1 + 5 + 5


def test_a_model_that_has_met_the_target_is_not_cross_domain(seven_sets, tmp_path):
    model = write_model(tmp_path, LEARNER + COLOUR_BLIND + "Mine.trained_on = ['fer2013:train']")
    where = ("--data", seven_sets, "--detect", "none", "--no-train", "--out", tmp_path / "out")
    parts = cli_json("run", MEAN, "--model", model, *where)["parts"]
    assert ["trained-on-target" in codes(part) for part in parts] == [0, 0, 0, 1, 0]
    assert len(cli_json("run", MEAN, "--model", model, *where, "--dry-run")) == 5
