import shutil
import zipfile
from collections import Counter

import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from hypothesis import given
from hypothesis import strategies as st
from micro_look_alikes import (
    CHALLENGE_HEADERS,
    CLASSES,
    READS_THE_MARK,
    challenge_rows,
    frame_numbers,
    mark_of,
    records_of,
    task_of,
    write_challenge,
    write_frames,
    write_sheet,
)
from sklearn.metrics import f1_score, recall_score

from affectbench.core.errors import InputError
from affectbench.core.folds import assigned_folds, balanced_assignment
from affectbench.core.records import Record, Target
from affectbench.tables.writing import write_csv

TEST_B = "testB_full_with_AU.xlsx"


@pytest.fixture(scope="module")
def challenge(tmp_path_factory):
    return write_challenge(tmp_path_factory.mktemp("ccac"))


@pytest.fixture
def own_copy(challenge, tmp_path):
    return shutil.copytree(challenge, tmp_path / "ccac")


def run(benchmark, data, out, *more):
    return (
        "run",
        benchmark,
        "--model",
        READS_THE_MARK,
        "--data",
        data,
        "--detect=none",
        "--out",
        out,
        *more,
    )


def submitted(file):
    with zipfile.ZipFile(file) as archive:
        assert archive.namelist() == ["prediction.txt"]
        return archive.read("prediction.txt").decode()


def test_the_challenge_release(challenge):
    [fold] = task_of("dfme/test-b", challenge).folds
    assert {r.group for r in fold.train} == {"sub0001", "sub0002", "sub0003", "sub0004"}
    record = records_of("dfme/test-b", challenge)["sub0201_02"]
    assert (record.group, record.target.label) == ("sub0201", "contempt")
    assert (record.metadata["fps"], record.metadata["au"]) == ("200", "L12")
    assert set(frame_numbers(record)) == {109, 110, 111, 112}


def test_class_ids_alone_are_alphabetical(tmp_path):
    rows = [(*row[:5], row[6]) for row in challenge_rows(CLASSES, 1)]
    write_sheet(tmp_path / "test_A.xlsx", (*CHALLENGE_HEADERS[:5], "EmotionId"), rows)
    assert tuple(r.target.label for r in task_of("dfme/test-a", tmp_path).test) == CLASSES[::-1]


def test_always_disgust_on_test_a(tmp_path):
    counts = dict(zip(CLASSES, (39, 34, 129, 62, 63, 46, 101), strict=True))
    rows = challenge_rows(list(Counter(counts).elements()), 1, 12)
    write_sheet(tmp_path / "testA_full_with_AU.xlsx", CHALLENGE_HEADERS, rows)
    write_csv(tmp_path / "said.csv", ("id", "prediction"), [(row[1], "disgust") for row in rows])
    result = cli_json("score", "dfme/test-a", tmp_path / "said.csv", "--data", tmp_path)
    found = {key: metric["value"] for key, metric in result["metrics"].items()}
    expected = {"accuracy": 0.27215, "uar": 1 / 7, "mean_class_accuracy": 1 / 7, "uf1": 0.06112}
    assert found == pytest.approx(expected, abs=5e-6)
    assert result["headline"] == "uf1"
    assert "count-differs" not in codes(result)
    assert not any(figure["comparable"] for figure in result["published"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({6: 3}, "row 2: the emotion is surprise, but 'EmotionId' says fear"),
        ({5: "others"}, "row 2: the gold label 'others'"),
        ({5: None}, "row 2: 'Emotion' is empty"),
        ({1: "sub0201_01"}, "row 8: this clip is already in row 2"),
        ({1: "sub0001_01"}, "sub0001_01 is also in the sheet of test-b"),
    ],
)
def test_a_sheet_that_contradicts_itself_is_refused(own_copy, change, words):
    first, *rows = challenge_rows(CLASSES, 201)
    first = [change.get(column, cell) for column, cell in enumerate(first)]
    write_sheet(own_copy / TEST_B, CHALLENGE_HEADERS, [first, *rows])
    with pytest.raises(InputError, match=words):
        task_of("dfme/test-b", own_copy)


def test_the_submission_keeps_the_sheets_order_and_the_challenges_ids(own_copy, tmp_path):
    shutil.rmtree(own_copy / "test_data_B/test_data_B/sub0201_01")
    assert cli_json(*run("dfme/test-b", own_copy, tmp_path / "run"))["correct"] == 6
    done = cli_json("submit", tmp_path / "run", "--out", tmp_path / "b.zip")
    assert submitted(tmp_path / "b.zip") == "6\n5\n4\n3\n2\n1\n2\n"
    assert done["stood_in"] == ["sub0201_01"]


def test_a_sheet_from_the_time_of_the_contest_gives_a_submission(own_copy, tmp_path):
    rows = [(*row[:3], row[4]) for row in challenge_rows(CLASSES, 201)]
    headers = ("Subject", "Filename", "OnsetFrame", "OffsetFrame")
    sheet = write_sheet(own_copy / "CCAC2024_B.xlsx", headers, rows)
    assert "both sheets of test-b" in refusal(*run("dfme/test-b", own_copy, tmp_path / "run"))
    assert len(task_of("dfme/test-b", sheet).folds[0].train) == 7
    with pytest.raises(InputError, match="test-b has no emotions"):
        task_of("dfme/10fold:challenge", sheet)
    unscored = cli(*run("dfme/test-b", sheet, tmp_path / "run"))
    assert "affectbench submit" in unscored.stderr
    assert "there is no score" in unscored.stdout
    done = cli_json("submit", tmp_path / "run", "--out", tmp_path / "b.zip")
    assert submitted(tmp_path / "b.zip") == "6\n5\n4\n3\n2\n1\n0\n"
    assert "fallback" in {warning["code"] for warning in done["warnings"]}


def test_scored_predictions_are_submitted_by_seed(challenge, tmp_path):
    names = sorted(row[1] for row in challenge_rows(CLASSES, 101))
    rows = [(n, seed, CLASSES[i * seed]) for i, n in enumerate(names) for seed in (0, 1)]
    write_csv(file := tmp_path / "said.csv", ("id", "seed", "prediction"), rows)
    cli("score", "dfme/test-a", file, "--data", challenge, "--out", tmp_path / "run")
    words = ("submit", tmp_path / "run", "--out", tmp_path / "a.zip", "--seed")
    cli(*words, 1)
    assert submitted(tmp_path / "a.zip") == "6\n5\n4\n3\n2\n1\n0\n"
    assert "no seed 2" in refusal(*words, 2)


@pytest.mark.parametrize(
    ("benchmark", "more", "words"),
    [("dfme/test-a", ["--limit=3"], "3 of 7 samples"), ("dfme/10fold:challenge", [], "Only dfme/")],
)
def test_other_runs_make_no_submission(challenge, tmp_path, benchmark, more, words):
    cli(*run(benchmark, challenge, tmp_path / "run", *more))
    assert words in refusal("submit", tmp_path / "run", "--out", tmp_path / "a.zip")
    assert not (tmp_path / "a.zip").exists()


def write_full(root, subjects=12):
    """Subject n has n clips, and the first one also a clip of 'others'. Only the sheet."""
    rows = [("sub0001", "sub0001_09", 0, 1, 3, 200, "others")]
    for n in range(1, subjects + 1):
        labels = [CLASSES[(n + take) % 7] for take in range(n)]
        rows += [(f"sub{n:04}", f"sub{n:04}_{t:02}", 0, 1, 3, 200, c) for t, c in enumerate(labels)]
    headers = (
        "subject ",
        "File Name",
        "Onset Frame",
        "Apex Frame",
        "Offset Frame",
        "fps",
        "Emotion",
    )
    write_sheet(root / "wrapper/DFME.xlsx", headers, rows)
    return rows[1:]


def test_the_full_release_and_its_aligned_copy(tmp_path):
    write_full(tmp_path)
    part = tmp_path / "USTC_MEv4_partA_sub0001_sub0015"
    write_frames(part / "micro_static_aligned_croped/contempt/sub0001_00", range(4), mark=2)
    task = task_of("dfme/10fold", tmp_path)
    assert task.samples == 78
    assert "aligned copy" in task.packaging
    assert "resized whole" in task.packaging
    assert any("1 clip labelled 'others'" in notice.message for notice in task.notices)
    write_frames(part / "micro/contempt/sub0001_00", range(4), mark=1)
    assert "aligned on the onset frame" in task_of("dfme/10fold", tmp_path).packaging
    assert mark_of(records_of("dfme/10fold", tmp_path, detect="none")["sub0001_00"]) == 2


def test_ten_folds_on_the_challenge_clips_have_another_name(challenge, tmp_path):
    assert "dfme/10fold:challenge" in refusal(*run("dfme/10fold", challenge, tmp_path / "no"))
    result = cli_json(*run("dfme/10fold:challenge", challenge, tmp_path / "run"))
    assert (result["benchmark"], result["correct"]) == ("dfme/10fold:challenge@1", 21)
    digest = result["fingerprints"]["split"][:12]
    assert f"(ours, hash {digest})" in result["choices"]["split"]
    again = task_of("dfme/10fold:challenge", challenge, fold_file=tmp_path / "run/samples.parquet")
    assert f"(from --fold-file, hash {digest})" in again.split


def test_our_folds_and_their_mean(tmp_path):
    rows = write_full(tmp_path)
    said = {row[1]: row[6] if index % 3 else "disgust" for index, row in enumerate(rows)}
    write_csv(file := tmp_path / "said.csv", ("id", "prediction"), said.items())
    result = cli_json("score", "dfme/10fold", file, "--data", tmp_path, "--out", tmp_path / "run")
    stored = pl.read_parquet(tmp_path / "run/samples.parquet")
    folds = [fold for _, fold in stored.group_by("fold")]
    members = {frozenset(int(name[3:]) for name in fold["group"]) for fold in folds}
    assert members == {
        *(frozenset([n]) for n in range(5, 13)),
        frozenset([4, 1]),
        frozenset([3, 2]),
    }

    def figures(fold):
        gold, answers = fold["gold"].to_list(), [said[name] for name in fold["id"]]
        recall = recall_score(gold, answers, labels=sorted(set(gold)), average="macro")
        return {"mean_class_accuracy": recall, "uf1": f1_score(gold, answers, average="macro")}

    assert result["headline"] == "mean_class_accuracy"
    for key, pooled in figures(stored).items():
        mean = sum(figures(fold)[key] for fold in folds) / 10
        assert result["metrics"][key]["value"] == pytest.approx(mean)
        assert result["aggregations"]["pooled"][key] == pytest.approx(pooled)
        assert mean != pytest.approx(pooled)


@given(st.lists(st.integers(1, 30), min_size=10, max_size=30), st.randoms(use_true_random=True))
def test_folds_are_even_disjoint_and_blind_to_the_order_of_rows(sizes, random):
    records = [
        Record(f"{n}_{take}", Target(), {}, group=str(n))
        for n, size in enumerate(sizes)
        for take in range(size)
    ]
    assignment = balanced_assignment(records, 10)
    assert balanced_assignment(random.sample(records, len(records)), 10) == assignment
    folds = assigned_folds(records, assignment)
    tested = [len(fold.test) for fold in folds]
    assert (len(folds), sum(tested)) == (10, len(records))
    assert max(tested) - min(tested) <= max(sizes)
    for fold in folds:
        assert len(fold.train) + len(fold.test) == len(records)
        assert {r.group for r in fold.train}.isdisjoint(r.group for r in fold.test)


def test_a_fold_file(tmp_path):
    clips, file = write_full(tmp_path), tmp_path / "folds.csv"

    def folds_from(header, rows):
        write_csv(file, (header, "Fold"), rows)
        task = task_of("dfme/10fold", tmp_path, fold_file=file)
        return {fold.name: {record.group for record in fold.test} for fold in task.folds}

    rows = [(n, n % 10) for n in range(1, 14)]
    by_subject = folds_from("Subject", rows)
    assert by_subject["1"] == {"sub0001", "sub0011"}
    assert (
        folds_from("Filename", [(clip[1], int(clip[0][3:]) % 10) for clip in clips]) == by_subject
    )
    for bad, words in [
        (rows[1:], "no fold for 1 subject: sub0001"),
        ([*rows, ("sub0002", 5)], "row 15: sub0002 is in fold 5, and in row 3 in fold 2"),
        ([(n, n % 5) for n, _ in rows], "gives 5 folds"),
    ]:
        with pytest.raises(InputError, match=words):
            folds_from("Subject", bad)
