import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from prediction_files import THREE, notice, scored, write_predictions
from scipy.stats import pearsonr
from sklearn.metrics import root_mean_squared_error

BENCHMARK = "custom/valence-arousal"
NAMES = ("valence", "arousal")
CHANCE = np.random.default_rng(0)
GOLD = CHANCE.integers(-100, 101, (120, 2)) / 125
GIVEN = 0.6 * GOLD + CHANCE.normal(0.05, 0.2, GOLD.shape)
SUBJECTS = np.arange(120) // 6

MODELS = """
import numpy as np


def values(sample):
    return (sample.image.mean(axis=(0, 1))[:2] - 125) / 125


class Colours:
    classes, files = ("valence", "arousal"), ()

    def predict(self, samples):
        return [values(sample) for sample in samples]


class Both:
    classes, files = ("anger", "fear", "sadness", "valence", "arousal"), ()
    output = "probabilities"

    def predict(self, samples):
        return [[0.2, 0.5, 0.3, *values(sample)] for sample in samples]
"""


def columns(values, pattern="{}"):
    return {pattern.format(name): values[:, index] for index, name in enumerate(NAMES)}


def score(folder, *flags, gold=GOLD, given=GIVEN, **more):
    both = columns(gold, "gold_{}") | {
        k: pl.Series(v).fill_nan(None) for k, v in columns(given).items()
    }
    return scored(folder, *flags, benchmark=BENCHMARK, subject=SUBJECTS, **both, **more)


def values_of(result):
    return {key: found["value"] for key, found in result["metrics"].items()}


def expected(gold, given):
    found = {}
    for name, y, x in zip(NAMES, gold.T, given.T, strict=True):
        r = pearsonr(x, y).statistic
        shift = (x.mean() - y.mean()) / np.sqrt(x.std() * y.std())
        # Lin's other form: the correlation times a factor for bias.
        found[f"ccc_{name}"] = 2 * r / (x.std() / y.std() + y.std() / x.std() + shift**2)
        found[f"rmse_{name}"], found[f"pearson_{name}"] = root_mean_squared_error(y, x), r
        found[f"sagr_{name}"] = np.mean(np.sign(x) == np.sign(y))
    return found | {"ccc": (found["ccc_valence"] + found["ccc_arousal"]) / 2}


@pytest.fixture
def ratings(tmp_path):
    """Pictures whose red and green spell their valence and arousal."""
    paths = [f"{row}.png" for row in range(len(GOLD))]
    for path, (red, green) in zip(
        paths, np.rint(125 * GOLD + 125).astype(int).tolist(), strict=True
    ):
        Image.new("RGB", (16, 16), (red, green, 0)).save(tmp_path / path)
    rows = {"path": paths, "subject": SUBJECTS, "emotion": THREE * 40, **columns(GOLD)}
    pl.DataFrame(rows).write_csv(tmp_path / "manifest.csv")
    (tmp_path / "mine.py").write_text(MODELS)
    return tmp_path / "manifest.csv"


def run(ratings, model, *flags, benchmark=BENCHMARK):
    out = ratings.parent / "runs" / benchmark / model
    model = model if model.islower() else f"{ratings.parent / 'mine.py'}:{model}"
    return cli_json("run", benchmark, "--model", model, "--data", ratings, "--out", out, *flags)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_metrics_equal_their_oracles_and_lie_in_their_intervals(tmp_path, sign):
    result = score(tmp_path, given=sign * GIVEN)
    assert values_of(result) == pytest.approx(expected(GOLD, sign * GIVEN))
    assert (result["headline"], result["interval"]["units"]) == ("ccc", 20)
    for found in result["metrics"].values():
        low, high = found["interval"]
        assert found["value"] - 0.2 < low < found["value"] < high < found["value"] + 0.2
    assert not result["warnings"]


def test_a_failed_sample_counts_as_the_centre_of_a_declared_scale(tmp_path):
    given = GIVEN.copy()
    given[:10] = np.nan
    result = score(tmp_path, "--scale", "1,9", gold=4 * GOLD + 5, given=4 * given + 5)
    assert values_of(result) == pytest.approx(expected(4 * GOLD, 4 * np.nan_to_num(given)))
    assert (result["samples"], result["failures"]["unparsed"]) == (120, 10)
    assert "counted as the scale's centre" in notice(result, "unparsed")
    assert result["choices"]["scale"] == "1 to 9"
    assert values_of(cli_json("score", BENCHMARK, tmp_path / "model")) == values_of(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gold_valence": [0.1, -2]}, "row 3: 'gold_valence' holds -2, outside -1 to 1"),
        ({"gold_arousal": [0.1, None]}, "row 3: 'gold_arousal' is empty"),
        ({"valence": [0.1, None]}, "row 3: the score 'valence' is empty"),
        ({"arousal": None}, "no 'arousal' column"),
        ({"gold_arousal": None}, "no 'gold_arousal' column"),
    ],
)
def test_bad_files_are_refused(tmp_path, changes, message):
    good = columns(GOLD[:2], "gold_{}") | columns(GIVEN[:2])
    kept = {name: cells for name, cells in (good | changes).items() if cells is not None}
    assert message in refusal("score", BENCHMARK, write_predictions(tmp_path / "p.csv", **kept))


def test_doubtful_answers_are_warned_of(tmp_path):
    far = np.vstack([GIVEN[:-1], [[1.7, 0]]])
    assert "other-scale" in codes(score(tmp_path, name="far", given=far))
    assert "class-order" in codes(score(tmp_path, name="crossed", given=GIVEN[:, ::-1]))


def test_a_rounded_gold_is_not_scored_beside_the_answers(tmp_path):
    result = score(tmp_path, given=GOLD.round(1), v_hat=GIVEN[:, 0], a_hat=GIVEN[:, 1])
    assert values_of(result) == pytest.approx(expected(GOLD, GIVEN))
    both = columns(GOLD) | columns(GIVEN, "pred_{}")
    result = scored(tmp_path, name="bare", benchmark=BENCHMARK, **both)
    assert values_of(result) == pytest.approx(expected(GOLD, GIVEN))


def test_the_gold_beside_the_answers_is_not_scored(ratings):
    file, command = ratings.parent / "p.csv", ("score", BENCHMARK)
    pl.read_csv(ratings).with_columns(**columns(GIVEN, "{}_pred")).write_csv(file)
    result = cli_json(*command, file, "--data", ratings)
    assert values_of(result) == pytest.approx(expected(GOLD, GIVEN))
    assert not result["warnings"]
    pl.read_csv(ratings).with_columns(**columns(GIVEN, "my_{}")).write_csv(file)
    assert "--column valence=my_valence" in refusal(*command, file, "--data", ratings)


def test_runs_compare_and_report(ratings):
    folder = ratings.parent
    (folder / "0.png").write_text("broken")
    result = run(ratings, "Colours")
    assert values_of(result) == pytest.approx(expected(GOLD, np.vstack([[0, 0], GOLD[1:]])))
    assert result["failures"]["unreadable"] == 1
    assert abs(run(ratings, "majority")["metrics"]["ccc"]["value"]) < 0.1
    runs = [folder / "runs" / BENCHMARK / name for name in ("majority", "Colours")]
    [pair] = cli_json("compare", *runs)["pairs"]
    assert pair["better"] == "Colours"
    assert "points" not in pair["verdict"]
    for suffix in ("html", "md", "tex", "csv", "pdf"):
        cli("report", *runs, "--out", folder / f"report.{suffix}")
    page = (folder / "report.html").read_text()
    assert "Valence, predicted against true" in page
    assert "Errors on the plane" in page
    assert f"{result['metrics']['ccc']['value']:.3f}" in (folder / "report.md").read_text()


def test_one_model_gives_classes_and_values(ratings):
    assert run(ratings, "Both")["metrics"]["ccc"]["value"] == pytest.approx(1)
    classes = run(ratings, "Both", benchmark="custom/emotion")
    assert classes["per_class"]["fear"]["predicted"] == 120
    assert classes["choices"]["extra_classes"] == "none"
    assert "ece" in classes["metrics"]
    row = int(GOLD[:, 0].argmax())
    model, out = f"{ratings.parent / 'mine.py'}:Both", ratings.parent / "faces"
    cli("predict", ratings.parent / f"{row}.png", "--model", model, "--out", out)
    [face] = pl.read_csv(out / "predictions.csv").rows(named=True)
    assert face["prediction"] == "fear"
    assert [face["valence"], face["arousal"]] == pytest.approx(GOLD[row], abs=1e-3)


NETWORK = """
from torch import nn

from affectbench import ImageSpec
from affectbench.extend_torch import TorchClassifier


class Linear(TorchClassifier):
    input = ImageSpec((4, 4), "rgb")

    def build(self, classes):
        return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, classes))
"""


def test_a_network_learns_values_and_its_saved_model_gives_them_again(ratings):
    (ratings.parent / "mine.py").write_text(NETWORK)
    recipe = ("--set", "epochs=40", "--set", "learning_rate=0.1", "--set", "batch_size=16")
    trained = run(ratings, "Linear", "--split", "holdout", *recipe)
    assert trained["metrics"]["ccc"]["value"] > 0.9
    [saved] = Path(trained["run"]).glob("jobs/fit-*/model/model.toml")
    flags = "--data", ratings, "--split", "holdout", "--out", ratings.parent / "again"
    again = cli_json("run", BENCHMARK, "--model", saved, *flags)
    assert values_of(again) == pytest.approx(values_of(trained), abs=1e-5)
    assert not {"may-have-seen-test", "trained-on-test"} & codes(again)
    history = json.loads((saved.parents[1] / "history.json").read_text())
    assert max(row["score"] for row in history) > 0.9


def test_each_kind_of_output_gets_its_own_loss_and_activation():
    import torch

    from affectbench import Sample
    from affectbench.extend import Record, Target
    from affectbench.training.objectives import activation, make_objective
    from affectbench.training.recipe import Recipe

    names = ("valence", "anger", "fear", "arousal")
    targets = [
        Target(label, values={"valence": v, "arousal": -v})
        for label, v in (("fear", 0.5), ("anger", -0.5))
    ]
    samples = [Sample(Record(str(n), t, {}), labelled=True) for n, t in enumerate(targets)]
    objective = make_objective(samples, names, Recipe(label_smoothing=0))
    right = torch.tensor([[0.5, -30, 30, -0.5], [-0.5, 30, -30, 0.5]])
    assert objective.loss(right, objective.targets) == pytest.approx(0, abs=1e-6)
    for wrong in (right[:, [3, 1, 2, 0]], right[:, [0, 2, 1, 3]]):
        assert objective.loss(wrong, objective.targets) > 1
    assert activation(names)(right)[0].tolist() == pytest.approx([0.5, 0, 1, -0.5])


@pytest.mark.parametrize("slope", [0.7, -0.5])
def test_intervals_cover_and_the_test_keeps_its_level(slope):
    script = runpy.run_path(str(Path(__file__).parents[2] / "timings" / "values_coverage.py"))
    truth, coverage, false_gaps = script["simulate"](30, slope, 300)
    assert np.sign(truth) == np.sign(slope)
    assert (coverage > 0.91).all()
    assert (coverage < 0.985).all()
    assert false_gaps < 0.085


@pytest.mark.parametrize("others", [("pred_0", "pred_1"), ("pred_valence",)])
def test_a_manifests_gold_is_never_scored_beside_other_numbers(ratings, others):
    file = ratings.with_name("answers.csv")
    pl.read_csv(ratings).with_columns(**dict(zip(others, GIVEN.T, strict=False))).write_csv(file)
    assert "equals the gold in all 120 rows" in refusal("score", BENCHMARK, file, "--data", ratings)


def test_one_perfect_dimension_is_a_warning(tmp_path):
    given = np.stack([GIVEN[:, 0], GOLD[:, 1]], axis=1)
    assert "arousal is perfect" in notice(score(tmp_path, given=given), "perfect-score")


@pytest.mark.parametrize(
    ("scale", "gold", "given"),
    [
        ("1,9", 4 * GOLD + 5, (GIVEN + 1) / 2),
        ("-10,10", 10 * GOLD, GIVEN),
        ("-1,1", GOLD, 4 * GIVEN + 5),
        ("-1,1", GOLD, GIVEN.clip(-1, 1) / 2 + 0.5),
        ("-1,1", GOLD, GIVEN * 0.4 + 0.2),
        ("1,9", 4 * GOLD + 5, 3 * GIVEN.clip(-1, 1) + 4),
    ],
)
def test_answers_on_another_scale_are_refused(tmp_path, scale, gold, given):
    file = write_predictions(tmp_path / "p.csv", **columns(gold, "gold_{}"), **columns(given))
    command = "score", BENCHMARK, file, f"--scale={scale}"
    assert "--answer-scale=LOW,HIGH" in refusal(*command)
    confirmed = values_of(cli_json(*command, f"--answer-scale={scale}"))
    assert confirmed["ccc"] == pytest.approx(expected(gold, given)["ccc"])


@pytest.mark.parametrize(("scale", "answer"), [("1,9", "31.25 + 5"), ("0,1", "250 + 0.5")])
def test_a_model_on_another_scale_is_refused_until_that_is_named(ratings, scale, answer):
    model = ratings.with_name("other.py")
    model.write_text(MODELS.replace("- 125) / 125", f"- 125) / {answer}"))
    flags = "--model", f"{model}:Colours", "--data", ratings, "--out", ratings.with_name("run")
    assert "--answer-scale" in refusal("run", BENCHMARK, *flags)
    result = cli_json("run", BENCHMARK, *flags, "--answer-scale", scale)
    assert values_of(result)["rmse_valence"] == pytest.approx(0, abs=1e-6)


def test_gold_from_0_to_1_needs_its_scale(tmp_path):
    both = columns((GOLD + 1) / 2, "gold_{}") | columns((GIVEN + 1) / 2)
    file = write_predictions(tmp_path / "p.csv", **both)
    assert "--scale 0,1" in refusal("score", BENCHMARK, file)
    found = values_of(cli_json("score", BENCHMARK, file, "--scale", "0,1"))
    assert found["sagr_valence"] == pytest.approx(expected(GOLD, GIVEN)["sagr_valence"])


def test_the_centre_of_any_scale_agrees_only_with_itself(tmp_path):
    gold, given = np.full((120, 2), 0.4), np.tile([[0.45], [0.4]], (60, 2))
    result = score(tmp_path, "--scale", "0.1,0.7", gold=gold, given=given)
    assert values_of(result)["sagr_valence"] == 0.5


def test_the_result_names_the_interval_of_its_headline_and_drops_placeholders(tmp_path):
    result = score(tmp_path, failure=["no face"] * 10 + [None] * 110)
    assert result["interval"]["method"] == "leave-one-out jackknife, t interval"
    assert result["failures"]["no_face"] == 10


def test_a_model_without_arousal_is_refused(ratings):
    model = ratings.with_name("half.py")
    model.write_text(MODELS.replace('("valence", "arousal"), ()', '("valence",), ()'))
    flags = "--model", f"{model}:Colours", "--data", ratings, "--out", ratings.with_name("run")
    assert "no output 'arousal'" in refusal("run", BENCHMARK, *flags)


def test_a_named_scale_must_be_the_answers_own(tmp_path, ratings):
    file = write_predictions(tmp_path / "p.csv", **columns(GOLD, "gold_{}"), **columns(GIVEN))
    assert "lie outside 1 to 9" in refusal("score", BENCHMARK, file, "--answer-scale", "1,9")
    flags = "--model", "majority", "--data", ratings, "--out", tmp_path / "run"
    assert "Drop --answer-scale" in refusal("run", BENCHMARK, *flags, "--answer-scale", "0,1")


def test_answers_from_0_to_1_are_refused_in_a_small_set_too(tmp_path):
    both = columns(GOLD[:18], "gold_{}") | columns(GIVEN[:18].clip(-1, 1) / 2 + 0.5)
    assert "--answer-scale" in refusal(
        "score", BENCHMARK, write_predictions(tmp_path / "p.csv", **both)
    )
