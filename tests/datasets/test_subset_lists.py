"""`--subset`, with lists in the styles of the occlusion and pose subsets."""

import facial_r1_look_alikes as stills
import field_look_alikes as field
import look_alikes
import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from facial_r1_look_alikes import write
from prediction_files import notice

from affectbench import DataOptions
from affectbench.benchmarks.locating import read_dataset


@pytest.fixture
def raf_db(tmp_path):
    """The words that score 14 fearful faces. The answers for the first five are right."""
    data = tmp_path / "raf"
    write(data / "EmoLabel/list_patition_label.txt", (f"test_{k:04}.jpg 2" for k in range(1, 15)))
    for k in range(1, 15):
        field.write_picture(data / "Image/aligned" / f"test_{k:04}_aligned.jpg", (k, 0, 0))
    rows = (f"test_{k:04}_aligned.jpg,{'fear' if k <= 5 else 'anger'}" for k in range(1, 15))
    return "score", "raf-db", write(tmp_path / "mine.csv", ["id,prediction", *rows]), "--data", data


def slices(result, column):
    found = result["slices"][column]
    return {part["name"]: (part["samples"], part["metrics"]["accuracy"]["value"]) for part in found}


def test_each_list_is_a_slice_of_one_result_and_its_labels_are_ignored(raf_db, tmp_path):
    occluded = write(tmp_path / "occlusion.txt", (f"test_{k:04}_aligned 3 4" for k in (3, 4, 5, 9)))
    turned = write(
        tmp_path / "Pose 45.txt", (f"{k}/test_{k:04}_aligned.jpg" for k in (1, 6)), "\r\n"
    )
    result = cli_json(*raf_db, "--subset", occluded, "--subset", turned)
    assert slices(result, "occlusion") == {"listed": (4, 0.75), "others": (10, 0.2)}
    assert slices(result, "pose_45")["listed"] == (2, 0.5)
    assert (result["samples"], result["correct"]) == (14, 5)
    assert "subset-unmatched" not in codes(result)


@pytest.mark.parametrize("style", ["1_fer{:07}.png 8 0", "0/fer{:07}.jpg"])
def test_fer_plus_lists_slice_a_run_at_once_or_later(style, tmp_path):
    data, out = tmp_path / "data", tmp_path / "run"
    look_alikes.fer2013_csv(data), look_alikes.ferplus_votes(data)
    file = write(tmp_path / "pose.txt", map(style.format, (20, 21, 27)))
    words = ("--model", f"{look_alikes.__file__}:GreyReader", "--data", data, "--out", out)
    result = cli_json("run", "ferplus/majority", *words, "--subset", file)
    assert slices(result, "pose") == {"listed": (3, 1), "others": (5, 1)}
    samples = pl.read_parquet(out / "samples.parquet")
    assert set(samples.filter(samples["metadata.pose"] == "listed")["id"]) == {"21", "22", "28"}
    later = "score", "ferplus/majority", out, "--subset", file.rename(tmp_path / "b.txt")
    assert "add --data" in refusal(*later)
    assert slices(cli_json(*later, "--data", data), "b") == slices(result, "pose")


def test_fer_pluss_real_names_are_not_its_rows(real_data):
    records = read_dataset("ferplus", real_data / "ferplus", DataOptions()).records
    assert (records[32_298].path, records[34_737].path) == ("fer0032220.png", "fer0034656.png")


def test_affectnets_lists_name_a_folder_for_each_image(tmp_path):
    data, out = stills.affectnet_csv(tmp_path / "data"), tmp_path / "run"
    (data / "Manually_Annotated_file_lists" / "training.csv").unlink()
    cli("run", "affectnet:8", "--model", stills.EMOTIONS_MODEL, "--data", data, "--out", out)
    file = write(tmp_path / "pose.txt", ["val/5/05ab/", "val/1/01ab/"])
    result = cli_json("score", "affectnet:8", out, "--subset", file)
    assert slices(result, "pose") == {"listed": (2, 1), "others": (6, 1)}


def test_a_list_of_clips_may_keep_its_labels(tmp_path):
    rows = (f"{clip.id},{clip.label}" for clip in field.FERV39K_CLIPS)
    file = write(tmp_path / "mine.csv", ["id,prediction", *rows])
    dark = write(tmp_path / "dark.txt", ["Action/Happy/0015 Happy", "TalkShow/Sad/0015 Sad"])
    data = field.ferv39k(tmp_path / "data", frames=0)
    result = cli_json("score", "video/ferv39k", file, "--data", data, "--subset", dark)
    assert slices(result, "dark") == {"listed": (2, 1), "others": (12, 1)}
    write(dark, ["Happy/0015"])
    said = refusal("score", "video/ferv39k", file, "--data", data, "--subset", dark)
    assert "dark.txt, row 1: 'Happy/0015' fits Action/Happy/0015" in said
    scene, run = write(tmp_path / "scene.txt", ["Action/Happy/0015"]), tmp_path / "run"
    cli("score", "video/ferv39k", file, "--data", data, "--out", run)
    for given in ((file, "--data", data), (run,)):
        assert "column 'scene'" in refusal("score", "video/ferv39k", *given, "--subset", scene)
    write(dark, [clip.id for clip in field.FERV39K_CLIPS if clip.part == "train"])
    said = refusal("score", "video/ferv39k", file, "--data", data, "--subset", dark)
    assert "names no sample that is scored" in said


def test_lines_that_name_no_sample_are_counted(raf_db, tmp_path):
    file = write(tmp_path / "pose.txt", ["test_0001 3", "", "test_0001 3", "test_0099_aligned 3"])
    result = cli_json(*raf_db, "--subset", file)
    assert slices(result, "pose")["listed"] == (1, 1)
    assert "row 4 ('test_0099_aligned 3')" in notice(result, "subset-unmatched")


def test_a_wrong_list_is_named(raf_db, tmp_path):
    file = tmp_path / "pose.txt"
    assert f"{file} is not a file" in refusal(*raf_db, "--subset", file)
    write(file, ["0/fer0032226.jpg"])
    assert f"{file} names no sample" in refusal(*raf_db, "--subset", file)
    twin = write(tmp_path / "other" / "pose.txt", ["test_0001"])
    assert "have one name" in refusal(*raf_db, "--subset", file, "--subset", twin)


@pytest.mark.parametrize("line", ["{} {} {}", "{},{},{}", "['{}', '{}', '{}']"])
def test_a_list_may_stand_on_one_line(raf_db, tmp_path, line):
    names = (f"test_{k:04}_aligned.jpg" for k in (4, 5, 9))
    result = cli_json(*raf_db, "--subset", write(tmp_path / "hard.txt", [line.format(*names)]))
    assert slices(result, "hard")["listed"] == (3, pytest.approx(2 / 3))
