"""Files in which more than one column, row or sheet could be the one to score."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from command_line import cli, cli_json, refusal
from PIL import Image
from prediction_files import THREE, notice, scored, with_mistakes, write_predictions
from scipy.special import softmax
from sklearn.metrics import average_precision_score

GOLD = THREE * 14
WRONG = with_mistakes(GOLD, range(42))
HALF = with_mistakes(GOLD, range(21))
PATHS = [f"{row}.png" for row in range(42)]


def warned(result):
    return {warning["code"] for warning in result["warnings"]}


def accuracy(result):
    return result["metrics"]["accuracy"]["value"]


def write_manifest(folder, **columns):
    for row, path in enumerate(PATHS):
        Image.new("L", (8, 8), row).save(folder / path)
    pl.DataFrame({"path": PATHS, **columns}).write_csv(folder / "manifest.csv")
    return folder / "manifest.csv"


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, columns in sheets.items():
            pl.DataFrame(columns).write_excel(book, name)
    return path


@pytest.mark.parametrize("pattern", ["{}_pred", "pred_{}", "{}_prob"])
def test_columns_of_predicted_units_win_over_the_gold_beside_them(tmp_path, pattern):
    gold = {"AU1": [0, 1] * 21, "AU12": [1, 0, 0] * 14}
    wrong = {pattern.format(unit): [1 - cell for cell in cells] for unit, cells in gold.items()}
    file = write_manifest(tmp_path, **gold, **wrong)
    result = cli_json("score", "custom/au", file, "--data", file)
    assert result["metrics"]["au_f1"]["value"] == 0


def test_unit_columns_of_unknown_meaning_are_refused_until_they_are_named(tmp_path):
    file = write_manifest(tmp_path, AU1=[0, 1] * 21, AU1_mine=[1, 0] * 21)
    command = "score", "custom/au", file, "--data", file
    assert "--column scores='*_mine'" in refusal(*command)
    assert cli_json(*command, "--column", "scores=*_mine")["metrics"]["au_f1"]["value"] == 0
    assert "no score columns like 'x_*'" in refusal(*command, "--column", "scores=x_*")


@pytest.mark.parametrize("header", ["response", "output", "model_answer"])
def test_an_answer_that_is_the_gold_is_passed_over(tmp_path, header):
    data = write_manifest(tmp_path, gold=GOLD)
    replies = [f"This face shows {name}." for name in WRONG]
    file = tmp_path / "replies.jsonl"
    pl.DataFrame({"id": PATHS, "answer": GOLD, header: replies}).write_ndjson(file)
    command = "score", "custom/emotion", file, "--data", data
    assert accuracy(cli_json(*command)) == 0
    assert accuracy(cli_json(*command, "--column", f"answer={header}")) == 0


@pytest.mark.parametrize("header", ["response", "prediction"])
def test_a_text_that_is_the_reference_is_passed_over(tmp_path, header):
    texts = [f"The brows are drawn down in picture {row}." for row in range(4)]
    columns = {"reference": texts, "answer": texts, header: ["I can't help with that."] * 4}
    file = write_predictions(tmp_path / "texts.csv", **columns)
    result = cli_json("score", "custom/reasoning", file)
    assert result["metrics"]["rouge_l"]["value"] == 0


def test_an_empty_prediction_does_not_fall_back_on_a_gold_answer(tmp_path):
    result = scored(tmp_path, gold=GOLD, answer=GOLD, prediction=GOLD[:21] + [None] * 21)
    assert (accuracy(result), result["failures"]["unparsed"]) == (0.5, 21)


def test_a_label_that_is_the_prediction_is_refused(tmp_path):
    scores = {name: [float(name == said) for said in WRONG] for name in THREE}
    file = write_predictions(tmp_path / "p.csv", emotion=GOLD, label=WRONG, **scores)
    assert "--column gold=HEADER" in refusal(
        "score", "custom/emotion", file, "--column", "scores=*"
    )
    assert accuracy(cli_json("score", "custom/emotion", file, "--column", "gold=emotion")) == 0
    file = write_predictions(tmp_path / "p.csv", label=WRONG, **scores)
    assert "may be the prediction" in refusal("score", "custom/emotion", file)


def test_an_unmistakable_name_decides_between_two_predictions(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=HALF, baseline=WRONG, copy=GOLD)
    assert accuracy(result) == 0.5
    assert notice(result, "read-as") == (
        "Read 42 rows of model.csv: 'id' as id; 'gold' as gold; 'prediction' as prediction."
    )


@pytest.mark.parametrize("headers", [("prediction", "y_pred"), ("answer", "mine"), ("a", "b")])
def test_two_predictions_that_tie_are_refused_until_one_is_named(tmp_path, headers):
    said = dict(zip(headers, (WRONG, HALF), strict=True))
    file, flag = (
        write_predictions(tmp_path / "p.csv", gold=GOLD, **said),
        f"prediction={headers[1]}",
    )
    assert f"--column {flag}" in refusal("score", "custom/emotion", file)
    assert accuracy(cli_json("score", "custom/emotion", file, "--column", flag)) == 0.5


def test_with_data_a_lone_label_is_the_prediction_unless_it_is_the_gold(tmp_path):
    data, file = write_manifest(tmp_path, label=GOLD), tmp_path / "p.csv"
    pl.DataFrame({"img": PATHS, "label": HALF}).write_csv(file)
    assert accuracy(cli_json("score", "custom/emotion", file, "--data", data)) == 0.5
    assert "equals the gold" in refusal("score", "custom/emotion", data, "--data", data)


def test_votes_beside_a_prediction_give_no_map(tmp_path):
    votes = {name: [0.8 if name == gold else 0.1 for gold in GOLD] for name in THREE}
    result = scored(tmp_path, gold=GOLD, prediction=HALF, **votes)
    assert (accuracy(result), "map" in result["metrics"]) == (0.5, False)


def test_a_further_score_column_is_a_class_or_is_refused(tmp_path):
    scores = {name: np.array([0.2 + 0.4 * (name == said) for said in GOLD]) for name in THREE}
    calm = np.array([0.0, 0.7] * 21)
    shares = {name: column * (1 - calm) for name, column in scores.items()}
    assert accuracy(scored(tmp_path, gold=GOLD, calm=calm, **shares)) == 0.5
    file = write_predictions(
        tmp_path / "p.csv", gold=GOLD, calm=calm, **{n: c * 1.1 for n, c in scores.items()}
    )
    assert "calm may be the score of a further class" in refusal("score", "custom/emotion", file)
    for flags, right in (
        (("--classes", "anger,fear,sad,calm"), 0.5),
        (("--column", "scores=*"), 1),
    ):
        assert accuracy(cli_json("score", "custom/emotion", file, *flags)) == right


def test_a_row_of_zeros_is_no_answer(tmp_path):
    scores = {f"p_{n}": [float(n == g and row > 20) for row, g in enumerate(GOLD)] for n in THREE}
    result = scored(tmp_path, gold=GOLD, **scores)
    assert (accuracy(result), result["failures"]["unparsed"]) == (0.5, 21)
    assert result["metrics"]["ece"]["value"] == 0


def test_a_perfect_score_is_warned_of(tmp_path):
    assert "perfect-score" in warned(scored(tmp_path, gold=GOLD, prediction=GOLD))
    few = scored(tmp_path, name="few", gold=THREE, prediction=THREE)
    assert "perfect-score" not in warned(few)


def test_only_the_test_rows_of_a_file_with_its_own_gold_count(tmp_path):
    columns = {"gold": GOLD, "prediction": HALF, "split": ["test"] * 21 + ["train"] * 21}
    result = scored(tmp_path, **columns)
    assert (result["samples"], accuracy(result)) == (21, 0)
    assert "set aside 21 rows" in notice(result, "rows-outside-test")
    everything = scored(tmp_path, "--split", "all", "--by", "split", name="all", **columns)
    assert (accuracy(everything), len(everything["slices"]["split"])) == (0.5, 2)


def test_the_file_s_split_counts_where_the_data_has_none(tmp_path):
    data, file = write_manifest(tmp_path, gold=GOLD), tmp_path / "p.csv"
    pl.DataFrame({"id": PATHS, "prediction": HALF, "split": ["test", "train"] * 21}).write_csv(file)
    result = cli_json("score", "custom/emotion", file, "--data", data)
    assert (result["samples"], result["correct"], result["partial"]) == (21, 10, False)


@pytest.mark.parametrize("names", [("train", "test"), ("fold1", "fold2")])
def test_sheets_that_fit_alike_are_refused_until_one_is_named(tmp_path, names):
    sheets = [{"id": PATHS, "gold": GOLD, "prediction": said} for said in (GOLD, HALF)]
    book = write_workbook(tmp_path / "p.xlsx", **dict(zip(names, sheets, strict=True)))
    assert "could be the table. Name one with --sheet" in refusal("score", "custom/emotion", book)
    assert "--sheet" in refusal("score", "custom/emotion", book, "--sheet", "typo")
    result = cli_json("score", "custom/emotion", book, "--sheet", names[1].upper())
    assert accuracy(result) == 0.5
    assert f"sheet '{names[1]}'" in notice(result, "read-as")


@pytest.mark.parametrize("header", ["participant", "Actor ID", "video"])
def test_people_are_found_under_any_header(tmp_path, header):
    columns = {"prediction": HALF, header: [*range(7)] * 6}
    result = scored(tmp_path, "--by", header, gold=GOLD, **columns)
    assert (result["interval"]["units"], len(result["slices"][header])) == (7, 7)
    pl.DataFrame({"id": PATHS, **columns}).write_csv(file := tmp_path / "p.csv")
    result = cli_json(
        "score", "custom/emotion", file, "--data", write_manifest(tmp_path, gold=GOLD)
    )
    assert result["interval"]["units"] == 7


def test_people_can_be_read_out_of_the_ids(tmp_path):
    result = scored(tmp_path, "--subjects", r"s(\d{3})", gold=GOLD, prediction=HALF)
    assert result["interval"]["units"] == 5


def test_a_group_that_is_a_cohort_does_not_hide_the_subjects(tmp_path):
    columns = {"gold": GOLD, "prediction": HALF, "subject": [*range(7)] * 6}
    file = write_predictions(tmp_path / "p.csv", group=["a", "b"] * 21, **columns)
    assert "--column group=" in refusal("score", "custom/emotion", file)


def test_names_in_two_spellings_are_one_or_are_refused(tmp_path):
    site = ["New York", "New\u00a0York", "New York\u200b"] * 14
    result = scored(tmp_path, "--by", "site", gold=GOLD, prediction=HALF, site=site)
    assert [part["samples"] for part in result["slices"]["site"]] == [42]
    people = ["01", "1", "2", "3", "4", "5"] * 7
    file = write_predictions(tmp_path / "p.csv", gold=GOLD, prediction=HALF, subject=people)
    assert "'01' and '1'" in refusal("score", "custom/emotion", file)


@pytest.mark.parametrize(
    "classes", [("level 1", "level 2"), ("pleasant", "unpleasant"), ("mad", "sad"), ("low", "high")]
)
def test_classes_that_are_meant_to_differ_are_read(tmp_path, classes):
    result = scored(tmp_path, gold=classes * 20, prediction=[classes[0]] * 40)
    assert result["classes"] == sorted(classes if "sad" not in classes else ("mad", "sadness"))


def test_logit_columns_give_the_map_of_their_softmax(tmp_path):
    random_numbers = np.random.default_rng(0)
    truth = np.array([[name == gold for name in THREE] for gold in GOLD])
    logits = truth + random_numbers.normal(size=(42, 3)) + random_numbers.normal(0, 5, (42, 1))
    headed = {f"logit_{name}": column for name, column in zip(THREE, logits.T, strict=True)}
    result = scored(tmp_path, gold=GOLD, **headed)
    expected = average_precision_score(truth, softmax(logits, axis=1))
    assert result["metrics"]["map"]["value"] == pytest.approx(expected, abs=1e-6)
    bare = scored(tmp_path, name="bare", gold=GOLD, **dict(zip(THREE, logits.T, strict=True)))
    assert (accuracy(bare), "map" in bare["metrics"]) == (accuracy(result), False)
    assert "logit_happy" in notice(bare, "no-map")


def test_too_many_classes_and_archives_are_refused(tmp_path):
    names = [f"class {number}" for number in range(1001)]
    file = write_predictions(tmp_path / "p.csv", gold=names, prediction=names)
    assert "limit of 1,000 classes" in refusal("score", "custom/emotion", file)
    (tmp_path / "x.zip").write_bytes(b"PK\x03\x04\xff\xfe\x81")
    assert "Unpack it" in refusal("audit", "custom/emotion", "--data", tmp_path / "x.zip")


def test_a_verdict_says_when_failures_differ(tmp_path):
    scored(tmp_path, name="whole", gold=GOLD, prediction=with_mistakes(GOLD, [0]))
    scored(tmp_path, name="broken", gold=GOLD, prediction=GOLD[:21] + [None] * 21)
    scored(tmp_path, name="weak", gold=GOLD, prediction=HALF)
    verdict = cli_json("compare", tmp_path / "whole", tmp_path / "broken")["pairs"][0]["verdict"]
    assert "0 of 42 for whole, and 21 for broken" in verdict
    assert "without an answer" not in cli("compare", tmp_path / "whole", tmp_path / "weak").stdout


def test_masked_answers_are_counted_beside_the_other_policy_s_score(tmp_path):
    scores = {name: [0.3 * (name == said) for said in HALF] for name in THREE}
    scores["neutral"] = [0.0] * 28 + [0.7] * 14
    assert accuracy(scored(tmp_path, name="own", gold=GOLD, **scores)) == pytest.approx(7 / 42)
    result = scored(tmp_path, "--extra-classes", "mask", gold=GOLD, **scores)
    message = notice({"notes": result["warnings"]}, "masked-answers")
    assert "In 14 of 42 answers" in message
    assert "is 50.0, and 16.7 with --extra-classes wrong" in message


def test_a_paper_masks_the_classes_that_it_leaves_out(tmp_path):
    scores = {name: [0.3 * (name == said) for said in HALF] for name in THREE}
    result = scored(tmp_path, benchmark="gimefive/fer2013", gold=GOLD, neutral=[0.7] * 42, **scores)
    assert accuracy(result) == 0.5


@pytest.mark.parametrize("slip", ["hapiness", "**anger**"])
def test_a_misspelt_gold_label_is_refused_unless_it_is_declared(tmp_path, slip):
    gold = [slip, *["happiness"] * 20, *GOLD[21:]]
    file = write_predictions(tmp_path / "p.csv", gold=gold, prediction=gold)
    assert f"'{slip}' for 1 sample, beside" in refusal("score", "custom/emotion", file)
    assert slip in refusal("audit", "custom/emotion", "--data", write_manifest(tmp_path, gold=gold))
    result = cli_json("score", "custom/emotion", file, "--classes", f"{slip},happiness")
    assert slip in result["classes"]


UNITS = {"AU1": [0, 1] * 21, "AU12": [1, 0, 0] * 14}


def score_units(folder, *flags, said=UNITS, **gold):
    data, file = write_manifest(folder, **gold), folder / "p.csv"
    pl.DataFrame({"id": PATHS, **said}).write_csv(file)
    return "score", "custom/au", file, "--data", data, *flags


@pytest.mark.parametrize("other", [{"label": [3, 4] * 21}, {"emotion": GOLD}])
def test_a_manifest_s_emotion_is_not_its_units(tmp_path, other):
    assert cli_json(*score_units(tmp_path, **UNITS, **other))["metrics"]["au_f1"]["value"] == 1


def test_doubtful_columns_of_units_are_refused(tmp_path):
    odd = score_units(tmp_path, AU1=UNITS["AU1"], AU12_occ=UNITS["AU12"])
    assert "'AU12_occ' looks like the gold" in refusal(*odd)
    assert "Write 0 where the unit is absent" in refusal(*score_units(tmp_path, AU1=[None, 1] * 21))
    logs = {"AU1_logprob": [-3.0, -0.1] * 21}
    assert "--threshold" in refusal(*score_units(tmp_path, said=logs, **UNITS))
    one = score_units(tmp_path, "--column", "gold=AU1_true", AU1_true=UNITS["AU1"])
    assert "one unit's column" in refusal(*one)


@pytest.mark.parametrize("header", ["path", "image_path", "picture"])
def test_row_numbers_are_not_taken_for_numbered_files(tmp_path, header):
    data, file = write_manifest(tmp_path, gold=GOLD), tmp_path / "p.csv"
    pl.DataFrame({"id": range(42), header: PATHS[::-1], "prediction": HALF[::-1]}).write_csv(file)
    command = "score", "custom/emotion", file, "--data", data
    assert f"--column id={header}" in refusal(*command)
    assert accuracy(cli_json(*command, "--column", f"id={header}")) == 0.5


@pytest.mark.parametrize(
    ("header", "marks"),
    [("phase", ("eval", "train")), ("set", ("tst", "trn")), ("is_train", (False, True))],
)
def test_a_split_is_found_under_any_header(tmp_path, header, marks):
    columns = {"gold": GOLD, "prediction": HALF, header: [marks[0]] * 21 + [marks[1]] * 21}
    result = scored(tmp_path, **columns)
    assert (result["samples"], accuracy(result)) == (21, 0)


def test_each_table_can_have_its_own_sheet(tmp_path):
    write_manifest(tmp_path, gold=GOLD)
    sheets = {"labels": {"path": PATHS, "gold": GOLD}, "said": {"id": PATHS, "pred": HALF}}
    data = write_workbook(tmp_path / "b.xlsx", labels=sheets["labels"], old=sheets["labels"])
    file = write_workbook(tmp_path / "c.xlsx", said=sheets["said"], older=sheets["said"])
    result = cli_json("score", "custom/emotion", file, "--data", data, "--sheet", "said,labels")
    assert accuracy(result) == 0.5


@pytest.mark.parametrize(("stale_rows", "wrong_rows"), [(2, 7), (2, 42), (14, 7)])
def test_codes_beside_an_older_gold_are_not_passed_over(tmp_path, stale_rows, wrong_rows):
    data, file = write_manifest(tmp_path, gold=GOLD), tmp_path / "answers.csv"
    codes = [THREE.index(name) for name in with_mistakes(GOLD, range(wrong_rows))]
    stale = with_mistakes(GOLD, range(42 - stale_rows, 42))
    pl.DataFrame({"id": PATHS, "label": stale, "result": codes}).write_csv(file)
    command = "score", "custom/emotion", file, "--data", data
    assert "--column prediction=result" in refusal(*command)
    named = "--column", "prediction=result", "--column", "gold=none", "--classes", ",".join(THREE)
    assert accuracy(cli_json(*command, *named)) == pytest.approx(1 - wrong_rows / 42)


def test_a_label_beside_its_own_codes_and_metadata_is_the_prediction(tmp_path):
    data, file = write_manifest(tmp_path, gold=GOLD), tmp_path / "answers.csv"
    others = {"index": [*map(THREE.index, HALF)], "camera": [row // 14 for row in range(42)]}
    pl.DataFrame({"id": PATHS, "label": HALF, **others}).write_csv(file)
    assert accuracy(cli_json("score", "custom/emotion", file, "--data", data)) == 0.5


@pytest.mark.parametrize("constant", [False, True])
def test_codes_beside_an_older_gold_are_seen_in_a_small_file(tmp_path, constant):
    gold = GOLD[:18]
    data, file = write_manifest(tmp_path, gold=GOLD), tmp_path / "answers.csv"
    codes = [1 if constant else THREE.index(name) for name in with_mistakes(gold, range(7))]
    stale = with_mistakes(gold, range(15, 18))
    pl.DataFrame({"id": PATHS[:18], "label": stale, "resnet": codes}).write_csv(file)
    command = "score", "custom/emotion", file, "--data", data, "--partial"
    assert "--column prediction=resnet" in refusal(*command)
