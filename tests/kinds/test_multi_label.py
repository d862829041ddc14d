"""Several labels per sample and three dimensions, on own data and a look-alike of EMOTIC."""

import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, refusal
from rated_look_alikes import emotic, emotic_gold, several_labels
from sklearn.metrics import average_precision_score

import affectbench
from affectbench.suites.standard.emotic import LABELS

OWN, NAMES = "custom/multi-label", ("doubt/confusion", "happy", "joy", "happiness")
DIMENSIONS = ("valence", "arousal", "dominance")
QUICK = {"batch_size": 16, "warp": 0, "light": 0}
SMALL = QUICK | {"epochs": 15, "width": 0.25, "erase": 0, "views": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return emotic(tmp_path_factory.mktemp("people"))


def drawn(spell=";".join):
    rng = np.random.default_rng(0)
    gold = rng.random((80, 4)) < 0.3
    scores = (gold + rng.normal(0, 1, gold.shape)).round(1)
    lists = [spell(np.array(NAMES)[row].tolist()) for row in gold]
    columns = {f"p_{n.replace('/', '_')}": own for n, own in zip(NAMES, scores.T, strict=True)}
    return gold, scores, pl.DataFrame({"id": range(80), "gold": lists, **columns})


@pytest.mark.parametrize(
    "spell",
    [
        ";".join,
        lambda names: ", ".join(names).title() or "none",
        str,
        lambda names: str(np.array(names)),
        lambda names: str([*np.array(names)]),
    ],
)
def test_map_is_scikit_learns_and_near_synonyms_stay_apart(spell, tmp_path):
    gold, scores, table = drawn(spell)
    table.with_columns(pred_joy=pl.col("p_joy") > 0.5).write_csv(tmp_path / "p.csv")
    result = cli_json("score", OWN, tmp_path / "p.csv")
    each = average_precision_score(gold, scores, average=None)
    assert result["metrics"].keys() == {"map"}
    assert result["metrics"]["map"]["value"] == pytest.approx(each.mean())
    assert [result["details"]["per_label"][n]["map"] for n in NAMES] == pytest.approx(each)
    assert result["floor"]["metrics"]["map"]["value"] == pytest.approx(gold.mean())


def test_the_interval_allows_for_the_upward_bias_of_average_precision():
    """Scores that know nothing have the labels' share as their true mAP."""
    rng, names, held = np.random.default_rng(0), np.array([f"l{n}x" for n in range(10)]), 0
    for _ in range(12):
        gold = [";".join(names[row]) for row in rng.random((400, 10)) < 0.2]
        table = pl.DataFrame(rng.random((400, 10)), [f"p_{name}" for name in names])
        found = affectbench.score(OWN, table.with_columns(gold=pl.Series(gold))).metrics["map"]
        low, high = found.interval
        assert low < found.value <= high < low + 0.05
        held += low < 0.2 < high
    assert held >= 11


def test_a_failed_sample_is_ranked_last():
    gold, scores, table = drawn()
    table = table.with_columns(error=pl.when(pl.col("id") < 9).then(pl.lit("no_face")))
    scores[:9] = -99
    assert affectbench.score(OWN, table).value == pytest.approx(
        average_precision_score(gold, scores)
    )


def test_a_label_without_scores_and_an_unknown_label_are_refused(tmp_path):
    table = drawn()[2]
    table.drop("p_joy").write_csv(tmp_path / "p.csv")
    assert "'p_joy'" in refusal("score", OWN, tmp_path / "p.csv")
    table.with_columns(gold=pl.Series(["peace"] * 79 + ["peace;piece"])).write_csv(
        tmp_path / "p.csv"
    )
    assert "row 81: 'piece'" in refusal("score", "emotic", tmp_path / "p.csv")


def test_emotic_with_and_without_the_dimensions(data, tmp_path):
    gold, rated = emotic_gold(data / "emotic_pre/test.csv")
    rng = np.random.default_rng(0)
    scores, given = gold + rng.normal(0, 1, gold.shape), rng.uniform(5.6, 7, rated.shape)
    table = pl.DataFrame(
        np.hstack([scores, given]), [*(f"p_{n.title()}" for n in LABELS), *DIMENSIONS]
    )
    table, seen = table.with_row_index("id"), gold.any(axis=0)
    whole = affectbench.score("emotic", table, data, tmp_path / "a", name="a")
    alone = affectbench.score("emotic", table.drop(DIMENSIONS), data, tmp_path / "b", name="b")
    assert whole.value == alone.value
    assert whole.value == pytest.approx(average_precision_score(gold[:, seen], scores[:, seen]))
    errors = [whole.metrics[f"mae_{name}"].value for name in DIMENSIONS]
    assert errors == pytest.approx(np.abs(given - rated).mean(axis=0))
    assert (list(alone.metrics), whole.floor.metrics.keys()) == (["map"], whole.metrics.keys())
    assert (whole.samples, whole.interval.units) == (41, 20)
    assert cli_json("compare", tmp_path / "a", tmp_path / "b")["pairs"][0]["better"] is None
    cli("report", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "r.md")
    assert "doubt/confusion" in (tmp_path / "r.md").read_text(encoding="utf-8")
    with pytest.raises(affectbench.InputError, match="--answer-scale"):
        affectbench.score("emotic", table.with_columns(pl.col(DIMENSIONS) / 10), data)


def test_majority_gets_the_constant_score(data, tmp_path):
    result = affectbench.run("emotic", "majority", data, tmp_path, audit=False)
    assert result.value == pytest.approx(result.floor.metrics["map"].value)
    train, test = (emotic_gold(data / f"emotic_pre/{n}.csv")[1] for n in ("train", "test"))
    assert result.metrics["mae"].value == pytest.approx(np.abs(test - train.mean(axis=0)).mean())


def test_an_image_network_learns_labels_and_dimensions(data, tmp_path):
    result = affectbench.run(
        "emotic",
        "compact",
        data,
        tmp_path / "run",
        model_options=affectbench.ModelOptions(settings=SMALL),
        audit=False,
    )
    assert result.value > 0.9
    assert result.metrics["mae"].value < 0.6 * result.floor.metrics["mae"].value


def test_a_saved_network_keeps_its_labels_and_their_own_probabilities(tmp_path):
    manifest = several_labels(tmp_path / "m.csv")
    result = affectbench.run(
        OWN,
        "compact",
        manifest,
        tmp_path / "run",
        model_options=affectbench.ModelOptions(settings=SMALL),
        audit=False,
    )
    assert result.value > 0.85
    [trained] = (tmp_path / "run").glob("jobs/fit-*/model/model.toml")
    scores = result.to_frame().filter(id="pictures/0.png").select("^p_.*$")
    for index, model in enumerate([trained, affectbench.convert(trained, tmp_path / "m.onnx")]):
        again = affectbench.run(OWN, model, manifest, tmp_path / f"r{index}", audit=False)
        assert again.value == pytest.approx(result.value, abs=0.01)
        out = tmp_path / f"p{index}"
        cli(
            "predict",
            tmp_path / "pictures/0.png",
            "--model",
            model,
            "--detect",
            "none",
            "--out",
            out,
        )
        [table] = out.glob("*.csv")
        found = pl.read_csv(table).select("^.*(at peace|happy|joy)$").row(0)
        assert found == pytest.approx(scores.row(0), abs=1e-3)


@pytest.mark.slow
@pytest.mark.usefixtures("mediapipe_models")
def test_emersks_streams_learn_the_labels_that_the_context_shows(tmp_path):
    data = emotic(tmp_path / "people")
    for file in (data / "emotic_pre").iterdir():  # The box is blacked out, so move it aside.
        table = pl.read_csv(file).head(-1).gather_every(2)
        table.with_columns(BBox=pl.lit("[48, 0, 96, 48]")).write_csv(file)
    result = affectbench.run(
        "emotic",
        "emersk",
        data,
        tmp_path / "run",
        model_options=affectbench.ModelOptions(
            settings=QUICK | {"epochs": 12, "streams": "context"}
        ),
        audit=False,
    )
    assert result.value > 0.8
    assert result.to_frame().select("^p_.*$").sum_horizontal().max() > 1.5
    cli("report", tmp_path / "run", "--out", tmp_path / "r.md")


def test_gold_as_a_column_per_label():
    gold, scores, table = drawn()
    marks = {f"gold_{name}": own.astype(int) for name, own in zip(NAMES, gold.T, strict=True)}
    result = affectbench.score(OWN, table.drop("gold").with_columns(**marks))
    assert result.value == pytest.approx(average_precision_score(gold, scores))


def test_gold_over_numbered_columns_is_refused(tmp_path):
    drawn()[2].with_columns(gold2=pl.lit("joy")).write_csv(tmp_path / "own.csv")
    assert "'gold', 'gold2'" in refusal("score", OWN, tmp_path / "own.csv")


def test_bare_dimensions_beside_predicted_ones_are_the_gold():
    gold = np.random.default_rng(1).integers(1, 10, (3, 80))
    columns = dict(zip(DIMENSIONS, gold, strict=True))
    columns |= {f"pred_{name}": own + 0.5 for name, own in columns.items()}
    result = affectbench.score(OWN, drawn()[2].with_columns(**columns))
    assert result.metrics["mae"].value == pytest.approx(0.5)


def test_a_row_of_totals_is_no_sample(tmp_path):
    drawn()[2].write_csv(file := tmp_path / "own.csv")
    file.write_text(file.read_text() + "Total,,9,9,9,9\n")
    assert "row 82" in refusal("score", OWN, file)
