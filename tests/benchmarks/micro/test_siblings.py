"""CASME II, SAMM, SMIC, their composite, and the user's own sheet."""

import csv
import json
from collections import Counter
from itertools import chain, product

import pytest
from command_line import cli_json, codes
from micro_look_alikes import (
    CASME2_HEADERS,
    casme2_row,
    frame_numbers,
    mark_of,
    number_of,
    records_of,
    samm_row,
    task_of,
    write_frames,
    write_samm_sheet,
    write_sheet,
)

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.errors import InputError, SampleError
from affectbench.tables.writing import write_csv

THREE = ("negative", "positive", "surprise")
CASME2_SHEET = "CASME2-coding-20140508.xlsx"


def test_casme2(tmp_path):
    rows = [
        casme2_row(1, "EP02_01f", "happiness"),
        casme2_row(2, "EP02_01f", "repression"),
        casme2_row(3, "EP02_01f", "others"),
        casme2_row(4, "EP12_01f", "disgust", (8, "/", 12)),
        casme2_row(4, "EP13_01", "fear"),
    ]
    write_sheet(tmp_path / CASME2_SHEET, CASME2_HEADERS, rows)
    classes = [("01", "EP02_01f", 1)]
    write_sheet(tmp_path / "ObjectiveClasses.xlsx", ("Subject", "Filename", "Class"), classes)
    for subject, name in ((1, "EP02_01f"), (2, "EP02_01f"), (4, "EP12_01f")):
        write_frames(tmp_path / f"RAW/sub0{subject}" / name, range(1, 14), "img{}.jpg", subject)
    records = records_of("micro/casme2", tmp_path)
    assert [r.group for r in records.values()] == ["sub01", "sub02", "sub03", "sub04"]
    assert [mark_of(records[f"sub0{n}/EP02_01f"]) for n in (1, 2)] == [1, 2]
    assert sorted(set(frame_numbers(records["sub01/EP02_01f"]))) == [8, 9, 10, 11]
    assert number_of(records["sub04/EP12_01f"].inputs["image"].load()) == 10
    with pytest.raises(SampleError, match="sub03/EP02_01f"):
        mark_of(records["sub03/EP02_01f"])
    notes = " ".join(notice.message for notice in task_of("micro/casme2", tmp_path).notices)
    assert "sub04/EP12_01f (row 5, '/')" in notes
    assert "leaves out 1 clip: sub04/EP13_01" in notes

    write_frames(tmp_path / "Cropped/sub01/EP02_01f", range(8, 12), "reg_img{}.jpg", 9)
    assert mark_of(records_of("micro/casme2", tmp_path)["sub01/EP02_01f"]) == 9
    write_frames(tmp_path / "RAW_selected/sub01/EP02_01f", range(8, 12), "img{}.jpg")
    with pytest.raises(InputError, match="both hold the clip EP02_01f"):
        mark_of(records_of("micro/casme2", tmp_path, detect="mediapipe")["sub01/EP02_01f"])


@pytest.mark.parametrize("preamble", [13, 0])
def test_samm(tmp_path, preamble):
    rows = [samm_row(6, "006_1_2", "Anger"), samm_row(28, "028_4_1", "Other", (5, 90, 9))]
    write_samm_sheet(tmp_path, [(6, *rows[0][1:]), rows[1]], preamble)
    write_frames(tmp_path / "006/006_1_2", range(9998, 10002), "006_{:04}.jpg")
    write_frames(tmp_path / "028/028_4_1", range(5, 10), "028_{:05}.jpg")
    anger, other = records_of("micro/samm", tmp_path).values()
    assert (anger.id, anger.group, other.target.label) == ("006_1_2", "006", "other")
    assert list(dict.fromkeys(frame_numbers(anger))) == [9998, 9999, 10000, 10001]
    assert [one.kind for one in other.inputs["clip"].fallbacks()] == ["apex_outside"]
    said = [("006/006_1_2", "angry"), ("028_4_1", "Others")]
    write_csv(file := tmp_path / "said.csv", ("id", "prediction"), said)
    result = cli_json("score", "micro/samm", file, "--data", tmp_path)
    assert result["correct"] == 2
    assert any(f"028_4_1 (row {preamble + 3}, '90')" in n["message"] for n in result["notes"])


def test_smic(tmp_path):
    for camera, mark in (("HS", 1), ("NIR", 2), ("VIS", 3)):
        for clip in (
            "s3/micro/negative/s3_ne_03",
            "s11/micro/surprise/s11_sur_01",
            "s3/non_micro/n1",
        ):
            write_frames(tmp_path / "SMIC" / camera / clip, range(98, 103), "reg_image{}.bmp", mark)
    records = records_of("micro/smic", tmp_path, detect=None)
    assert {name: (r.group, r.target.label, mark_of(r)) for name, r in records.items()} == {
        "s03_ne_03": ("s03", "negative", 1),
        "s11_sur_01": ("s11", "surprise", 1),
    }
    assert number_of(records["s03_ne_03"].inputs["image"].load()) == 100


def test_smic_e(tmp_path):
    headers = ("Subject", "Filename", "OnsetF", "OffsetF", "Onset2F", "Offset2F", "Emotion")
    rows = [(3, "s3_ne_03", 2, 6, 8, 9, "negative"), (4, "s4_po_01", 1, 2, None, None, "positive")]
    write_sheet(tmp_path / "SMIC-HS-E_annotation.xlsx", headers, rows)
    write_frames(tmp_path / "s03/s03_ne_03", range(10), "image{:06}.jpg")
    assert set(frame_numbers(records_of("micro/smic", tmp_path)["s03_ne_03"])) == {2, 3, 4, 5, 6}


@pytest.fixture(scope="module")
def composite(tmp_path_factory):
    """The three sets with their real class counts, and the ids of each one's three classes."""
    root = tmp_path_factory.mktemp("megc")
    counts = {"disgust": 61, "repression": 27, "happiness": 32, "surprise": 25}
    labels = Counter(counts, others=99, sadness=7, fear=2).elements()
    casme2 = [casme2_row(n % 24 + 1, f"EP{n:03}", label) for n, label in enumerate(labels)]
    omitted = [casme2_row(4, "EP12_01f", "disgust"), casme2_row(5, "EP09_05f", "disgust")]
    write_sheet(root / "casme2" / CASME2_SHEET, CASME2_HEADERS, casme2 + omitted)
    counts = {"Anger": 57, "Contempt": 12, "Disgust": 9, "Fear": 8, "Sadness": 6, "Happiness": 26}
    labels = Counter(counts, Surprise=15, Other=26).elements()
    samm = [samm_row(n % 28 + 1, f"{n % 28 + 1:03}_1_{n}", label) for n, label in enumerate(labels)]
    write_samm_sheet(root / "samm", samm)
    smic = []
    for n, label in enumerate(Counter(negative=70, positive=51, surprise=43).elements()):
        smic.append(f"s{n % 16 + 1}_{label[:2]}_{n}")
        write_frames(
            root / f"smic/HS/s{n % 16 + 1}/micro" / label / smic[-1], [1], "reg_image{}.bmp"
        )
    ids = {"casme2": [f"sub{r[0]}/{r[1]}" for r in casme2[:145]], "smic": smic}
    return root, ids | {"samm": [row[1] for row in samm[:133]]}


@pytest.mark.parametrize(
    ("name", "clips", "folds"),
    [("casme2", 246, 24), ("samm", 136, 28), ("smic", 164, 16), ("megc2019", 442, 68)],
)
def test_the_protocols_take_their_official_clips(composite, name, clips, folds):
    task = task_of(f"micro/{name}", composite[0])
    assert (task.samples, len(task.folds)) == (clips, folds)
    assert "count-differs" not in {notice.code for notice in task.notices}
    assert all(len({record.group for record in fold.test}) == 1 for fold in task.folds)


def published_rows(real_data, name):
    with (real_data / "published" / name).open() as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("log", ["ststnet", "ststnet_pytorch"])
def test_real_logs_give_their_figures(composite, real_data, tmp_path, log, with_data):
    root, ids = composite
    rows = published_rows(real_data, "megc2019-confusions.csv")
    logged, said = {row["subset"]: row for row in rows if row["log"] == log}, []
    for source, names in ids.items():
        counts = chain(*json.loads(logged[source]["confusion_rows_gold"]))
        pairs = Counter(dict(zip(product(THREE, THREE), counts, strict=True))).elements()
        said += [(name, source, *pair) for name, pair in zip(names, pairs, strict=True)]
    write_csv(file := tmp_path / "said.csv", ("id", "source", "gold", "prediction"), said)
    data = ("--data", root) if with_data else ()
    result = cli_json("score", "micro/megc2019", file, *data, "--by", "source")
    parts = {"full": result} | {part["name"]: part for part in result["slices"]["source"]}
    assert parts.keys() == logged.keys()
    for name, part in parts.items():
        found = [part["metrics"][key]["value"] for key in ("uf1", "uar", "accuracy")]
        expected = [float(logged[name][key]) for key in ("uf1", "uar", "acc")]
        assert found == pytest.approx(expected, abs=1e-6)
    assert not {"count-differs", "gold-differs"} & codes(result)
    standing = {(f["method"], f["metric"]): f["comparable"] for f in result["published"]}
    assert (standing["STSTNet", "uf1"], standing["STSTNet", "uar"]) == (with_data, False)


@pytest.mark.parametrize(
    ("benchmark", "words"),
    [("dfme/test-a", "test A"), ("dfme/test-b", "test B"), ("micro/megc2019", "MEGC2019 full")],
)
def test_published_figures_are_those_of_the_tables(real_data, benchmark, words):
    rows = [
        r for r in published_rows(real_data, "dfme.csv") if words in r["dataset"] + r["protocol"]
    ]
    figures = [f for f in find_benchmark(benchmark).published if "PyTorch" not in f.method]
    assert {(f.method.lower(), f.metric, f.value) for f in figures} == {
        (row["method"].lower(), metric, float(row[column]))
        for row in rows
        for metric, column in (("uf1", "uf1"), ("uar", "uar"), ("accuracy", "acc"))
        if row[column]
    }


def test_an_own_sheet_with_several_events_in_a_recording(tmp_path):
    headers = ("Person", "Filename", "Begin", "Apex", "Offset", "emotion", "fold")
    rows = [("spNO.1", "a", 1, 2, 3, "Others", 1), ("spNO.1", "a", 5, 6, 7, "happy", 1)]
    write_csv(tmp_path / "part_A.csv", headers, [*rows, ("spNO.2", "a", 1, 2, 3, "others", 2)])
    for subject in (1, 2):
        write_frames(tmp_path / f"spNO.{subject}/a/color", range(9), "{}.jpg", subject)
        write_frames(tmp_path / f"spNO.{subject}/a/depth", range(9), "{}.png", 9)
    records = records_of("custom/micro", tmp_path)
    assert {
        n: (r.target.label, r.fold, mark_of(r), frame_numbers(r)[0]) for n, r in records.items()
    } == {
        "spNO.1/a@1": ("others", "1", 1, 1),
        "spNO.1/a@5": ("happiness", "1", 1, 5),
        "spNO.2/a@1": ("others", "2", 2, 1),
    }


def test_an_own_sheet_with_paths_and_a_split(tmp_path):
    rows = [("x", "day1\\a", "fear", "Training"), ("y", "./day2/a", "fear", "test")]
    write_csv(tmp_path / "clips.csv", ("subject", "path", "label", "split"), rows)
    for day in (1, 2):
        write_frames(tmp_path / f"day{day}/a", range(3), mark=day)
    task = task_of("custom/micro", tmp_path / "clips.csv", detect="none")
    assert [mark_of(r) for r in (*task.folds[0].train, *task.test)] == [1, 2]
    assert "clips-taken-whole" in {notice.code for notice in task.notices}


def test_one_folder_for_two_subjects_is_refused(tmp_path):
    write_csv(
        tmp_path / "clips.csv", ("subject", "clip", "label"), [(n, "a", "fear") for n in (1, 2)]
    )
    write_frames(tmp_path / "person1/a", range(3))
    with pytest.raises(InputError, match="lead to the same frames"):
        task_of("custom/micro", tmp_path)
