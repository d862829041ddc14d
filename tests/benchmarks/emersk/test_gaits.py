import shutil
from collections import Counter

import h5py
import numpy as np
import polars as pl
import pytest
from command_line import cli_json, codes, refusal
from emersk_look_alikes import CODES, FOUR, STRIDE, gait, gait_labels, write_gaits, write_hdf5
from look_alikes import write_lines
from prediction_files import notice

from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError, SampleError
from affectbench.core.options import DataOptions
from affectbench.suites.emersk import EWALK
from affectbench.suites.emersk.ewalk import READER

ELMD = {f"edin_{number}": FOUR[number % 4] for number in range(12)}
RATERS_ORDER = ("happiness", "sadness", "anger", "neutral")


def read(path, classes="happy,angry,sad,neutral"):
    return READER.read(path, DataOptions(classes=classes))


def labels_of(dataset):
    return {record.id: record.target.label for record in dataset.records}


def notices_of(dataset):
    return {found.code: found for found in dataset.notices}


def run(data, classes=CODES):
    words = ("--data", data, "--out", data / "run", "--classes", classes)
    return cli_json("run", "emersk/ewalk", "--model", STRIDE, *words)


def test_codes_that_nothing_names_are_refused(tmp_path):
    write_gaits(tmp_path, order=RATERS_ORDER)
    message = refusal("run", "emersk/ewalk", "--model", STRIDE, "--data", tmp_path)
    assert "--classes labels.h5:a,b,c,d" in " ".join(message.split())
    assert run(tmp_path, "labels.h5:happy,sad,angry,neutral")["correct"] == 18


def write_raters(folder):
    words = {"happiness": "Somewhat Happy", "anger": "Extremely Angry", "sadness": "Somewhat Sad"}
    for rater in range(3):
        # The last rater is outvoted.
        rows = [
            f"clips/edin_{n},{words.get(label, 'Neutral') if rater < 2 else 'Neutral'},a,b"
            for n, label in enumerate(ELMD.values())
        ]
        file = folder / "labels_edin_locomotion" / f"ELMD-{rater + 1}.csv"
        write_lines(file, "Video,Emotion,Dominance,Friendliness", *rows)


def test_the_label_is_the_code_and_not_the_acted_emotion(tmp_path):
    result = run(write_gaits(tmp_path))
    assert (result["correct"], result["samples"]) == (18, 18)
    assert "0=happiness,1=anger,2=sadness,3=neutral" in result["choices"]["packaging"]
    assert result["choices"]["split"] == "ours: 6 folds by subject where known, else by sample"
    assert not any(figure["comparable"] for figure in result["published"])


def test_codes_can_be_named_for_one_file_alone(tmp_path):
    write_gaits(write_gaits(tmp_path), ELMD, "_ELMD", RATERS_ORDER)
    with pytest.raises(InputError, match=r"--classes labels_ELMD\.h5:a,b,c,d"):
        read(tmp_path, CODES)
    result = run(tmp_path, f"{CODES};labels_ELMD.h5:happy,sad,angry,neutral")
    assert (result["correct"], result["samples"]) == (30, 30)
    assert "labels_ELMD.h5 with 0=happiness,1=sadness" in result["choices"]["packaging"]
    with pytest.raises(InputError, match=r"names other\.h5.*labels\.h5, labels_elmd\.h5"):
        read(tmp_path, "other.h5:happy,sad,angry,neutral")


def test_plain_classes_never_rename_the_gold(tmp_path):
    write_gaits(tmp_path)
    steps_names = "angry,neutral,happy,sad"
    with pytest.raises(InputError, match=r"--classes labels\.h5:a,b,c,d"):
        read(tmp_path, steps_names)
    order = ("anger", "neutral", "happiness", "sadness")
    rows = [f"{key},{order.index(label)}" for key, label in gait_labels().items()]
    file = write_lines(tmp_path / "mine.csv", "id,prediction", *rows)
    both = f"{steps_names};labels.h5:happy,angry,sad,neutral"
    result = cli_json("score", "emersk/ewalk", file, "--data", tmp_path, "--classes", both)
    assert result["correct"] == 18


def test_raters_expose_wrong_codes_and_stand_in_for_absent_labels(tmp_path):
    write_raters(write_gaits(tmp_path, ELMD, "_ELMD", RATERS_ORDER))
    wrong = "on 50% of 12 gaits, and on 100% when reading anger as sadness, sadness as anger"
    with pytest.raises(InputError, match=wrong):
        read(tmp_path)
    named = notices_of(read(tmp_path, "labels_ELMD.h5:happy,sad,angry,neutral"))
    assert named["raters-agreement"].level == "note"
    (tmp_path / "labels_ELMD.h5").unlink()
    assert labels_of(read(tmp_path)) == {f"ELMD/{key}": label for key, label in ELMD.items()}
    write_lines(tmp_path / "labels_edin_locomotion/ELMD-1.csv", "Video,Emotion", "edin_0,")
    with pytest.raises(InputError, match=r"ELMD-1\.csv has no emotions"):
        read(tmp_path)


def test_labels_that_no_order_makes_agree_with_the_raters_are_refused(tmp_path):
    write_raters(write_gaits(tmp_path, ELMD, "_ELMD"))
    write_hdf5(tmp_path / "labels_ELMD.h5", dict.fromkeys(ELMD, 0))
    with pytest.raises(InputError, match=r"on 25% of 12 gaits\. Name its codes"):
        read(tmp_path)


def test_labels_follow_keys_and_numbers_before_positions(tmp_path):
    write_gaits(tmp_path, ELMD, "_ELMD")
    codes = f"labels_ELMD.h5:{','.join(FOUR)}"
    expected = {f"ELMD/{key}": label for key, label in ELMD.items()}
    by_number = {f"{n:04}": FOUR.index(label) for n, label in enumerate(ELMD.values())}
    write_hdf5(tmp_path / "labels_ELMD.h5", by_number)
    assert labels_of(read(tmp_path, codes)) == expected
    by_position = {chr(97 + n): FOUR.index(ELMD[key]) for n, key in enumerate(sorted(ELMD))}
    write_hdf5(tmp_path / "labels_ELMD.h5", by_position)
    assert labels_of(read(tmp_path, codes)) == expected
    result = run(tmp_path, codes)
    assert result["correct"] == 12
    assert "position" in notice(result, "paired-by-position")
    assert "labels-unconfirmed" not in str(result["warnings"])


@pytest.mark.parametrize(
    ("file", "entries", "message"),
    [
        ("labels.h5", {"a": 0, "c": 1}, "Without a label: b. Without a gait: c."),
        ("labels.h5", {"x": 0, "y": 1}, "different keys"),
        ("labels.h5", {"a": 0, "b": 4}, "labels.h5, key b: the code 4"),
        ("labels.h5", {"a": 0, "b": [0, 1]}, "key b: not one integer code"),
        (
            "features.h5",
            {"a": gait("anger"), "b": np.zeros((9, 63))},
            "key b: its shape is (9, 63)",
        ),
        ("features.h5", {"a": gait("anger"), "b/c": gait("anger")}, "key b"),
        ("features_more.h5", {"a": gait("anger")}, "Put labels_more.h5"),
        ("labels.h5", None, "no readable HDF5 file"),
    ],
)
def test_files_that_do_not_fit_are_refused(tmp_path, file, entries, message):
    write_gaits(tmp_path, {"a": "anger", "b": "sadness"})
    if entries:
        write_hdf5(tmp_path / file, entries)
    else:
        (tmp_path / file).write_text("cut off")
    said = refusal("audit", "emersk/ewalk", "--data", tmp_path, "--classes", CODES)
    assert message in " ".join(said.split())


def test_a_broken_gait_counts_as_wrong(tmp_path):
    with h5py.File(write_gaits(tmp_path) / "features.h5", "r+") as file:
        file["File1_positions.csv"][3, 7] = np.nan
    result = run(tmp_path)
    assert (result["correct"], result["samples"], result["failures"]["unreadable"]) == (17, 18, 1)


def test_the_csv_export_gives_the_same_gaits(tmp_path):
    stored = read(write_gaits(tmp_path / "stored"))
    (folder := tmp_path / "export" / "features").mkdir(parents=True)
    for number, record in enumerate(stored.records):
        header = ",".join(map(str, range(48))) if number % 2 else ""
        values = record.inputs["gait"].load()
        np.savetxt(folder / record.id, values, delimiter=",", header=header, comments="")
    rows = [f"{key},{FOUR.index(label)}" for key, label in gait_labels().items()]
    write_lines(folder.parent / "labels.csv", "key,code", *reversed(rows))
    exported = read(folder.parent)
    assert exported.packaging.startswith("CSV export")
    assert labels_of(exported) == labels_of(stored) == gait_labels()
    for ours, theirs in zip(exported.records, stored.records, strict=True):
        assert np.array_equal(ours.inputs["gait"].load(), theirs.inputs["gait"].load())
    first = exported.records[0]
    before = first.inputs["gait"].digest()
    write_lines(folder / first.id, ",".join("1" * 48), ",".join("1" * 47))
    first = read(folder.parent).records[0]
    assert first.inputs["gait"].digest() != before
    with pytest.raises(SampleError, match="48 finite numbers"):
        first.inputs["gait"].load()


def test_ewalks_own_files_win_and_any_file_can_be_named(tmp_path):
    write_gaits(write_gaits(tmp_path), ELMD, "_ewalk")
    write_hdf5(tmp_path / "features_CVAEGCN_1_2000.h5", {"00003_Happy": gait("happiness")})
    write_hdf5(tmp_path / "affectiveFeatures.h5", {"a": np.zeros(29)})
    dataset = read(tmp_path, f"labels_ewalk.h5:{','.join(FOUR)}")
    assert len(dataset.records) == 12
    assert "features.h5, features_CVAEGCN" in notices_of(dataset)["files-skipped"].message
    assert labels_of(read(tmp_path / "features.h5")) == gait_labels()


def test_the_real_bandai_namco_clips(real_data):
    folder = real_data / "gait" / "bandai-namco"
    index = pl.read_csv(folder / "index.csv").sort("key")
    task = load_task(EWALK, folder, DataOptions(classes=CODES), trains=True)
    records = sorted(task.test, key=lambda record: record.id)
    nouns = {"happy": "happiness", "angry": "anger", "sad": "sadness"}
    assert [r.target.label for r in records] == index["emotion"].replace(nouns).to_list()
    assert [r.inputs["gait"].load().shape for r in records] == [(n, 48) for n in index["frames"]]
    assert (len(task.folds), task.split) == (10, "ours: 10 folds by sample")


def test_the_real_e_gait_labels_score_predictions_without_gaits(real_data, tmp_path):
    folder = real_data / "gait" / "e-gait"
    task = load_task(EWALK, folder, DataOptions(classes=CODES), trains=True)
    sizes = Counter(record.target.label for record in task.test)
    assert [sizes[name] for name in FOUR] == [112, 33, 78, 119]
    subjects = [record.group for record in task.test if record.group]
    assert (len(subjects), len(set(subjects)), len(task.folds)) == (204, 51, 10)
    for fold in task.folds:
        assert not {r.group for r in fold.test if r.group} & {r.group for r in fold.train}
    shutil.copy(folder / "labels.csv", tmp_path)
    assert labels_of(read(tmp_path)) == labels_of(task.datasets[0])
    rows = [f"{record.id},neutral" for record in task.test]
    file = write_lines(tmp_path / "mine.csv", "id,prediction", *rows)
    result = cli_json("score", "emersk/ewalk", file, "--data", folder, "--classes", CODES)
    assert (result["correct"], result["samples"], result["synthetic"]) == (119, 342, False)
    assert {"gaits-missing", "files-skipped"} <= codes(result)


def test_the_real_generated_gaits_are_labelled_by_key_and_marked(real_data, tmp_path):
    file = real_data / "gait" / "e-gait" / "features4DCVAEGCN.h5"
    assert labels_of(read(file))["4DCVAEGCN/00003_Happy"] == "happiness"
    result = cli_json(
        "run", "emersk/ewalk", "--model", "majority", "--data", file, "--out", tmp_path
    )
    assert (result["samples"], result["synthetic"]) == (40, True)
    assert "20 gaits" in notice(result, "not-annotated")
