"""Each layout gives the right label, crop and landmarks, and our splits keep their promises."""

import random
from collections import Counter

import cd_fer_look_alikes as sets
import numpy as np
import pytest
from command_line import cli_json, codes, refusal
from look_alikes import NATIVE, write_lines

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import DataNotFoundError, InputError
from affectbench.core.options import DataOptions

READY = ("--model", f"{sets.__file__}:ReadsTheMiddle", "--detect", "none")


def task_of(pair, data, *, trains=False, **options):
    benchmark = find_benchmark(f"cd-fer/{pair}")
    return load_task(benchmark, data, DataOptions(**{"detect": "none"} | options), trains=trains)


def misread(records):
    assert records
    return [r.id for r in records if sets.looks(r.inputs["image"].load()) != r.target.label]


def ck_authors(root):
    for subject, sequence, label in sets.ck_sequences(4)[:-1]:
        part = "Val" if subject == "S003" else "Train"
        folder = {"surprise": "Surprised", "sadness": "Sad"}.get(label, label.capitalize())
        place = root / "CK+_Emotion" / part / f"CK+_{part}_crop" / folder
        sets.crop(place / f"{subject}_{sequence}_00000005.png", label)
    return root


def ck_csv(root):
    labels = enumerate([*NATIVE, "contempt"] * 3)
    rows = [f"{i % 8},{f'{sets.grey(label)} ' * 48 * 48},Training" for i, label in labels]
    return write_lines(root / "ckextended.csv", "emotion,pixels,Usage", *rows)


@pytest.mark.parametrize(
    ("target", "write", "scored", "adapted"),
    [
        ("ckplus", sets.ckplus, 16, 144),
        ("ckplus", sets.ck48, 12, 108),
        ("ckplus", ck_authors, 2, 6),
        ("ckplus", ck_csv, 2, 19),
        ("jaffe", sets.jaffe, 21, 21),
        ("jaffe", lambda root: sets.jaffe(root, "{subject}-{code}1.tif"), 21, 21),
        ("jaffe", lambda root: sets.jaffe(root, "train/{label}/{subject}.{code}1.9.jpg"), 21, 21),
        ("sfew", sets.sfew, 15, 8),
        ("sfew", lambda root: sets.sfew(root, "{part}/{part}_Aligned_Faces"), 15, 8),
        ("sfew", lambda root: sets.sfew(root, "{part}_Aligned_Faces"), 15, 8),
        ("sfew", sets.sfew_annotated, 15, 8),
        ("sfew", sets.sfew_table, 14, 8),
        ("expw", sets.expw, 20, 20),
        ("expw", lambda root: sets.expw(root) / "data" / "label" / "label.lst", 20, 20),
    ],
)
def test_a_target_layout_gives_each_face_its_label(tmp_path, target, write, scored, adapted):
    [fold] = task_of(f"raf-db-to-{target}", write(tmp_path)).folds
    assert (len(fold.test), len(fold.adapt)) == (scored, adapted)
    assert not misread([*fold.test, *fold.adapt])
    assert len({record.id for record in fold.test}) == scored


@pytest.mark.parametrize(("source", "sizes"), [("raf-db", (21, 7)), ("afe", (14, 7))])
def test_a_source_gives_padded_crops_and_its_own_landmarks(seven_sets, source, sizes):
    [fold] = task_of(f"{source}-to-jaffe", seven_sets, trains=True, detect=None).folds
    assert (len(fold.train), len(fold.validation)) == sizes
    assert not misread([*fold.train, *fold.validation])
    for record in fold.validation:
        assert record.inputs["image"].load().shape == (36, 48, 3)
        np.testing.assert_allclose(record.inputs["landmarks"].load(), sets.FRACTIONS)


def test_sfew_takes_the_authors_landmarks(tmp_path):
    [fold] = task_of("afe-to-sfew", sets.sfew_annotated(tmp_path), detect=None).folds
    np.testing.assert_allclose(fold.test[0].inputs["landmarks"].load(), sets.FRACTIONS)
    assert {record.group for record in fold.test} == {"Bridesmaids", "It_Is"}


def test_ckplus_takes_five_of_its_68_points_only_if_they_make_a_face(tmp_path):
    from affectbench.suites.cd_fer.ckplus import READER

    points = np.zeros((68, 2))
    points[36:42], points[42:48], points[[30, 48, 54]] = (
        (10, 9),
        (30, 9),
        [(20, 20), (12, 30), (28, 30)],
    )
    folder = sets.ckplus(tmp_path) / "Landmarks" / "S000" / "001"
    for frame, given in ((1, points), (5, 40 - points)):
        lines = (f"   {x:.7e}   {y:.7e}" for x, y in given)
        write_lines(folder / f"S000_001_{frame:08}_landmarks.txt", *lines)
    first, _, _, last = READER.read(tmp_path, DataOptions()).records[:4]
    expected = [[10, 9], [30, 9], [20, 20], [12, 30], [28, 30]]
    assert first.inputs["landmarks"].load().tolist() == expected
    assert "landmarks" not in last.inputs


def test_whole_frames_are_searched_for_a_face_and_crops_are_not(tmp_path):
    assert "whole pictures" in task_of("afe-to-sfew", sets.sfew(tmp_path), detect=None).packaging
    for part, label, name in sets.sfew_faces():
        sets.crop(tmp_path / part / sets.SFEW_FOLDERS[label] / name, label, (720, 576))
    assert "detected boxes" in task_of("afe-to-sfew", tmp_path, detect=None).packaging


def test_aligned_raf_db_serves_with_a_warning_and_without_the_photos_landmarks(
    tmp_path, seven_sets
):
    data = {"raf-db": sets.raf_db(tmp_path, original=False), "jaffe": seven_sets / "jaffe"}
    task = task_of("raf-db-to-jaffe", data, trains=True, detect=None)
    assert "unofficial-copy" in {notice.code for notice in task.notices}
    assert "aligned, whole pictures, detected landmarks" in task.packaging
    assert task.folds[0].train[0].inputs["image"].load().shape == (100, 100, 3)


def test_afe_says_which_codes_it_left_out(seven_sets):
    notices = task_of("afe-to-jaffe", seven_sets, trains=True).notices
    assert any("2 faces of AFE whose code (7)" in notice.message for notice in notices)


@pytest.mark.parametrize("target", ["ckplus", "expw"])
def test_our_split_keeps_groups_apart_and_says_that_it_is_ours(seven_sets, target):
    task = task_of(f"raf-db-to-{target}", seven_sets)
    [fold] = task.folds
    assert {r.group for r in fold.test}.isdisjoint(r.group for r in fold.adapt)
    assert "(ours, seed 0)" in task.split
    assert "count-differs" in {notice.code for notice in task.notices}


def test_ckplus_scores_the_same_subjects_in_any_packaging(seven_sets, tmp_path):
    tests = [task_of("afe-to-ckplus", data).test for data in (seven_sets, sets.ck48(tmp_path))]
    assert {r.group for r in tests[0]} == {r.group for r in tests[1]}
    assert Counter(r.target.label for r in tests[0])["neutral"] == 4


def test_the_expw_split_ignores_order_labels_and_metadata(tmp_path):
    def scored(**options):
        return sorted(record.id for record in task_of("afe-to-expw", tmp_path, **options).test)

    file = sets.expw(tmp_path) / "data" / "label" / "label.lst"
    before, lines = scored(), file.read_text().splitlines()
    random.Random(0).shuffle(lines)
    write_lines(file, *(f"{line[:-1]}{number % 3}" for number, line in enumerate(lines)))
    rows = ("{}#{},x".format(*line.split()) for line in lines)
    table = write_lines(tmp_path / "people.csv", "id,person", *rows)
    assert scored() == scored(metadata=table, columns={"group": "person"}) == before


@pytest.mark.parametrize("target", sets.TARGETS)
def test_no_reader_takes_another_data_set_for_its_own(seven_sets, tmp_path, target):
    for folder in seven_sets.iterdir():
        if folder.name != target:
            (tmp_path / folder.name).symlink_to(folder)
    with pytest.raises(DataNotFoundError):
        task_of(f"raf-db-to-{target}", tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("angry_actor_0.jpg 0 10 70 100 40 1.0 0", "row 61: this face is already in row 1"),
        ("angry_actor_0.jpg 2 10 70 100 40 1.0 7", "row 61: the code 7"),
        ("angry_actor_0.jpg 2 10 x 100 40 1.0 0", "row 61: 'left' holds 'x'"),
    ],
)
def test_a_bad_expw_row_is_named(tmp_path, line, message):
    file = sets.expw(tmp_path) / "data" / "label" / "label.lst"
    file.write_text(file.read_text() + line)
    assert message in refusal("run", "cd-fer/afe-to-expw", *READY, "--data", tmp_path)


def test_a_lost_photo_and_an_empty_box_count_as_wrong(tmp_path):
    first, _, other = task_of("afe-to-expw", sets.expw(tmp_path / "d")).test[:3]
    (tmp_path / "d" / "data" / "image" / "origin" / first.path).unlink()
    file = tmp_path / "d" / "data" / "label" / "label.lst"
    file.write_text(file.read_text().replace(f"{other.path} 0 10 70", f"{other.path} 0 10 170"))
    where = ("--data", tmp_path / "d", "--out", tmp_path / "run")
    result = cli_json("run", "cd-fer/afe-to-expw", *READY, *where)
    assert (result["correct"], result["samples"]) == (17, 20)
    assert (result["failures"]["unreadable"], result["failures"]["no_face"]) == (2, 1)
    assert "source-unchecked" in codes(result)


def test_damaged_copies_are_refused(tmp_path):
    (sets.ckplus(tmp_path / "ck") / "cohn-kanade-images/S001/001/S001_001_00000005.png").unlink()
    with pytest.raises(InputError, match="not the whole sequence"):
        task_of("afe-to-ckplus", tmp_path / "ck")
    sets.jaffe(sets.jaffe(tmp_path / "jaffe"), "{subject}.{code}1.{serial}.jpg")
    with pytest.raises(InputError, match="one picture twice"):
        task_of("afe-to-jaffe", tmp_path / "jaffe")
    write_lines(next(sets.sfew_annotated(tmp_path / "sfew").glob("Val/*/Bboxs/*/*")), "1 2 3")
    with pytest.raises(InputError, match=r"\.txt is not left, top, right, bottom"):
        task_of("afe-to-sfew", tmp_path / "sfew")
