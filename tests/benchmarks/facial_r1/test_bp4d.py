"""BP4D: unknown codes, and the conventional subject folds."""

from collections import Counter

import pytest
from command_line import cli_json, codes, refusal
from facial_r1_look_alikes import UNITS_MODEL, bp4d, bp4d_labels, write

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.action_units import Units
from affectbench.core.options import DataOptions
from affectbench.suites.standard import bp4d as bp4d_reader
from affectbench.suites.standard import disfa


def run(tmp_path, benchmark, data):
    words = ("--model", UNITS_MODEL, "--data", data, "--out", tmp_path / "run")
    return cli_json("run", benchmark, *words)


def task_of(benchmark, data):
    return load_task(find_benchmark(benchmark), data, DataOptions(), trains=True)


@pytest.mark.parametrize(("variant", "samples"), [("", 24), (":fold1", 8), (":extended", 24)])
def test_frames_are_found_by_number_whatever_their_padding(tmp_path, variant, samples):
    result = run(tmp_path, f"facial-r1/bp4d{variant}", bp4d(tmp_path / "d"))
    assert (result["samples"], result["metrics"]["au_f1"]["value"]) == (samples, 1)


def test_a_labelled_frame_without_an_image_is_unreadable(tmp_path):
    (bp4d(tmp_path / "d") / "Sequences(2D)" / "F001" / "T1" / "97.jpg").unlink()
    result = run(tmp_path, "facial-r1/bp4d", tmp_path / "d")
    assert (result["samples"], result["failures"]["unreadable"]) == (24, 1)
    assert "frames-missing" in codes(result)


def test_the_first_fold_tests_the_third_part(tmp_path):
    def subjects(task):
        return [
            (fold.name, {r.group for r in fold.test}, {r.group for r in fold.train})
            for fold in task.folds
        ]

    expected = [
        ("1", {"F004"}, {"F001", "M002"}),
        ("2", {"M002"}, {"F001", "F004"}),
        ("3", {"F001"}, {"F004", "M002"}),
    ]
    assert subjects(task_of("facial-r1/bp4d", bp4d(tmp_path))) == expected
    assert subjects(task_of("facial-r1/bp4d:fold1", tmp_path)) == expected[:1]


def test_the_parts_hold_every_subject_once():
    people = [f"F{k:03}" for k in range(1, 24)] + [f"M{k:03}" for k in range(1, 19)]
    assert sorted(bp4d_reader.PARTS) == people
    assert Counter(bp4d_reader.PARTS.values()) == {"part1": 14, "part2": 14, "part3": 13}
    assert Counter(disfa.PARTS.values()) == {"part1": 9, "part2": 9, "part3": 9}


def test_unknown_codes_leave_the_counts_and_folds_are_averaged(tmp_path):
    labels = tmp_path / "d" / "AUCoding"
    gold = {1: {1: 1, 4: 1}, 2: {1: 9, 4: 1}, 3: {1: 0, 4: 9}, 4: {1: 1, 4: 0}}
    bp4d_labels(labels / "F001_T1.csv", gold)
    bp4d_labels(labels / "F004_T2.csv", {7: {1: 1, 4: 1}})
    answers = ["1,AU1 AU4", "2,AU1", "3,AU1 AU4", "4,none"]
    rows = ["id,prediction", *(f"F001/T1/{row}" for row in answers), "F004/T2/7.jpg,1+4"]
    file = write(tmp_path / "p.csv", rows)
    result = cli_json("score", "facial-r1/bp4d", file, "--data", tmp_path / "d")
    # F001's AU1 has a hit, a false alarm and a miss; its AU4 a hit and a miss.
    assert result["metrics"]["au_f1"]["value"] == pytest.approx(((2 / 4 + 2 / 3) / 2 + 1) / 2)


def test_codes_saved_as_decimals_and_dropped_columns_are_read(tmp_path):
    header = "0,1,2,4,6,7,10,12,14,15,17,23,24"
    write(tmp_path / "AUCoding" / "F001_T1.csv", [header, "5.0,1.0,9.0" + ",0.0" * 10])
    [record] = task_of("facial-r1/bp4d", tmp_path).test
    uncoded = {5, 9, 11, 16, 18, 19, 20, 22, 27, 28, 30, 32, 34, 38, 39}
    assert (record.id, record.target.action_units) == ("F001/T1/5", Units({1}, {2} | uncoded))


@pytest.mark.parametrize(
    ("name", "codes_by_unit", "benchmark", "message"),
    [
        ("F001_T1.csv", {6: 3}, "bp4d", "F001_T1.csv, row 3: '6' holds '3', not one of 0, 1, 9"),
        ("F001_T1.csv", {6: ""}, "bp4d", "F001_T1.csv, row 3: '6' holds ''"),
        ("F050_T1.csv", {}, "bp4d", "none of BP4D's 41 subjects"),
        ("F001_T1.csv", {}, "bp4d:fold1", "none of the subjects that fold 1 tests"),
    ],
)
def test_bad_labels_are_named(tmp_path, name, codes_by_unit, benchmark, message):
    bp4d_labels(tmp_path / "AUCoding" / name, {1: {}, 2: codes_by_unit})
    words = ("--model", UNITS_MODEL, "--data", tmp_path)
    assert message in refusal("run", f"facial-r1/{benchmark}", *words)
