import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from command_line import cli_json, codes, refusal
from prediction_files import THREE, notice, scored, with_mistakes, write_predictions

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.notices import Notice
from affectbench.core.published import Published
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.store.run_folder import RunFolder

GOLD = THREE * 40
GOOD = with_mistakes(GOLD, range(20))


@pytest.fixture(scope="module")
def good_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    scored(folder, gold=GOLD, prediction=GOOD, fold=[row // 60 for row in range(120)])
    run = RunFolder(folder / "model").read()
    return replace(run, record=replace(run.record, notices=()))


def result_with(run, *, model=None, protocol=None, scoring=None, **fields):
    parts = {"model": model, "protocol": protocol, "scoring": scoring}
    fields |= {key: replace(getattr(run.record, key), **new) for key, new in parts.items() if new}
    return evaluate(join_run(replace(run, record=replace(run.record, **fields)))).to_json()


def test_a_sound_run_raises_no_doubt(good_run):
    assert codes(result_with(good_run)) == set()


def test_exchanged_classes_are_reported_and_never_applied(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=["fear", "anger", "sadness"] * 40)
    message = notice(result, "class-order")
    assert "'anger' as fear, 'fear' as anger" in message
    assert "from 33.3% to 100.0%" in message
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("size", [12, 60, 600])
def test_guessing_is_no_better_than_majority_and_not_a_wrong_order(tmp_path, size):
    rng = np.random.default_rng(size)
    result = scored(tmp_path, gold=THREE * (size // 3), prediction=rng.choice(THREE, size))
    assert "no-better-than-majority" in codes(result)
    assert "class-order" not in codes(result)


def test_a_constant_answer_is_not_a_wrong_order(tmp_path):
    result = scored(tmp_path, gold=["anger"] * 90 + ["fear"] * 30, prediction=["fear"] * 120)
    assert "no better than always answering anger" in notice(result, "no-better-than-majority")
    assert "class-order" not in codes(result)


def test_a_good_model_on_three_subjects_is_not_likened_to_majority(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=GOOD, subject=np.arange(120) // 40)
    assert result["warnings"] == []


def test_a_fold_without_a_class_is_named(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=GOLD, fold=["z"] * 2 + ["a"] * 118)
    assert "1 test fold: z (sadness)" in notice(result, "fold-lacks-class")


@pytest.mark.parametrize(
    ("rule", "words", "uf1"), [("skip", "left out", 1), ("zero", "counted as 0", 3 / 7)]
)
def test_absent_classes_are_listed_with_their_rule(tmp_path, rule, words, uf1):
    flags = ("--absent-classes", rule)
    result = scored(tmp_path, *flags, benchmark="facial-r1/fer2013", gold=GOLD, prediction=GOLD)
    assert result["metrics"]["uf1"]["value"] == pytest.approx(uf1)
    assert result["choices"]["absent_classes"] == words
    assert all(word in notice(result, "absent-classes") for word in ("disgust", "neutral", words))


def test_an_absent_class_that_is_answered_is_said_to_count(tmp_path):
    predicted = ["neutral", *GOLD[1:]]
    result = scored(tmp_path, benchmark="facial-r1/fer2013", gold=GOLD, prediction=predicted)
    assert "answers neutral, which enters UF1 as 0" in notice(result, "absent-classes")


def test_failures_are_tallied_named_and_counted_wrong(tmp_path):
    result = scored(
        tmp_path,
        gold=GOLD,
        prediction=["pain", None, None, *GOLD[3:]],
        failure=[None, None, "no_face"] + [None] * 117,
    )
    assert (result["correct"], result["samples"]) == (117, 120)
    assert result["failures"] == {
        "unreadable": 0,
        "no_face": 1,
        "unparsed": 1,
        "outside_classes": 1,
        "no_units": 0,
        "no_stream": 0,
    }
    assert "pain" in notice(result, "outside-classes")
    assert "s0001" in notice(result, "unparsed")
    assert [sample["id"] for sample in result["failed_samples"]] == ["s0001", "s0002", "s0000"]


def test_ties_overruled_scores_and_a_missing_class_are_reported(tmp_path):
    tied = scored(tmp_path, gold=THREE, anger=[1.0, 0.5, 0.0], fear=[0.0, 0.5, 1.0])
    assert tied["ties"] == 1
    assert {"ties", "model-lacks-class"} <= codes(tied)
    scores = {"anger": [1, 1, 0], "fear": [0, 0, 0], "sadness": [0, 0, 1]}
    overruled = scored(tmp_path, name="b", gold=THREE, prediction=THREE, **scores)
    assert "In 1 row" in notice(overruled, "prediction-against-scores")
    assert not {"ties", "model-lacks-class"} & codes(overruled)


def test_a_single_subject_falls_back_to_samples_and_says_so(tmp_path):
    result = scored(tmp_path, gold=GOLD, prediction=GOOD, subject=["only"] * 120)
    assert result["interval"]["unit"] == "sample"
    assert "single-group" in codes(result)


def test_samples_without_a_group_are_not_one_group(good_run):
    groups = pl.Series("group", ["a"] * 50 + ["b"] * 50 + [None] * 20)
    run = replace(good_run, samples=good_run.samples.with_columns(groups))
    assert result_with(run)["interval"]["units"] == 22


@pytest.mark.parametrize(
    ("trained_on", "warnings", "notes"),
    [
        ("fer2013:private_test", ["trained-on-test"], []),
        ("FER-2013:PrivateTest", ["trained-on-test"], []),
        ("fer2013:all", ["trained-on-test"], []),
        ("fer2013", [], ["trained-on-dataset"]),
        ("fer2013:train", [], []),
        ("raf-db:private_test", [], []),
    ],
)
def test_training_on_the_test_split(good_run, trained_on, warnings, notes):
    result = result_with(
        good_run,
        model={"trained_on": (trained_on,)},
        protocol={"test_splits": ("fer2013:private_test",)},
    )
    assert [found["code"] for found in result["warnings"]] == warnings
    assert [found["code"] for found in result["notes"]] == notes


def test_the_score_without_leaks_stands_beside_the_official_one(good_run):
    result = result_with(good_run, leaks={f"s{row:04}": "t" for row in range(100, 120)})
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(100 / 120)
    assert result["without_leaks"]["metrics"]["accuracy"]["value"] == pytest.approx(0.8)
    assert notice(result, "test-copies-train").startswith("20 of 120")


def test_a_test_set_of_nothing_but_copies_still_warns(good_run):
    result = result_with(good_run, leaks=dict.fromkeys(good_run.samples["id"], "t"))
    assert result["without_leaks"] is None
    assert notice(result, "test-copies-train").startswith("120 of 120")


def test_a_partial_result_counts_only_its_own_leaks(good_run):
    run = replace(good_run, predictions=good_run.predictions.head(30))
    leaks = {f"s{row:04}": "t" for row in range(60, 120)}
    result = result_with(run, scoring={"partial": True}, leaks=leaks)
    assert "test-copies-train" not in codes(result)
    assert "30 of 120" in notice(result, "partial")
    assert "8.33%" in notice(result, "partial")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"notices": (Notice("count-differs", ""),)}, "counts differ"),
        ({"notices": (Notice("folds-differ", ""),)}, "other folds"),
        ({"model": {"selection": "oracle"}}, "oracle"),
        ({"scoring": {"aggregation": "fold-mean"}}, "aggregation is pooled"),
    ],
)
def test_a_published_figure_is_comparable_only_under_its_protocol(good_run, change, reason):
    figures = (Published("A", "accuracy", 0.7, "x"), Published("B", "accuracy", 0.6, "x", "lost"))
    plain, caveated = result_with(good_run, protocol={"published": figures}, **change)["published"]
    assert plain["comparable"] == (reason is None)
    assert reason is None or reason in plain["reason"]
    assert (caveated["comparable"], caveated["reason"]) == (False, "lost")


def test_a_file_with_its_own_gold_has_only_context(tmp_path):
    scored(tmp_path, benchmark="gimefive/fer2013", gold=GOLD, prediction=GOOD)
    published = cli_json("score", "gimefive/fer2013", tmp_path / "model")["published"]
    assert {figure["comparable"] for figure in published} == {False}


def test_one_paper_s_parser_makes_no_other_paper_s_figures_comparable(tmp_path):
    def reasons(benchmark):
        classes = find_benchmark(benchmark).classes
        answers = [f"<answer>{name}</answer>" for name in classes]
        folder = tmp_path / benchmark.replace("/", "-")
        file = write_predictions(tmp_path / "texts.csv", gold=classes, answer=answers)
        cli_json("score", benchmark, file, "--out", folder)
        # As if the gold had been checked against the whole data set.
        record = json.loads((folder / "run.json").read_text())
        record["protocol"]["samples"], record["notices"] = len(classes), []
        (folder / "run.json").write_text(json.dumps(record))
        result = cli_json("score", benchmark, folder, "--parser", "facial-r1")
        return {figure["comparable"] for figure in result["published"]}

    assert True in reasons("facial-r1/raf-db")
    assert reasons("gimefive/raf-db") == {False}


def test_words_and_few_clips_are_no_wrong_order(tmp_path):
    rotated = with_mistakes(GOLD, range(120))
    assert "class-order" not in codes(
        scored(tmp_path, gold=GOLD, prediction=rotated[:84] + GOLD[84:])
    )
    clips = [row % 6 for row in range(120)]
    result = scored(tmp_path, name="clips", gold=GOLD, prediction=rotated, clip=clips)
    assert "class-order" not in codes(result)


def test_failed_frames_are_tallied_and_a_stated_prediction_is_kept(tmp_path):
    frames = {"gold": THREE * 10, "clip": [0, 1, 2] * 10}
    said = {"prediction": THREE + [None] * 27, "failure": [None] * 3 + ["no_face"] * 27}
    result = scored(tmp_path, "--unit", "clip", **frames, **said)
    assert (result["correct"], result["fallbacks"]) == (3, {"no_face_frames": 27})
    assert "27 of 30 frames" in notice(result, "fallback")
    scores = {f"p_{name}": [0.8 if name == "fear" else 0.1] * 30 for name in THREE}
    both = "--column", "prediction=pred", "--column", "scores=p_*", "--unit", "clip"
    assert scored(tmp_path, *both, name="b", pred=THREE * 10, **frames, **scores)["correct"] == 3


@pytest.mark.parametrize(
    "flag",
    [
        ("--threshold", "0.5"),
        ("--parser", "facial-r1"),
        ("--rouge", "stemmed"),
        ("--scale", "1,9"),
        ("--detect", "yunet"),
        ("--column", "valence=gold"),
    ],
)
def test_a_flag_without_effect_is_refused(tmp_path, flag):
    file = write_predictions(tmp_path / "p.csv", gold=GOLD, prediction=GOOD)
    assert flag[0] in refusal("score", "custom/emotion", file, *flag)


@pytest.mark.parametrize("by", ["age", "age:30,50"])
def test_an_age_of_minus_one_is_not_young(tmp_path, by):
    ages = [-1] * 20 + list(range(18, 68)) * 2
    file = write_predictions(tmp_path / "p.csv", gold=GOLD, prediction=GOOD, age=ages)
    assert "--by age:0" in refusal("score", "custom/emotion", file, "--by", by)
    slices = cli_json("score", "custom/emotion", file, "--by", "age:0,30")["slices"]["age:0,30"]
    assert [part["metrics"]["accuracy"]["value"] for part in slices] == [0, 1, 1]


def test_a_run_of_the_first_release_keeps_its_rules(tmp_path):
    scores = {name: [3.0 * (name == said) - 1 for said in GOOD] for name in THREE}
    assert scored(tmp_path, gold=GOLD, neutral=[4.0] * 120, **scores)["correct"] == 0
    run = RunFolder(tmp_path / "model").read()
    result = result_with(run, protocol={"checked": False, "kinds": {"labels": {"classes": THREE}}})
    assert (result["correct"], "map" in result["metrics"]) == (100, True)
