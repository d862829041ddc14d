"""Predictions files that carry their gold."""

import json
import re

import polars as pl
import pytest
from command_line import cli_json, codes, refusal
from look_alikes import write_lines
from sklearn.metrics import average_precision_score

GOLD = ["anger", "anger", "fear", "happiness"]
SAID = ["anger", "fear", "fear", "happiness"]
CONFUSION = [[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
SCORES = {
    "anger": [0.75, 0.125, 0.25, 0.0],
    "fear": [0.125, 0.75, 0.5, 0.25],
    "happiness": [0.125, 0.125, 0.25, 0.75],
}
CODES = ("--classes", "anger,fear,happy")


def table(**columns):
    return pl.DataFrame({"id": list("abcd"), "gold": GOLD} | columns)


def scored(tmp_path, frame, *flags):
    frame.write_csv(tmp_path / "p.csv")
    return cli_json("score", "custom/emotion", tmp_path / "p.csv", *flags)


WRITERS = {
    "p.csv": pl.DataFrame.write_csv,
    "german.CSV": lambda f, at: f.write_csv(
        at, separator=";", decimal_comma=True, include_bom=True
    ),
    "p.tsv": lambda f, at: f.write_csv(at, separator="\t"),
    "unicode.txt": lambda f, at: at.write_text(f.write_csv(separator="\t"), "utf-16"),
    "p.xlsx": pl.DataFrame.write_excel,
    "p.json": pl.DataFrame.write_json,
    "p.jsonl": pl.DataFrame.write_ndjson,
    "p.parquet": pl.DataFrame.write_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("columns", [{"prediction": SAID}, SCORES], ids=["names", "scores"])
def test_every_format_gives_the_same_result(tmp_path, name, columns):
    WRITERS[name](table(**columns), tmp_path / name)
    result = cli_json("score", "custom/emotion", tmp_path / name)
    assert result["confusion"] == CONFUSION
    assert "gold-unchecked" in codes(result)
    if columns is SCORES:
        each = [average_precision_score([g == c for g in GOLD], SCORES[c]) for c in SCORES]
        assert result["metrics"]["map"]["value"] == pytest.approx(sum(each) / 3)


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"Prediction": [" ANGRY", "Fearful", "fear.", "Happy"]}, ()),
        ({"prediction": SAID, "gold": ["Anger.", "ａｎｇｅｒ", "FEAR", "happy"]}, ()),  # noqa: RUF001
        ({"prediction": ["anger,fear", "fear, anger", "['fear', 'anger']", "happy,fear"]}, ()),
        ({"prediction": SAID, "second": ["fear", "anger", "sadness", "disgust"]}, ()),
        ({"prediction": [0, 1, 1, 2], "gold": [0.0, 0.0, 1.0, 2.0]}, CODES),
        ({"prediction": [f"{code:.18e}" for code in (0, 1, 1, 2)]}, CODES),
        ({"prediction": ["[0, 2, 1]", "1,2", "[1, 0]", "2,1,0"]}, CODES),
        ({"prediction": [6, 2, 2, 4]}, ("--classes", "6=anger,2=fear,4=happy")),
        ({"output": SAID}, ("--column", "prediction=Output")),
        ({f"p_{name}": SCORES[name] for name in reversed(SCORES)}, ()),
        ({str(code): values for code, values in enumerate(SCORES.values())}, CODES),
    ],
)
def test_every_form_of_prediction_gives_the_same_result(tmp_path, columns, flags):
    assert scored(tmp_path, table(**columns), *flags)["confusion"] == CONFUSION


@pytest.mark.parametrize("name", ["p.jsonl", "p.parquet"])
def test_lists_and_nested_scores(tmp_path, name):
    nested = table(prediction=[[said, "neutral"] for said in SAID]).with_columns(
        scores=pl.DataFrame(SCORES).to_struct()
    )
    WRITERS[name](nested, tmp_path / name)
    result = cli_json("score", "custom/emotion", tmp_path / name)
    assert result["confusion"] == CONFUSION
    assert "map" in result["metrics"]


def test_empty_and_foreign_answers_count_as_wrong(tmp_path):
    frame = table(prediction=["anger", None, "pain", None], failure=[None, None, None, "No face"])
    result = scored(tmp_path, frame)
    assert (result["correct"], result["samples"]) == (1, 4)
    assert [result["failures"][k] for k in ("unparsed", "outside_classes", "no_face")] == [1, 1, 1]


def test_a_score_column_for_a_foreign_class_is_not_dropped(tmp_path):
    frame = table(**{f"p_{name}": SCORES[name] for name in SCORES}, p_pain=[0.9, 0, 0, 0])
    frame = frame.with_columns(pl.col("^p_.*$") / pl.sum_horizontal("^p_.*$"))
    assert scored(tmp_path, frame)["choices"]["extra_classes"] == "wrong (pain)"
    assert scored(tmp_path, frame)["correct"] == 2
    assert scored(tmp_path, frame, "--extra-classes", "mask")["correct"] == 3


def test_seeds_are_averaged(tmp_path):
    seeds = [table(prediction=SAID, seed=[7] * 4), table(prediction=GOLD, seed=[1] * 4)]
    result = scored(tmp_path, pl.concat(seeds))
    assert (result["seeds"], result["samples"]) == ([1, 7], 4)
    assert result["metrics"]["accuracy"]["value"] == 0.875


def test_folds_groups_and_other_columns(tmp_path):
    subjects = ["NA", "006", "7", "na"]
    frame = table(prediction=SAID, fold=[1, 2, 1, 1], subject=subjects, site=list("xxyy"))
    result = scored(tmp_path, frame, "--aggregation", "fold-mean", "--by", "site")
    assert result["metrics"]["accuracy"]["value"] == 0.5
    assert (result["interval"]["unit"], result["interval"]["units"]) == ("group", 3)
    assert [s["metrics"]["accuracy"]["value"] for s in result["slices"]["site"]] == [0.5, 1]


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        (["id,gold,prediction", "a,fear,fear", "b,angr,fear"], (), "row 3: .*Did you mean 'anger'"),
        (["id,gold,prediction", "a,fear,fear", "", "a,fear,sad"], (), "row 4: .*already in row 2"),
        (["id,gold,prediction", "a,fear,2"], (), "row 2: .*--classes"),
        (["id,gold,prediction", "a,fear,3"], CODES, "row 2: the code 3"),
        (["id,gold,prediction", 'a,fear,"[0, 1, 0]"'], CODES, "row 2: .*holds numbers"),
        (["id,gold,prediction", 'a,fear,"[0.0, 0.9, 0.1]"'], CODES, "row 2: .*holds numbers"),
        (["id,gold,prediction", "a,fear,0.9"], (), "row 2: .*holds numbers"),
        (["id,gold,prediction", "a,fear,cat", "b,fear,dog"], (), "row 2: most predictions"),
        (["id,gold,1,2,3", "a,fear,0,1,0"], CODES, "names no code 3"),
        (["id,gold,0,1,2", "a,fear,0,1,0"], (), "--classes"),
        (["id,gold,anger,fear", "a,fear,0,1", "b,fear,nan,1"], (), "row 3: .*not a finite number"),
        (["id,gold,anger,fear", "a,fear,,"], (), "row 2: .*empty or NaN"),
        (["id,gold,anger,fear,suprise", "a,fear,0,1,0"], (), "'suprise'. Correct the header"),
        (["id,gold,sad,sadness", "a,fear,0,1"], (), "two score columns"),
        (["name,seed,gold,prediction", "a,1,fear,fear"], (), "--column id=HEADER"),
        (["id,prediction", "a,fear"], (), "no --data"),
        (["id,gold,pred,seed", "a,fear,fear,0", "a,sad,sad,1"], (), "row 3: .*earlier seed"),
        (["id,gold,pred,seed", "a,fear,fear,0", "b,sad,sad,1"], (), "no row under seed 0"),
        (["id,gold,pred,seed", "a,fear,fear,best"], (), "row 2: the seed 'best'"),
    ],
)
def test_bad_files_are_refused_with_file_row_and_remedy(tmp_path, lines, flags, message):
    path = write_lines(tmp_path / "p.csv", *lines)
    out = tmp_path / "run"
    said = refusal("score", "facial-r1/fer2013", path, "--out", out, *flags)
    assert re.search(rf"p\.csv.*{message}", said), said
    assert not out.exists()


def test_nan_in_json_and_parquet_is_refused(tmp_path):
    frame = table(**SCORES | {"fear": [0.1, float("nan"), 0.1, 0.1]})
    frame.write_parquet(tmp_path / "p.parquet")
    write_lines(tmp_path / "p.jsonl", *map(json.dumps, frame.to_dicts()))
    for name in ("p.parquet", "p.jsonl"):
        assert "row 2: 'fear' holds 'NaN'" in refusal("score", "custom/emotion", tmp_path / name)


def test_too_few_rows_for_an_official_test_set_are_marked(tmp_path):
    table(prediction=SAID).write_csv(tmp_path / "p.csv")
    result = cli_json("score", "facial-r1/fer2013", tmp_path / "p.csv")
    assert (result["partial"], result["total_samples"]) == (True, 3589)
    assert "count-differs" in codes(result)


def test_out_is_a_run_folder_that_scores_again_without_the_file(tmp_path):
    out = tmp_path / "run"
    first = scored(tmp_path, table(**SCORES, neutral=[0.9, 0, 0, 0]), "--out", out)
    assert "holds another run" in refusal(
        "score", "facial-r1/fer2013", tmp_path / "p.csv", "--out", out
    )
    (tmp_path / "p.csv").unlink()
    assert cli_json("score", "custom/emotion", out) == first
    assert cli_json("score", "custom/emotion", out, "--extra-classes", "wrong")["correct"] == 2
    assert json.loads((out / "scores.json").read_text()) == first
    assert "is a run of custom/emotion" in refusal("score", "facial-r1/fer2013", out)
    assert "are fixed" in refusal("score", "custom/emotion", out, "--folds", "2")
