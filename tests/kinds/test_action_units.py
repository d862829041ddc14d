"""custom/au: gold, predictions, metrics and models."""

import csv
import json

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score, precision_score, recall_score
from tiny_torch import SMALL_CNN, model_file

import affectbench
from affectbench.core.action_units import format_units, parse_units
from affectbench.kinds.action_units.metrics import (
    AU_F1,
    GROUNDING_PRECISION,
    GROUNDING_RECALL,
    UnitOutcomes,
)

UNITS_OF = {
    "anger": {4},
    "disgust": {4, 9},
    "fear": {1, 25},
    "happiness": {12},
    "sadness": {1},
    "surprise": {1, 25},
    "neutral": set(),
}


def table(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def value(result, key="au_f1"):
    return result["metrics"][key]["value"]


@pytest.fixture(scope="module")
def manifest(drawn_faces, tmp_path_factory):
    rows = [
        (drawn_faces.parent / row["path"], format_units(UNITS_OF[row["gold"]]), row["subject"])
        for row in csv.DictReader(drawn_faces.read_text().splitlines())
    ]
    return table(tmp_path_factory.mktemp("au") / "m.csv", ("path", "gold", "subject"), *rows)


@pytest.mark.parametrize(
    "cell", ["AU1,AU12", "1+12", "au 1, AU 12", "['AU01', 'AU12']", "R1 L12 12", "1; 12B"]
)
def test_lists_in_any_spelling(cell):
    assert parse_units(cell) == {1, 12}


@given(st.integers(0, 2**32 - 1))
def test_metrics_equal_scikit_learns_without_the_unknown_entries(seed):
    rng = np.random.default_rng(seed)
    gold, named = rng.integers(-1, 2, (20, 4)).astype(np.int8), rng.random((20, 4)) < 0.4
    gold[0], named[0] = 1, True
    outcomes = UnitOutcomes(gold, named, named)
    per_unit = [f1_score(g[g >= 0], n[g >= 0]) for g, n in zip(gold.T, named.T, strict=True)]
    assert AU_F1.value(outcomes) == pytest.approx(np.mean(per_unit))
    flat = gold[gold >= 0], named[gold >= 0]
    assert GROUNDING_PRECISION.value(outcomes) == pytest.approx(precision_score(*flat))
    assert GROUNDING_RECALL.value(outcomes) == pytest.approx(recall_score(*flat))


def test_lists_unknown_codes_failures_and_the_floor(tmp_path):
    file = table(
        tmp_path / "p.csv",
        ("id", "gold", "unknown_aus", "prediction", "failure"),
        ("a", "1+12", "", "AU12", ""),
        ("b", "12", "1", "AU1 AU12 AU45", ""),
        ("c", "", "", "", ""),
        ("d", "1,12", "", "", "no_face"),
        ("e", "1", "", "1", ""),
    )
    result = cli_json("score", "custom/au", file)
    # AU1: one hit of three, and b is left out. AU12: two hits of three.
    assert value(result) == pytest.approx((2 / 4 + 4 / 5) / 2)
    assert result["per_au"]["AU1"].items() >= {"gold": 3, "predicted": 1, "correct": 1}.items()
    assert (result["unknown_aus"], result["choices"]["action_units"]) == ({"AU1": 1}, "1, 12")
    assert {kind: n for kind, n in result["failures"].items() if n} == {"no_face": 1}
    assert (result["floor"]["name"], value(result["floor"])) == ("always AU1", pytest.approx(3 / 7))
    assert "Floor: always AU1" in cli("score", "custom/au", file).stdout


def test_the_threshold_is_fixed_unless_given_and_then_it_is_recorded(tmp_path):
    rows = [("a", "AU1", 0.4), ("b", "AU1", 0.4), ("c", "none", 0.1), ("d", "none", 0.1)]
    file = table(tmp_path / "p.csv", ("id", "gold", "AU01"), *rows)
    assert value(cli_json("score", "custom/au", file)) == 0
    lowered = cli_json("score", "custom/au", file, "--threshold", "0.3")
    assert (value(lowered), lowered["choices"]["output"]) == (1, "AU scores, present from 0.3")
    assert "own-threshold" in codes(lowered)
    logits = table(tmp_path / "l.csv", ("id", "gold", "AU1"), ("a", "AU1", 0.3), ("b", "", -2))
    assert "--threshold" in refusal("score", "custom/au", logits)
    assert value(cli_json("score", "custom/au", logits, "--threshold", "0")) == 1


def test_the_threshold_for_logits_is_a_probability(tmp_path):
    rows = [("a", "AU1", 0.2), ("b", "AU1", 3), ("c", "none", -0.2)]
    words = "score", "custom/au", table(tmp_path / "p.csv", ("id", "gold", "AU1_logit"), *rows)
    assert value(cli_json(*words, "--threshold", "0.5")) == 1
    assert value(cli_json(*words, "--threshold", "0.4")) == pytest.approx(0.8)
    assert "is a probability" in refusal(*words, "--threshold", "0")
    table(words[2], ("id", "gold", "AU1"), ("a", "AU1", 1), ("b", "none", 0))
    assert "no effect" in refusal(*words, "--threshold", "0.3")


def test_a_cited_unit_that_no_gold_face_has_is_invented(tmp_path):
    rows = [("a", "AU1 AU12", "I see AU1, AU12 and AU9."), ("b", "AU12", "I see AU12 and AU1.")]
    file = table(tmp_path / "p.csv", ("id", "gold", "answer"), *rows)
    assert value(cli_json("score", "custom/au", file), "grounding_precision") == 3 / 5
    # Nobody looked for a unit that has no column.
    coded = [("a", 1, 1, rows[0][2]), ("b", 0, 1, rows[1][2])]
    table(file, ("id", "gold_AU1", "gold_AU12", "answer"), *coded)
    assert value(cli_json("score", "custom/au", file), "grounding_precision") == 3 / 4


@pytest.mark.parametrize("column", [1, 2])
def test_a_cell_that_is_no_list_is_named(tmp_path, column):
    row = ["b", "AU1", "AU1"]
    row[column] = "smile"
    file = table(tmp_path / "p.csv", ("id", "gold", "prediction"), ("a", "1", "1"), row)
    assert "p.csv, row 3: 'smile' is no list" in refusal("score", "custom/au", file)


def test_a_manifest_may_have_a_column_per_unit(drawn_faces, tmp_path):
    faces = sorted((drawn_faces.parent / "s01").iterdir())
    rows = [(face, *codes) for face, codes in zip(faces, [(1, 0), (9, 1), (0, "")], strict=False)]
    data = table(tmp_path / "m.csv", ("path", "AU1", "AU12"), *rows)
    file = table(tmp_path / "p.csv", ("id", "prediction"), *((f.name, "1+12") for f in faces[:3]))
    result = cli_json("score", "custom/au", file, "--data", data)
    assert (value(result), result["unknown_aus"]) == (pytest.approx(2 / 3), {"AU1": 1, "AU12": 1})
    table(data, ("path", "AU1"), (faces[0], 3))
    assert "m.csv, row 2" in refusal("score", "custom/au", file, "--data", data)


@pytest.mark.parametrize(
    "answer", [{12, 1}, ["AU1", "AU12"], "1+12", [0.9, 0.2, 0.5], {"au1": 1, "AU 12": 1, "AU4": 0}]
)
def test_a_model_may_answer_with_a_set_names_or_scores(manifest, tmp_path, answer):
    class Constant:
        classes = ("AU12", "AU4", "AU01")

        def predict(self, samples):
            assert all(sample.target.action_units is None for sample in samples)
            return [answer] * len(samples)

    result = affectbench.run("custom/au", Constant, manifest, tmp_path)
    assert [name for name, figures in result.per_au.items() if figures.predicted] == ["AU1", "AU12"]
    assert "never answer AU9, AU25" in str(result.warnings)


def test_a_cnn_learns_units_beats_the_floor_and_is_reported(manifest, tmp_path):
    words = ("run", "custom/au", "--data", manifest, "--split", "holdout")
    sets = ("--set", "epochs=25", "--set", "batch_size=16", "--set", "patience=0")
    trained = cli_json(*words, "--model", SMALL_CNN, *sets, "--out", tmp_path / "cnn")
    floor = cli_json(*words, "--model", "majority", "--out", tmp_path / "floor")
    assert value(floor) == value(floor["floor"]) < 0.2 < 0.5 < value(trained)
    assert "no-better-than-majority" in codes(floor) - codes(trained)
    again = cli_json(*words, "--model", model_file(tmp_path / "cnn"), "--out", tmp_path / "again")
    assert again["per_au"] == trained["per_au"]
    [pair] = cli_json("compare", tmp_path / "cnn", tmp_path / "floor")["pairs"]
    assert pair["metrics"]["au_f1"]["difference"] == pytest.approx(value(trained) - value(floor))
    for suffix in ("html", "md", "tex", "csv"):
        cli("report", tmp_path / "cnn", tmp_path / "floor", "--out", tmp_path / f"r.{suffix}")
    assert "Per unit" in (tmp_path / "r.html").read_text()


def test_changed_gold_units_are_not_resumed(manifest, tmp_path):
    words = ("run", "custom/au", "--model", "majority", "--out", tmp_path / "run", "--data")
    cli(*words, manifest)
    (tmp_path / "m.csv").write_text(manifest.read_text().replace("AU4 AU9", "AU4", 1))
    assert "the data changed" in refusal(*words, tmp_path / "m.csv")


def test_export_and_score_make_a_round_trip(manifest, tmp_path):
    cli("export", "custom/au", "--data", manifest, "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "export.json").read_text())["classes"][0] == "AU1"
    known = {r["id"]: r["aus"] for r in csv.DictReader((tmp_path / "out" / "train.csv").open())}
    tested = list(csv.DictReader((tmp_path / "out" / "test.csv").open()))
    assert "aus" not in tested[0]
    file = table(
        tmp_path / "p.csv", ("id", "prediction"), *((r["id"], known[r["id"]]) for r in tested)
    )
    assert value(cli_json("score", "custom/au", file, "--data", manifest)) == 1


def test_a_column_per_unit_is_the_same_data_as_lists_so_that_older_runs_resume(tmp_path):
    class Constant:
        classes, files = ("AU1", "AU4"), ()

        def predict(self, samples):
            return [[0.9, 0.1]] * len(samples)

    for row in range(2):
        Image.new("L", (8, 8), row).save(tmp_path / f"{row}.png")
    manifest, found = tmp_path / "manifest.csv", []
    for text in ("path,aus\n0.png,1\n1.png,4\n", "path,AU1,AU4\n0.png,1,0\n1.png,0,1\n"):
        manifest.write_text(text)
        found.append(affectbench.run("custom/au", Constant, manifest, tmp_path / str(len(found))))
    assert found[0].fingerprints["data"] == found[1].fingerprints["data"]
