"""Predictions files of known truth, under varying headers, decoys, order and layout."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score

import affectbench

ROWS = 48
NAMES = np.array(["anger", "fear", "happiness"])
SPELLINGS = [NAMES, np.array(["Angry", "Fearful", "Happy"]), np.char.upper(NAMES)]
PATHS = np.array([f"{row}.png" for row in range(ROWS)])
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "txt": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
}
GOLD_HEADERS = ["gold", "true_label", "y_true", "label", "true_emotion", "target", "emotion"]
# A header says that its column is the prediction, or leaves that open.
SURE = ["prediction", "Pred", "y_pred", "predicted_label", "p_*", "prob_*", "logit_*", "*_score"]
SURE += ["P(*)"]
OPEN = ["answer", "response", "output", "model_answer", "predicted_emotion", "mine", "*", "net2_*"]
DECOYS = ["baseline", "answer", "response", "second", "*", "votes_*", "label", "emotion"]
FAILURE_MARKS = [
    ("failure", True, False),
    ("success", 0, 1),
    ("error", "No face detected", None),
    ("status", "failed", "ok"),
    ("face_found", False, True),
]


def as_columns(header, logits, chance):
    """A model's answers under a header, or under a pattern of headers."""
    said = SPELLINGS[chance.integers(3)][logits.argmax(axis=1)]
    if "*" not in header:
        shares = softmax(logits, axis=1)
        match chance.integers(6) if header not in ("label", "emotion") else None:
            case 0:
                return {header: [json.dumps(dict(zip(NAMES, row, strict=True))) for row in shares]}
            case 1:
                rated = zip(said, shares.max(axis=1), strict=True)
                return {header: [f"{name} ({share:.2f})" for name, share in rated]}
        return {header: [f"It is {name}." for name in said] if header == "response" else said}
    scores = logits if "logit" in header else softmax(logits, axis=1)
    return {header.replace("*", name): column for name, column in zip(NAMES, scores.T, strict=True)}


def make_file(folder, gold, seed):
    """The file, whether it needs the data, the model's logits, and whether a reader can know.

    The logits of a row in which the model failed are NaN.
    """
    chance = np.random.default_rng(seed)
    logits = np.eye(3)[gold] + chance.normal(0, 1, (ROWS, 3)) + chance.normal(0, 3, (ROWS, 1))
    said = str(chance.choice(SURE + OPEN))
    with_data, is_clear = bool(chance.integers(2)), True
    columns = {str(chance.choice(["id", "path", "filename", "image_path"])): PATHS}
    if with_data and "id" not in columns and chance.random() < 0.2:
        columns["id"], is_clear = chance.permutation(ROWS), False
    if not with_data and chance.random() < 0.2:
        columns = {}
    failed = (chance.random(ROWS) < 0.2) & (chance.random() < 0.3)
    logits[failed] = [1, 0, 0]
    columns |= as_columns(said, logits, chance)
    if failed.any():
        header, bad, good = FAILURE_MARKS[chance.integers(len(FAILURE_MARKS))]
        columns[header] = [bad if row else good for row in failed]
    elif chance.random() < 0.1:  # Only the user knows what the codes or the distances mean.
        own = {key: cells for key, cells in columns.items() if cells is PATHS}
        hard = {"y_hat": logits.argmax(axis=1)}, as_columns("dist_*", -logits, chance)
        stale = {"label": NAMES[np.where(np.arange(ROWS) < 3, 2, gold)]}
        columns = own | (stale if with_data else {"gold": NAMES[gold]}) | hard[chance.integers(2)]
        return written(folder, seed, chance, columns), with_data, logits, False
    elif chance.random() < 0.2:
        columns["success"] = logits.argmax(axis=1) == gold
    gold_header = str(chance.choice(GOLD_HEADERS))
    if not with_data or chance.integers(2):
        columns[gold_header] = SPELLINGS[chance.integers(3)][gold]
    if not with_data and said == "mine" and gold_header in ("label", "emotion"):
        is_clear = False  # Either could be the gold.
    free = [header for header in DECOYS if header not in (said, gold_header)]
    for header in map(str, chance.choice(free, chance.integers(3), replace=False)):
        is_copy = header in ("label", "emotion") or chance.integers(2)
        other = 3 * np.eye(3)[gold] if is_copy else chance.normal(size=(ROWS, 3))
        columns |= as_columns(header, other, chance)
        is_clear &= said in SURE or (is_copy and said not in ("mine", "net2_*"))
        is_clear &= with_data or is_copy or gold_header not in ("label", "emotion")
    harmless = {
        "age": chance.integers(18, 80, ROWS),
        "gender": chance.choice(["f", "m"], ROWS),
        "confidence": softmax(logits, axis=1).max(axis=1),
        "latency": chance.random(ROWS),
        "prompt": ["Is this anger, fear or happiness?"] * ROWS,
    }
    columns |= {name: cells for name, cells in harmless.items() if chance.random() < 0.3}
    logits = np.where(failed[:, None], np.nan, logits)
    return written(folder, seed, chance, columns), with_data, logits, is_clear


def written(folder, seed, chance, columns):
    frame = pl.DataFrame(columns).select(chance.permutation(list(columns)).tolist())
    suffix = str(chance.choice(list(WRITERS)))
    WRITERS[suffix](frame[chance.permutation(ROWS)], file := folder / f"{seed}.{suffix}")
    return file


@pytest.mark.parametrize("files", [60, pytest.param(600, marks=pytest.mark.slow)])
def test_every_file_gives_the_right_number_or_is_refused(tmp_path, files):
    gold, data = np.arange(ROWS) % 5 % 3, tmp_path / "manifest.csv"
    for row, path in enumerate(PATHS):
        Image.new("L", (8, 8), row).save(tmp_path / path)
    pl.DataFrame({"path": PATHS, "gold": NAMES[gold]}).write_csv(data)
    outcomes, refusals = Counter(), []
    for seed in range(files):
        file, with_data, logits, is_clear = make_file(tmp_path, gold, seed)
        try:
            result = affectbench.score("custom/emotion", file, data if with_data else None)
        except affectbench.InputError as error:
            outcomes["clear" if is_clear else "open", "refused"] += 1
            refusals += [str(error)] * bool(is_clear)
            continue
        outcomes["clear" if is_clear else "open", "read"] += 1
        said = np.where(np.isnan(logits[:, 0]), -1, logits.argmax(axis=1))
        shares = np.nan_to_num(softmax(logits, axis=1), nan=-1)
        right = {
            "accuracy": np.mean(said == gold),
            "uf1": f1_score(gold, said, labels=range(3), average="macro"),
            "map": average_precision_score(np.eye(3)[gold], shares),
        }
        found = {key: result.metrics[key].value for key in right.keys() & result.metrics.keys()}
        assert found == pytest.approx({key: right[key] for key in found}), (file, result.notes)
    print(
        json.dumps({" ".join(key): count for key, count in outcomes.items()}), *refusals, sep="\n"
    )
    assert outcomes["clear", "read"] >= 19 * outcomes["clear", "refused"], refusals
    assert outcomes["open", "refused"]
