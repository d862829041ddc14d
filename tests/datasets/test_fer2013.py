import shutil

import look_alikes
import pytest
from command_line import refusal
from look_alikes import FACES, FOLDERS, GreyReader, write_lines

import affectbench
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task

SEVEN_CLASS_LAYOUTS = {
    "fer2013.csv": look_alikes.fer2013_csv,
    "icml_face_data.csv": look_alikes.icml_csv,
    "kaggle": look_alikes.kaggle_folders,
    "parquet": look_alikes.hugging_face_parquet,
    "alphabetical parquet": lambda at: look_alikes.hugging_face_parquet(at, sorted(FOLDERS)),
    "parquet without names": lambda at: look_alikes.hugging_face_parquet(at, None),
}
LAYOUTS = SEVEN_CLASS_LAYOUTS | {"gimefive": look_alikes.gimefive_folders}


def task(data, benchmark="facial-r1/fer2013"):
    return load_task(find_benchmark(benchmark), data, affectbench.DataOptions(), trains=True)


def refused(data, benchmark="facial-r1/fer2013"):
    return refusal("audit", benchmark, "--data", data)


@pytest.mark.parametrize("layout", SEVEN_CLASS_LAYOUTS)
def test_every_packaging_gives_the_same_names_and_scores(tmp_path, layout):
    data = SEVEN_CLASS_LAYOUTS[layout](tmp_path / "data")
    result = affectbench.run("facial-r1/fer2013", GreyReader(), data, tmp_path / "run")
    assert (result.correct, result.samples) == (7, 8)
    assert result.per_class["sadness"].recall == result.per_class["surprise"].precision == 0.5
    [fold] = task(data).folds
    assert (len(fold.train), len(fold.validation)) == (14, 7)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_six_classes_over_both_test_parts_from_inside_a_wrapper_folder(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "data" / "archive")
    result = affectbench.run("gimefive/fer2013", GreyReader(), tmp_path / "data", tmp_path / "run")
    assert (result.correct, result.samples) == (12, 13)


def test_a_difference_from_the_official_counts_is_reported(tmp_path):
    notices = task(look_alikes.fer2013_csv(tmp_path)).notices
    assert [notice.code for notice in notices] == ["count-differs"] * 3
    assert "8 samples and the official one 3,589" in notices[0].message
    assert "sadness 2 instead of 594" in notices[0].message


def test_the_real_folders_have_the_official_counts(fer2013):
    found = task(fer2013)
    assert (found.samples, found.notices) == (3589, ())


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["pixels", "1 2"], "no labels to score against"),
        (["emotion,pixels", "0,1 2"], "no test split"),
        (["emotion,pixels,Usage", "0,1,Training", "7,1,PrivateTest"], "row 3: the code 7"),
        (["emotion,pixels,Usage", "0,1,Test"], "row 2: 'Test' is no usage"),
    ],
)
def test_other_tables_are_refused(tmp_path, lines, message):
    assert message in refused(write_lines(tmp_path / "test.csv", *lines))


def test_a_cut_row_of_pixels_is_named_and_counted_wrong(tmp_path):
    data = look_alikes.icml_csv(tmp_path)
    lines = data.read_text().splitlines()
    lines[22] = lines[22][:500]
    result = affectbench.run(
        "facial-r1/fer2013", GreyReader(), write_lines(data, *lines), tmp_path / "run"
    )
    assert (result.correct, result.samples, result.failures["unreadable"]) == (6, 8, 1)
    assert "row 23" in result.failed_samples[0].detail


def test_the_test_folder_alone_keeps_its_ids(tmp_path, monkeypatch):
    whole = task(look_alikes.kaggle_folders(tmp_path))
    monkeypatch.chdir(tmp_path / "test")
    assert [record.id for record in task(".").test] == [record.id for record in whole.test]


def test_folders_named_after_the_usage_give_the_split(tmp_path):
    for face in FACES:
        look_alikes.write_image(tmp_path / face.usage / face.label / f"{face.number}.jpg")
    assert (task(tmp_path).samples, task(tmp_path, "gimefive/fer2013").samples) == (8, 13)


def test_a_copy_that_was_split_anew_is_refused(tmp_path):
    look_alikes.kaggle_folders(tmp_path)
    shutil.move(tmp_path / "train/angry/Training_9000.jpg", tmp_path / "test/angry")
    assert "split anew" in refused(tmp_path)
    (tmp_path / "test").rename(tmp_path / "validation")
    assert "split differently" in refused(tmp_path)


def test_unknown_class_names_in_parquet_metadata_are_not_replaced_by_the_native_order(tmp_path):
    data = look_alikes.hugging_face_parquet(tmp_path, sorted(FOLDERS))
    for file in data.glob("data/*"):
        file.write_bytes(file.read_bytes().replace(b"neutral", b"nothing"))
    assert "'4' is not a class" in refused(data)


@pytest.mark.parametrize("header", [[], ["file name,label"]])
def test_gimefive_label_files_keep_their_first_image(tmp_path, header):
    labels = look_alikes.gimefive_folders(tmp_path) / "test_FER_labels.csv"
    write_lines(labels, *header, *labels.read_text().splitlines())
    test = task(tmp_path, "gimefive/fer2013").test
    assert (len(test), test[0].id) == (13, "test/PublicTest_8986_anger.jpg")


def test_gimefive_codes_that_contradict_the_file_name_are_refused(tmp_path):
    labels = look_alikes.gimefive_folders(tmp_path) / "test_FER_labels.csv"
    labels.write_text(labels.read_text().replace("anger.jpg,3", "anger.jpg,0"))
    assert "row 1: the code means happiness" in refused(tmp_path, "gimefive/fer2013")


def test_where_the_data_is_sought(tmp_path, monkeypatch):
    look_alikes.kaggle_folders(tmp_path / "all" / "FER2013")
    csv = look_alikes.fer2013_csv(tmp_path / "other")
    assert "AFFECTBENCH_DATA" in refusal("audit", "facial-r1/fer2013")
    assert "Did you mean 'fer2013'" in refused(f"fer213={csv}")
    assert "does not exist" in refused(tmp_path / "absent")
    monkeypatch.setenv("AFFECTBENCH_DATA", str(tmp_path / "all"))
    assert task(None).packaging == task(tmp_path / "all").packaging == "Kaggle class folders"
    assert task(csv).packaging == "official CSV"
    assert task({"*": tmp_path / "all", "fer2013": csv}).packaging == "official CSV"
