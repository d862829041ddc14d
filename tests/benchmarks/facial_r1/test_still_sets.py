"""RAF-AU, AffectNet and FABA-Instruct in their own layouts."""

import hashlib
from functools import partial

import facial_r1_look_alikes as look_alikes
import pytest
from command_line import cli_json, codes, refusal
from facial_r1_look_alikes import EMOTIONS_MODEL, TEXT_MODEL, UNITS_MODEL, write

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.options import DataOptions


def run(tmp_path, name, model, data):
    words = ("--model", model, "--data", data, "--out", tmp_path / "run")
    return cli_json("run", f"facial-r1/{name}", *words)


def task_of(name, data):
    return load_task(find_benchmark(f"facial-r1/{name}"), data, DataOptions(), trains=True)


def test_raf_au_is_tested_on_our_split(tmp_path):
    result = run(tmp_path, "raf-au", UNITS_MODEL, look_alikes.raf_au(tmp_path / "d"))
    assert result["metrics"]["au_f1"]["value"] == 1
    assert result["choices"]["split"].startswith("ours")
    assert "Left out 15 images whose action units are 'null'" in str(result["notes"])
    assert "120 rows, and the official file 4,601" in str(result["warnings"])


def test_raf_au_keeps_the_digits_of_odd_codes(tmp_path):
    [dataset] = task_of("raf-au", look_alikes.raf_au(tmp_path, range(1, 25))).datasets
    units = [record.target.action_units.present for record in dataset.records[:7]]
    assert units == [{1}, {4, 19}, {1, 4}, {12}, {1, 12, 23}, {4, 12, 18}, {1, 4, 12}]
    write(tmp_path / "RAFAU_label.txt", ["0001.jpg 1+4", "0002.jpg smile"])
    words = ("--model", UNITS_MODEL, "--data", tmp_path)
    assert "RAFAU_label.txt, row 2" in refusal("run", "facial-r1/raf-au", *words)


@pytest.mark.parametrize("numbers", [range(1, 4602), range(900, 0, -3)])
def test_our_split_depends_on_nothing_but_the_name(tmp_path, numbers):
    def is_tested(number):
        return int(hashlib.sha256(f"0:{number:04}".encode()).hexdigest()[:8], 16) % 5 == 0

    write(tmp_path / "RAFAU_label.txt", [f"{number:04}.jpg 12" for number in numbers])
    [fold] = task_of("raf-au", tmp_path).folds
    assert {r.id for r in fold.test} == {f"{k:04}.jpg" for k in numbers if is_tested(k)}
    assert len(fold.test) + len(fold.train) == len(numbers)


@pytest.mark.parametrize("classes", [7, 8])
@pytest.mark.parametrize(
    ("write_data", "packaging"),
    [
        (look_alikes.affectnet_csv, "official CSV, given boxes"),
        (partial(look_alikes.affectnet_csv, header=False), "official CSV, given boxes"),
        (look_alikes.affectnet_npy, "official NPY"),
        (look_alikes.affectnet_folders, "Kaggle class folders, unofficial"),
        (look_alikes.affectnet_yolo, "Kaggle YOLO, unofficial"),
    ],
)
def test_every_affectnet_layout_gives_the_same_labels(tmp_path, write_data, packaging, classes):
    result = run(tmp_path, f"affectnet:{classes}", EMOTIONS_MODEL, write_data(tmp_path / "d"))
    assert (result["samples"], result["correct"]) == (classes, classes)
    assert result["choices"]["packaging"] == packaging
    assert ("unofficial-copy" in codes(result)) == ("Kaggle" in packaging)
    assert len(task_of(f"affectnet:{classes}", tmp_path / "d").folds[0].train) == classes


def test_a_broken_affectnet_row_is_fatal_only_in_the_test_set(tmp_path):
    lists = look_alikes.affectnet_csv(tmp_path) / "Manually_Annotated_file_lists"
    notes = [notice.message for notice in task_of("affectnet", tmp_path).notices]
    assert any("1 training image" in note and "training.csv, row 13" in note for note in notes)
    (lists / "training.csv").replace(lists / "validation.csv")
    words = ("--model", EMOTIONS_MODEL, "--data", tmp_path)
    assert "validation.csv, row 13" in refusal("run", "facial-r1/affectnet", *words)


@pytest.mark.parametrize(
    ("write_data", "part"),
    [
        (look_alikes.affectnet_csv, "Manually_Annotated_file_lists/validation.csv"),
        (look_alikes.affectnet_npy, "val_set"),
    ],
)
def test_affectnets_validation_set_is_read_alone(tmp_path, write_data, part):
    whole, alone = (task_of("affectnet", data) for data in (write_data(tmp_path), tmp_path / part))
    assert (alone.test, alone.folds[0].train) == (whole.test, [])


def test_kaggle_folders_without_a_split_get_ours(tmp_path):
    data = look_alikes.affectnet_folders(tmp_path / "d", parts=("",), takes=4)
    result = run(tmp_path, "affectnet:8", EMOTIONS_MODEL, data)
    assert 0 < result["correct"] == result["samples"] < 16
    assert result["choices"]["split"].startswith("ours")


def test_kaggles_two_sets_of_labels_need_a_choice(tmp_path):
    data = look_alikes.affectnet_folders(tmp_path / "d", parts=("Test",))
    write(data / "labels.csv", ["pth,label", "anger/image0000006.jpg,sad"])
    command = ("run", "facial-r1/affectnet:8", "--model", EMOTIONS_MODEL, "--data", data)
    assert "--column gold=label" in " ".join(refusal(*command).split())
    for header, correct in (("none", 8), ("label", 7)):
        result = cli_json(*command, "--column", f"gold={header}", "--out", tmp_path / header)
        assert (result["correct"], result["samples"]) == (correct, 8)


@pytest.mark.parametrize(("task", "recognition"), [("au", "au_f1"), ("emotion", "accuracy")])
def test_faba_joins_recognition_and_text(tmp_path, task, recognition):
    result = run(tmp_path, f"faba:{task}", TEXT_MODEL, look_alikes.faba(tmp_path / "d"))
    values = [result["metrics"][key]["value"] for key in (recognition, "rouge_l", "sege", "rege")]
    assert (result["samples"], values) == (7, pytest.approx([1, 1, 1, 200]))


def test_faba_predictions_may_name_an_image_that_both_tasks_use(tmp_path):
    rows = [f"{k},{look_alikes.description_of(k)}" for k in range(7)]
    file, data = write(tmp_path / "p.csv", ["id,answer", *rows]), look_alikes.faba(tmp_path / "d")
    result = cli_json("score", "facial-r1/faba:emotion", file, "--data", data)
    assert result["metrics"]["sege"]["value"] == pytest.approx(1)
