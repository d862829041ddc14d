"""The layouts that people really have give the right number, or a refusal that names the flag."""

import json

import look_alikes
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from command_line import cli_json, refusal
from look_alikes import write_lines
from own_data import CLASSES, picture, refused, save, score, table
from skimage.data import astronaut

from affectbench.core.records import Record, Target
from affectbench.datasets.reader import Reader
from affectbench.media.images import ImageArray, encode_png
from affectbench.preprocess.faces import are_whole_photos

GOLD = ["anger", "sadness"] * 2
PATHS = [f"{row}.png" for row in range(4)]
CODES = ("--classes", "anger,sadness")


def pictures(folder, right, names=PATHS):
    """The model gets the first `right` of them right."""
    for row, name in enumerate(names):
        save(folder / name, picture(GOLD[row] if row < right else GOLD[row - 1], row))
    return folder


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("header", "train", "test"),
    [("Usage", "Training", "PrivateTest"), ("partition", "trn", "tst"), ("is_train", True, False)],
)
def test_a_split_is_found_under_any_header(data, header, train, test):
    split = {header: [train, train, test, test]}
    file = table(pictures(data, 3) / "m.csv", image_path=PATHS, mood=GOLD, **split)
    assert score(file) == (1, 2)
    assert score(file, "--column", "split=none") == score(file, "--split", "all") == (3, 4)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": GOLD, "true_emotion": GOLD[::-1]}, "--column gold=HEADER"),
        ({"gold": GOLD, "partition": [0, 0, 2, 2]}, "--column split=none"),
        ({"gold": GOLD, "a": ["train", "test"] * 2, "b": ["test", "train"] * 2}, "split=HEADER"),
        ({"gold": GOLD, "part": ["train", "a", "b", "c"]}, "--column split=none"),
        ({"gold": GOLD, "part": [None, None, "test", "test"]}, "'part' is empty"),
        ({"gold": GOLD, "bbox": ["1 1 9 9"] * 4}, "--column box=bbox"),
        ({"gold": GOLD, **dict.fromkeys("xywh", (90,) * 4)}, "--column box=none"),
    ],
)
def test_a_column_that_could_change_the_number_is_never_passed_over(data, columns, message):
    assert message in refused(table(pictures(data, 3) / "m.csv", path=PATHS, **columns))


def test_a_word_among_codes_is_no_new_class(data):
    file = table(pictures(data, 3) / "m.csv", path=PATHS, label=["0", "1", "about 0", "1"])
    assert "row 4: the gold label 'about 0' is no code" in refused(file, *CODES)


def test_codes_beside_their_names_are_no_tie(data):
    file = table(pictures(data, 3) / "m.csv", path=PATHS, label=[4, 2] * 2, emotion=GOLD)
    assert score(file) == (3, 4)


@pytest.mark.parametrize("name", ["{}/metadata.csv", "{}_labels.csv"])
def test_a_manifest_per_split(data, name):
    for split, right in (("train", 4), ("validation", 2)):
        pictures(data / split, right)
        table(data / name.format(split), file_name=PATHS, label=GOLD)
    assert score(data) == (2, 4)


def test_of_two_data_sets_in_one_folder_neither_is_taken(data):
    for name in ("first", "second"):
        table(pictures(data / name, 4) / "labels.csv", path=PATHS, gold=GOLD)
    assert "--data" in refused(data)


@pytest.mark.parametrize("names", ["['anger', 'sadness']", "{0: anger, 1: sadness}"])
@pytest.mark.parametrize("layout", ["{split}/{part}", "{part}/{split}"])
def test_a_yolo_export(data, layout, names):
    for split, right in (("train", 4), ("test", 2)):
        for row in range(4):
            photo = np.full((32, 64), 100, np.uint8)
            photo[8:24, 32:48] = picture(GOLD[row] if row < right else GOLD[row - 1], row)
            save(data / layout.format(split=split, part="images") / f"{row}.png", photo)
            labels = data / layout.format(split=split, part="labels")
            write_lines(labels / f"{row}.txt", f"{row % 2} 0.625 0.5 0.25 0.5")
    assert "--classes" in refused(data)
    write_lines(data / "data.yaml", "nc: 2", f"names: {names}")
    assert score(data) == (2, 4)


@pytest.mark.parametrize(
    "box",
    [
        {"width": 64, "height": 32, "xmin": 32, "ymin": 8, "xmax": 48, "ymax": 24},
        {"face_x": 32, "face_y": 8, "face_width": 16, "face_height": 16},
        {"x0": 32, "y0": 8, "x1": 48, "y1": 24},
        {"bbox_left": 32, "bbox_top": 8, "bbox_w": 16, "bbox_h": 16},
    ],
)
def test_usual_box_headers(data, box):
    for row, path in enumerate(PATHS):
        photo = np.full((32, 64), 100, np.uint8)
        photo[8:24, 32:48] = picture(GOLD[row], row)
        save(data / path, photo)
    assert score(table(data / "m.csv", path=PATHS, label=GOLD, **box)) == (4, 4)


@pytest.mark.parametrize("line", ["{0} {1}", "{0},{1}", "{0}\t{1}", "{0}   {1} ", "{1};{0}"])
def test_a_list_without_a_header(data, line):
    names = [f"img/my face {path}" for path in PATHS]
    lines = (line.format(name, row % 2) for row, name in enumerate(names))
    file = write_lines(pictures(data, 3, names) / "list.txt", *lines)
    assert score(file, *CODES) == score(data, *CODES) == (3, 4)
    assert "--classes" in refused(file)


def test_a_list_with_two_columns_of_numbers_needs_the_flag(data):
    lines = (f"{path} {row // 2} {row % 2}" for row, path in enumerate(PATHS))
    file = write_lines(pictures(data, 3) / "list.txt", *lines)
    assert "--column gold=HEADER" in refused(file, *CODES)
    assert score(file, *CODES, "--column", "gold=column 3") == (3, 4)


@pytest.mark.parametrize("path", [None, "face.png"])
def test_pictures_inside_parquet_files(data, path):
    data.mkdir()
    images = [{"bytes": encode_png(picture(name, 0)), "path": path} for name in GOLD]
    frame = pl.DataFrame({"image": images, "label": [0, 1, 0, 0]})
    frame.write_parquet(data / "test-00000-of-00002.parquet")
    assert score(data / "test-00000-of-00002.parquet", *CODES) == (3, 4)
    named = json.dumps({"info": {"features": {"label": {"names": ["angry", "sad"]}}}})
    for name in ("test-00000-of-00002", "test-00001-of-00002", "train-00000-of-00001"):
        frame.write_parquet(data / f"{name}.parquet", metadata={"huggingface": named})
    assert score(data) == (6, 8)


@pytest.mark.parametrize(
    "layout", ["{gold}/{split}", "{split}/images/{gold}", "{split}/S0{row}/{gold}"]
)
def test_levels_of_folders_in_any_order(data, layout):
    for split, right in (("train", 4), ("test", 3)):
        folders = [layout.format(split=split, gold=name, row=row) for row, name in enumerate(GOLD)]
        pictures(data, right, [f"{folder}/{row}.png" for row, folder in enumerate(folders)])
    assert score(data) == (3, 4)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"{who}/{name}/1.png" for who in ("ann", "bob") for name in CLASSES[:2]], "--subjects"),
        ([f"{who}/{name}.png" for who in ("ann", "bob") for name in CLASSES[:2]], "--classes"),
        ([f"{s}/{name}/1.png" for s in ("val", "final") for name in CLASSES[:2]], "no split's"),
    ],
)
def test_folders_that_may_be_something_else_are_refused(data, names, message):
    assert message in refused(pictures(data, 4, names))


def test_a_table_that_differs_from_the_folders_beside_it_must_be_named(data):
    names = [f"{name}/{row}.png" for row, name in enumerate(GOLD)]
    file = table(
        pictures(data, 4, names) / "results.csv", path=names, emotion=["anger"] * 3 + ["sad"]
    )
    assert "name it with --data" in refused(data)
    assert score(file) == (3, 4)


@pytest.mark.parametrize(
    "flag", [CODES, ("--column", "group=actor"), ("--image-root", "."), ("--sheet", "labels")]
)
def test_a_flag_without_effect_is_refused(data, flag):
    pictures(data, 4, [f"{name}/{row}.png" for row, name in enumerate(GOLD)])
    assert "has no effect" in refused(data, *flag)


def test_a_sheet_that_no_workbook_has_is_refused(data):
    file = pictures(data, 3) / "m.xlsx"
    pl.DataFrame({"path": PATHS, "gold": GOLD}).write_excel(file, "Anna's, new")
    assert score(file, "--sheet", "anna's, NEW") == (3, 4)
    assert "has a sheet 'old'" in refused(file, "--sheet", "old")
    answers = table(data / "answers.csv", id=PATHS, prediction=GOLD)
    words = "score", "custom/emotion", answers, "--data", file, "--sheet"
    assert cli_json(*words, "Anna's, new")["correct"] == 4
    assert "has a sheet 'old'" in refusal(*words, "old")


def test_codes_and_columns_are_checked_without_reading_the_data_again(data, monkeypatch):
    file, whole, read = (
        table(pictures(data, 3) / "m.csv", path=PATHS, y=[0, 1] * 2),
        [],
        Reader.read,
    )
    monkeypatch.setattr(Reader, "read", lambda *given: whole.append(read(*given)) or whole[-1])
    assert score(file, *CODES, "--column", "gold=y") == (3, 4)
    assert len(whole) == 1


def test_the_only_sheet_of_samples_is_read_and_a_second_needs_the_flag(data):
    sheets = {"labels": {"path": PATHS, "gold": GOLD}, "people": {"subject": [1], "time": [9]}}

    def workbook():
        with xlsxwriter.Workbook(pictures(data, 3) / "m.xlsx") as book:
            for name, columns in sheets.items():
                pl.DataFrame(columns).write_excel(book, name)
        return data / "m.xlsx"

    assert score(workbook()) == (3, 4)
    sheets["more"] = {"file": PATHS[:2], "mood": GOLD[:2]}
    assert "'labels', 'more' could be the table. Name one with --sheet" in refused(workbook())
    assert score(workbook(), "--sheet", "more") == (2, 2)


def test_notes_logs_and_predictions_beside_class_folders_do_no_harm(data):
    names = [f"test/{name}/{row}.png" for row, name in enumerate(GOLD)]
    write_lines(pictures(data, 3, names) / "README.txt", "Faces of May", "See sheet.png for all.")
    write_lines(data / "train_log.csv", "epoch,loss")
    write_lines(data / "test.txt", *(f"{name} {row % 2}" for row, name in enumerate(names)))
    table(data / "answers.csv", path=names, label=GOLD, mood=GOLD[::-1], prediction=GOLD)
    assert score(data) == (3, 4)
    (data / "test.txt").unlink()
    assert score((data / "README.txt").rename(data / "test/README.txt").parent) == (3, 4)


def test_paths_can_start_elsewhere(data):
    file = table(pictures(data, 3) / "lists/m.csv", path=PATHS, gold=GOLD)
    assert "--image-root" in refused(file)
    assert score(file, "--image-root", data) == (3, 4)


@pytest.mark.parametrize("benchmark", ["custom/emotion", "custom/cross-domain"])
def test_whole_photos_need_a_word_on_detection_and_crops_do_not(data, benchmark):
    def words(name, pixels, *flags):
        save(data / name / "happy/1.png", pixels)
        model, out = f"{look_alikes.__file__}:GreyReader", data / f"run-{name}"
        return "run", benchmark, "--model", model, "--data", data / name, "--out", out, *flags

    assert "--detect yunet" in refusal(*words("photo", astronaut()))
    assert cli_json(*words("meant", astronaut(), "--detect", "none"))["samples"] == 1
    face = np.repeat(np.repeat(astronaut()[55:175, 165:285], 2, 0), 2, 1)
    assert not are_whole_photos([Record("a", Target(), {"image": ImageArray(face)})])


@pytest.mark.parametrize("headers", ["min_x min_y max_x max_y", "startX startY endX endY"])
def test_further_headers_of_a_box_are_read(data, headers):
    for row, name in enumerate(PATHS):
        save(data / name, np.hstack([picture(GOLD[row - 1], row), picture(GOLD[row], row)]))
    box = {key: [edge] * 4 for key, edge in zip(headers.split(), (16, 0, 32, 16), strict=True)}
    assert score(table(data / "m.csv", path=PATHS, gold=GOLD, **box)) == (4, 4)


@pytest.mark.parametrize("cell", ["(10, 70, 50, 30)", "{'x': 30, 'y': 60, 'w': 40, 'h': 40}"])
def test_four_numbers_in_a_cell_may_be_a_box_under_any_header(data, cell):
    file = table(pictures(data, 3) / "m.csv", path=PATHS, gold=GOLD, where=[cell] * 4)
    assert "--column box=where" in refused(file)
    assert score(file, "--column", "box=none") == (3, 4)


def test_a_group_beside_people_is_a_tie(data):
    columns = {"group": ["noon", "night"] * 2, "child_id": [1, 1, 2, 2]}
    assert "--column group=" in refused(
        table(pictures(data, 3) / "m.csv", path=PATHS, gold=GOLD, **columns)
    )


def test_the_fold_minus_one_is_never_tested(data):
    file = table(pictures(data, 3) / "m.csv", path=PATHS, gold=GOLD, fold=[-1, -1, 0, 1])
    assert score(file) == (1, 2)


def test_is_valid_marks_the_scored_rows(data):
    columns = {"gold": GOLD, "is_valid": [False, False, True, True]}
    assert score(table(pictures(data, 3) / "m.csv", path=PATHS, **columns)) == (1, 2)


@pytest.mark.parametrize("ending", ["_set", " images", "Data"])
def test_a_splits_folder_may_say_what_it_holds(data, ending):
    splits = ["train", "train", "test", "test"]
    pictures(data, 3, [f"{s}{ending}/{g}/{p}" for s, g, p in zip(splits, GOLD, PATHS, strict=True)])
    assert score(data) == (1, 2)


def test_a_table_of_people_is_not_joined_by_its_row_numbers(data):
    file = table(pictures(data, 3) / "m.csv", path=PATHS, gold=GOLD, subject=list("aabb"))
    people = table(data / "people.csv", id=[0, 1], subject=["a", "b"], hair=["red", "grey"])
    assert "--column key=subject" in refused(file, "--metadata", people)


def test_a_cameras_frame_is_no_face_crop_however_small_its_face():
    frame = Record("a", Target(), {"image": ImageArray(np.zeros((240, 426, 3), np.uint8))})
    assert are_whole_photos([frame])
