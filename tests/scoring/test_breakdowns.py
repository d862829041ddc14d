import numpy as np
import pytest
from command_line import cli, refusal
from prediction_files import THREE, scored, with_mistakes, write_predictions
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

GOLD = THREE * 40


def test_per_class_figures_and_reliability_equal_scikit_learn(tmp_path):
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], len(GOLD))
    predicted, gold = np.array(THREE)[scores.argmax(axis=1)], np.array(GOLD)
    result = scored(tmp_path, gold=GOLD, **dict(zip(THREE, scores.T, strict=True)))
    report = sk.classification_report(gold, predicted, output_dict=True)
    for index, name in enumerate(THREE):
        found = result["per_class"][name]
        figures = [found[key] for key in ("precision", "recall", "f1", "gold")]
        assert figures == pytest.approx(list(report[name].values()))
        expected = sk.average_precision_score(gold == name, scores[:, index])
        assert found["average_precision"] == pytest.approx(expected)
    accuracy, confidence = calibration_curve(gold == predicted, scores.max(axis=1), n_bins=15)
    assert [b["accuracy"] for b in result["reliability"]] == pytest.approx(accuracy)
    assert [b["confidence"] for b in result["reliability"]] == pytest.approx(confidence)
    assert {"map", "ece"} <= result["metrics"].keys()


def test_names_alone_give_neither_ranks_nor_calibration(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=GOLD)
    assert list(result["metrics"]) == ["accuracy", "uf1", "uar", "mean_class_accuracy"]
    assert result["reliability"] == []
    assert (result["interval"]["unit"], result["interval"]["units"]) == ("sample", 120)


def test_subjects_are_the_unit_and_widen_the_interval(tmp_path):
    columns = {"gold": GOLD, "prediction": with_mistakes(GOLD, range(36))}
    frames = scored(tmp_path, **columns)
    subjects = scored(tmp_path, name="b", subject=[row // 12 for row in range(120)], **columns)
    assert (subjects["interval"]["unit"], subjects["interval"]["units"]) == ("group", 10)
    narrow, wide = (np.ptp(r["metrics"]["accuracy"]["interval"]) for r in (frames, subjects))
    assert wide > 3 * narrow


def test_both_aggregations_are_given_and_the_chosen_one_is_named(tmp_path):
    columns = {"gold": ["fear"] * 4 + ["anger"], "prediction": ["fear"] * 5}
    result = scored(tmp_path, "--aggregation", "fold-mean", fold=[10, 10, 10, 2, 2], **columns)
    assert result["choices"]["aggregation"] == "fold-mean"
    assert result["metrics"]["uf1"]["value"] == pytest.approx(2 / 3)
    both = {name: values["uf1"] for name, values in result["aggregations"].items()}
    assert both == pytest.approx({"pooled": 4 / 9, "fold-mean": 2 / 3})
    assert [(fold["name"], fold["samples"]) for fold in result["folds"]] == [("2", 2), ("10", 3)]


def test_seeds_are_averaged_and_their_deviation_stands_apart(tmp_path):
    result = scored(
        tmp_path,
        id=[f"s{row}" for row in range(120)] * 2,
        seed=[3] * 120 + [7] * 120,
        gold=GOLD * 2,
        prediction=with_mistakes(GOLD, range(12)) + with_mistakes(GOLD, range(36)),
    )
    accuracy = result["metrics"]["accuracy"]
    assert (result["samples"], result["seeds"], result["correct"]) == (120, [3, 7], None)
    assert accuracy["by_seed"] == pytest.approx([0.9, 0.7])
    assert (accuracy["value"], accuracy["seed_sd"]) == pytest.approx((0.8, 0.02**0.5))
    text = cli("score", "custom/emotion", tmp_path / "model").stdout
    assert "SD over 2 seeds" in text
    assert "14.14" in text


def test_a_slice_scores_like_a_file_of_its_rows(tmp_path):
    columns = {
        "gold": GOLD,
        "prediction": with_mistakes(GOLD, range(0, 120, 7)),
        "subject": [row // 6 for row in range(120)],
        "Age Band": ["20"] * 72 + ["9"] * 42 + [None] * 6,
    }
    parts = scored(tmp_path, "--by", "age band", **columns)["slices"]["age band"]
    assert [(p["name"], p["samples"], p["groups"], p["small"]) for p in parts] == [
        ("9", 42, 7, True),
        ("20", 72, 12, False),
        ("(no value)", 6, 1, True),
    ]
    alone = scored(tmp_path, name="alone", **{key: rows[:72] for key, rows in columns.items()})
    assert parts[1]["metrics"] == alone["metrics"]
    assert parts[2]["metrics"]["accuracy"]["interval"] is None
    assert cli("score", "custom/emotion", tmp_path / "model").stdout.count("small") == 2


def test_an_unknown_slice_column_is_refused_with_a_hint(tmp_path):
    file = write_predictions(tmp_path / "p.csv", gold=THREE, prediction=THREE, face_sex=list("fmf"))
    assert "Did you mean 'face_sex'?" in refusal("score", "custom/emotion", file, "--by", "sex")


def test_the_order_of_rows_changes_no_figure(tmp_path):
    rng = np.random.default_rng(1)
    columns = {"id": np.arange(900), "gold": rng.choice(THREE, 900), "group": np.arange(900) // 3}
    columns |= {name: rng.random(900) for name in THREE}
    backwards = {key: rows[::-1].tolist() for key, rows in columns.items()}
    first, second = scored(tmp_path, **columns), scored(tmp_path, name="b", **backwards)
    assert first["metrics"] == second["metrics"]
