"""What a cell or a column holds counts, however it is spelt."""

import json

import numpy as np
import polars as pl
import pytest
from command_line import cli_json, refusal
from PIL import Image
from prediction_files import THREE, scored, with_mistakes, write_predictions

import affectbench

GOLD = THREE * 14
HALF = with_mistakes(GOLD, range(21))
FAILED = np.arange(42) < 6
SHARES = np.array([np.roll([0.45, 0.2, 0.35], THREE.index(name)) for name in HALF])


def accuracy(result):
    return result["metrics"]["accuracy"]["value"]


def refused(folder, *flags, benchmark="custom/emotion", **columns):
    return refusal("score", benchmark, write_predictions(folder / "p.csv", **columns), *flags)


def per_class(pattern, scores):
    return {pattern.format(name): column for name, column in zip(THREE, scores.T, strict=True)}


@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize("name", ["confused", "no_face", "p_no_face", "top"])
def test_a_column_that_completes_the_sum_is_a_class(tmp_path, name, total):
    further = np.where(FAILED, 0.9, 0.1)
    own = np.eye(3)[np.arange(42) % 3] * (1 - further[:, None])
    columns = per_class("p_{}" if name.startswith("p_") else "{}", (own * total).round(2))
    columns |= {name: (further * total).round(2), "confidence": own.max(axis=1)}
    assert accuracy(scored(tmp_path, gold=GOLD, **columns)) == pytest.approx(36 / 42)


def test_codes_beside_a_copy_of_the_gold_are_the_prediction(tmp_path):
    paths = [f"{row}.png" for row in range(42)]
    for row, path in enumerate(paths):
        Image.new("L", (8, 8), row).save(tmp_path / path)
    pl.DataFrame({"path": paths, "gold": GOLD}).write_csv(data := tmp_path / "data.csv")
    columns = {"id": paths, "y_hat": list(map(THREE.index, HALF))}
    assert "--classes" in refused(tmp_path, "--data", data, label=GOLD, **columns)
    named = "--data", data, "--classes", ",".join(THREE)
    assert accuracy(scored(tmp_path, *named, label=GOLD, **columns)) == 0.5
    stale = with_mistakes(GOLD, range(3))
    assert "gold is not that of" in refused(tmp_path, "--data", data, label=stale, **columns)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("mark", [-1, -999])
def test_a_row_of_markers_is_a_failure(tmp_path, mark, stated):
    columns = per_class("p_{}", np.where(FAILED[:, None], mark, np.eye(3)[np.arange(42) % 3]))
    result = scored(
        tmp_path,
        gold=GOLD,
        **columns,
        **({"pred": np.where(FAILED, "fear", GOLD)} if stated else {}),
    )
    assert (result["correct"], result["failures"]["unparsed"]) == (36, 6)


def test_equal_scores_choose_no_class(tmp_path):
    columns = per_class("p_{}", np.where(FAILED[:, None], 1 / 3, np.eye(3)[np.arange(42) % 3]))
    assert scored(tmp_path, gold=GOLD, **columns)["correct"] == 36


@pytest.mark.parametrize(
    ("header", "bad", "good"),
    [
        ("failure", True, False),
        ("failure", "timeout", "none"),
        ("success", 0, 1),
        ("error", "no_face", None),
        ("error_message", "CUDA out of memory", None),
        ("face_detected", "no", "yes"),
    ],
)
def test_a_default_answer_in_a_failed_row_is_wrong(tmp_path, header, bad, good):
    marks = {header: [bad if failed else good for failed in FAILED]}
    result = scored(tmp_path, gold=GOLD, pred=np.where(FAILED, "fear", GOLD), **marks)
    assert (result["correct"], sum(result["failures"].values())) == (36, 6)


def test_a_mark_that_may_mean_something_else_is_set_aside_or_refused(tmp_path):
    right = np.equal(GOLD, HALF)
    result = scored(tmp_path, gold=GOLD, pred=HALF, success=right, error=np.arange(42) / 7)
    assert (result["correct"], sum(result["failures"].values())) == (21, 0)
    wrong = scored(tmp_path, name="wrong", gold=GOLD, pred=HALF, failure=~right)
    assert wrong["metrics"] == result["metrics"]
    columns = {"gold": GOLD, "pred": GOLD, "success": ~FAILED}
    assert "--column failure=success" in refused(tmp_path, **columns)
    assert scored(tmp_path, "--column", "failure=success", name="a", **columns)["correct"] == 36
    assert scored(tmp_path, "--column", "failure=none", name="b", **columns)["correct"] == 42


def test_markers_and_a_smaller_scale_among_ratings_are_refused(tmp_path):
    gold = np.linspace(-0.9, 0.9, 42)

    def message(gold, answers, *flags):
        columns = {"valence_gt": gold, "arousal_gt": gold, "valence": answers, "arousal": gold / 2}
        return refused(tmp_path, *flags, benchmark="custom/valence-arousal", **columns)

    for mark in (-2, -5, 999):
        assert f"holds {mark}," in message(gold, np.r_[mark, gold[1:] / 2])
    assert "runs from 1.2 to 4.8" in message(4 * gold + 5, 2 * gold + 3, "--scale", "1,9")
    columns = {"valence_gt": gold, "arousal_gt": gold, "valence": -gold, "arousal": -gold}
    result = scored(tmp_path, benchmark="custom/valence-arousal", **columns)
    assert result["metrics"]["ccc"]["value"] == pytest.approx(-1)


@pytest.mark.parametrize("header", ["pred", "response"])
@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda row: json.dumps([{"label": name, "score": p} for name, p in row.items()]),
        lambda row: str(list(row.items())),
        lambda row: ", ".join(f"{name}: {p}" for name, p in row.items()),
        lambda row: ", ".join(f"{name} ({p:.0%})" for name, p in row.items()),
        lambda row: "Emotions: " + "; ".join(f"{name}={np.log(p):.3f}" for name, p in row.items()),
        lambda row: f"{max(row, key=row.get)} ({max(row.values())})",
        lambda row: (
            f"At first glance the emotion is {min(row, key=row.get)}, but on closer "
            f"inspection it is {max(row, key=row.get)}. The background is a neutral grey."
        ),
    ],
)
def test_a_cell_with_scores_or_second_thoughts_gives_its_best_class(tmp_path, header, write):
    cells = [write(dict(zip(THREE, row, strict=True))) for row in SHARES.tolist()]
    result = scored(tmp_path, gold=with_mistakes(HALF, range(6)), **{header: cells})
    assert (result["correct"], sum(result["failures"].values())) == (36, 0)


def test_numbers_for_other_classes_leave_the_class_in_the_prose(tmp_path):
    cells = [f"She shows {name} (surprise: 0.1, disgust: 0.05)." for name in GOLD]
    assert accuracy(scored(tmp_path, gold=GOLD, response=cells)) == 1


@pytest.mark.parametrize("pattern", ["dist_{}", "{}_rank", "nll_{}", "d2_{}", "{}"])
def test_scores_in_which_lower_is_better_are_refused(tmp_path, pattern):
    distances = 2.5 - np.eye(3)[np.arange(42) % 3] + np.random.default_rng(0).random((42, 3))
    assert "lowest for the best" in refused(tmp_path, gold=GOLD, **per_class(pattern, distances))


@pytest.mark.parametrize(
    "label",
    [
        "?",
        "-",
        "unlabeled",
        "TODO",
        "unknown",
        "not sure",
        "fear (0.9)",
        "anger,fear",
        "fear / sad",
    ],
)
def test_a_gold_that_is_no_one_class_is_refused(tmp_path, label):
    assert label.lower() in refused(tmp_path, gold=[label] * 6 + GOLD[6:], pred=GOLD)


def test_a_lone_gold_word_is_a_class_only_if_it_is_listed(tmp_path):
    columns = {"gold": ["blurry", *GOLD[1:]], "pred": GOLD}
    assert "'blurry' for 1 sample" in refused(tmp_path, **columns)
    assert scored(tmp_path, "--classes", "anger,fear,sadness,blurry", **columns)["correct"] == 41


def test_batches_that_were_not_joined_are_refused():
    batches = list(np.arange(42).reshape(-1, 3) % 3)
    with pytest.raises(affectbench.InputError, match="join batches"):
        affectbench.score("custom/emotion", {"gold": batches, "pred": batches}, classes=THREE)


@pytest.mark.parametrize("pattern", ["P({})", "prob[{}]", "net:{}"])
def test_a_class_may_stand_between_any_marks(tmp_path, pattern):
    columns = {"gold": GOLD, **per_class(pattern, SHARES)}
    assert accuracy(scored(tmp_path, **columns)) == 0.5
    named = "--column", f"scores={pattern.format('*')}"
    assert accuracy(scored(tmp_path, *named, name="named", **columns)) == 0.5


def test_rows_beside_their_gold_need_no_id(tmp_path):
    columns = {"y_true": GOLD, "y_pred": HALF}
    pl.DataFrame(columns).write_csv(tmp_path / "plain.csv")
    rows = (f"{row},{gold},{said}" for row, (gold, said) in enumerate(zip(GOLD, HALF, strict=True)))
    (tmp_path / "pandas.csv").write_text("\n".join([",y_true,y_pred", *rows]))
    (tmp_path / "lists.json").write_text(json.dumps(columns))
    by_row = {name: dict(enumerate(cells)) for name, cells in columns.items()}
    (tmp_path / "pandas.json").write_text(json.dumps(by_row))
    for file in sorted(tmp_path.iterdir()):
        assert accuracy(cli_json("score", "custom/emotion", file)) == 0.5
    pl.DataFrame({**columns, "photo": ["a.png"] * 42}).write_csv(tmp_path / "twice.csv")
    assert "already in row 2" in refusal("score", "custom/emotion", tmp_path / "twice.csv")


@pytest.mark.parametrize(("gold", "said"), [("gold_{}", "{}"), ("{}", "pred_{}")])
def test_units_may_be_true_or_false_beside_their_gold(tmp_path, gold, said):
    truth, answers = [True, True, False] * 14, [True, False, False] * 14
    columns = {gold.format(unit): truth for unit in ("AU1", "AU12")}
    columns |= {said.format(unit): answers for unit in ("AU1", "AU12")}
    result = scored(tmp_path, benchmark="custom/au", **columns)
    assert result["metrics"]["au_f1"]["value"] == pytest.approx(2 / 3)
