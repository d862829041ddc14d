import pytest
from command_line import cli_json, codes, refusal
from emersk_look_alikes import (
    CORNER,
    SEVEN,
    clip,
    write_caer_s,
    write_fabo,
    write_gemep,
    write_groupwalk,
)
from look_alikes import write_lines
from prediction_files import notice

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.datasets import custom
from affectbench.suites.emersk import caer_s


def task_of(name, data, **options):
    return load_task(find_benchmark(f"emersk/{name}"), data, DataOptions(**options), trains=True)


def run(name, data):
    out = data.parent / "runs" / name.replace(":", "-")
    return cli_json("run", f"emersk/{name}", "--model", CORNER, "--data", data, "--out", out)


def groups_by_fold(task):
    return sorted(sorted({record.group for record in fold.test}) for fold in task.folds)


def warnings_of(task):
    return {found.code for found in task.notices if found.level == "warning"}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def test_caer_s_has_two_test_sets(data):
    write_caer_s(data)
    whole, listed = run("caer-s", data), run("caer-s:lists", data)
    assert (whole["benchmark"], whole["correct"]) == ("emersk/caer-s:folders@2", 21)
    assert (listed["samples"], listed["correct"], tuple(listed["classes"])) == (7, 7, SEVEN)
    assert "20,992" in notice(whole, "count-differs")
    assert "13,942" in notice(listed, "count-differs")
    assert "face boxes from train.txt, val.txt, test.txt" in whole["choices"]["packaging"]
    [fold] = task_of("caer-s:lists", data).folds
    assert (fold.validation[0].id, fold.test[0].id) == (
        "test/Angry/0001.png",
        "test/Angry/0002.png",
    )


def test_caer_s_boxes_are_clipped_and_leave_the_image_whole(data):
    records = {r.id: r for r in caer_s.READER.read(write_caer_s(data), DataOptions()).records}
    inputs = records["test/Sad/0002.png"].inputs
    assert (inputs["image"].load().shape, inputs["face_box"].load().shape[:2]) == (
        (48, 48, 3),
        (24, 28),
    )
    assert "face_box" not in records["test/Sad/0003.png"].inputs


def test_caer_s_without_lists_and_with_a_lost_image(data):
    (write_caer_s(data) / "CAER-S/test/Fear/0002.png").unlink()
    for name, samples in (("caer-s:lists", 7), ("caer-s", 21)):
        result = run(name, data)
        assert (result["samples"], result["failures"]["unreadable"]) == (samples, 1)
    bare = write_caer_s(data.parent / "bare", lists=False)
    assert "no test.txt" in refusal("audit", "emersk/caer-s:lists", "--data", bare)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Sad/0003.png,4,1,1,9,9", "row 8: the label means neutral, and the folder is sadness"),
        ("Sad/0001.png,5,1,1,9,9", "row 8: test/Sad/0001.png is listed twice"),
        ("Sad/0003.png,5,9,1,1,9", "row 8: the box"),
        ("Sad/0003.png,5,1,1,9", "row 8: 'y2' is empty"),
    ],
)
def test_bad_lines_of_a_list_are_named(data, line, message):
    with (write_caer_s(data) / "CAER-S/test.txt").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=message):
        task_of("caer-s", data)


def test_fabo_takes_its_classes_from_the_copy_and_folds_by_subject(data):
    result = run("fabo", write_fabo(data))
    assert (result["correct"], result["classes"]) == (12, ["anger", "ngt srp"])
    assert "anger (6), ngt srp (6)" in notice(result, "classes-from-data")
    assert result["choices"]["split"] == "ours: 3 folds by subject"
    assert groups_by_fold(task_of("fabo", data)) == [["000"], ["001"], ["002"]]
    assert "fixed split" in refusal("audit", "emersk/fabo", "--data", data, "--folds", 2)


def test_fabo_in_class_folders_is_refused_where_subjects_are_unknown(data):
    for name in ("ANGER/S001/a.avi", "ANGER/body/s2_b.avi", "FEAR/S1_c.avi", "FEAR/S002/d.avi"):
        clip(data / name, "anger")
    task = task_of("fabo", data)
    assert (groups_by_fold(task), warnings_of(task)) == ([["S001"], ["S002"]], set())
    clip(data / "FEAR/sample.avi", "fear")
    assert "--subjects REGEX" in refusal("audit", "emersk/fabo", "--data", data)
    assert cli_json("audit", "emersk/fabo", "--data", data, "--subjects", "none")["images"] == 5


def test_a_split_that_comes_with_the_data_is_used_and_its_overlap_is_told(data):
    write_fabo(data)
    rows = ("videos/0-ANGER.avi,a,anger,train", "videos/0-NGT SRP.avi,a,ngt srp,test")
    write_lines(data / "manifest.csv", "path,subject,label,split", *rows)
    result = run("fabo", data)
    assert (result["samples"], result["choices"]["split"]) == (1, "the split given with the data")
    assert "group-overlap" in codes(result)


@pytest.mark.parametrize("header", ["track", "subject"])
def test_groupwalk_is_split_by_video_whatever_names_the_people(data, header):
    manifest = write_groupwalk(data) / "people.csv"
    manifest.write_text(manifest.read_text().replace("track", header))
    task = task_of("groupwalk", data)
    assert groups_by_fold(task) == [[f"{video}.avi"] for video in range(4)]
    assert (task.split, task.samples, warnings_of(task)) == ("ours: 4 folds by video", 8, set())


def test_groupwalk_cut_into_a_file_per_person(data):
    names = [f"{label}/{video}/1.avi" for label in ("happy", "sad") for video in ("x", "y")]
    for name in names:
        clip(data / name, "anger")
    assert groups_by_fold(task_of("groupwalk", data)) == [["x"], ["y"]]
    rows = [f"{name},{name.replace('/', ',')}" for name in names]
    write_lines(data / "manifest.csv", "path,label,video,note", *rows)
    task = task_of("groupwalk", data)
    assert (groups_by_fold(task), warnings_of(task)) == ([["x"], ["y"]], set())
    for header, flag in (("subject", "--column video="), ("track", "--subjects REGEX")):
        write_lines(data / "manifest.csv", f"path,label,{header},note", *rows)
        assert flag in refusal("audit", "emersk/groupwalk", "--data", data)


def test_a_manifest_keeps_place_time_pairs_and_track_under_any_header(data):
    for name in "ab":
        clip(data / f"{name}.avi", "anger")
    header = "path,label,Track ID,Where,time_of_day,ANPs,weather"
    write_lines(data / "m.csv", header, 'a.avi,sad,7,park,9:00,"wet grass,old tree",rain')
    [record] = custom.READER.read(data, DataOptions(columns={"place": "Where"})).records
    expected = {"track": "7", "place": "park", "time": "9:00", "pairs": "wet grass,old tree"}
    assert record.metadata.items() >= (expected | {"weather": "rain", "where": "park"}).items()
    assert record.group == "7"


def test_gemep_reads_actor_and_emotion_from_names(data):
    write_gemep(data / "Core" / "video")
    write_lines(data / "Core" / "audio" / "01ang.wav", "")
    clip(data / "Core" / "video" / "demo.avi", "anger")
    result = run("gemep-loso", data)
    assert (result["correct"], result["classes"]) == (9, ["anger", "fear", "relief"])
    assert [fold["name"] for fold in result["folds"]] == ["01", "02", "03"]
    assert "ang=anger, peu=fear, rel=relief" in result["choices"]["packaging"]
    assert "demo.avi" in notice(result, "files-skipped")
    assert not result["overlap"]


def test_gemeps_pattern_and_codes_can_be_replaced(data):
    clip(write_gemep(data) / "01hon_Gvideo.avi", "fear")
    with pytest.raises(InputError, match=r"'hon' is no known emotion code.*gemep\.toml"):
        task_of("gemep-loso", data)
    write_lines(data / "gemep.toml", "[codes]", 'hon = "Shame"', 'peu = "panic"')
    assert task_of("gemep-loso", data).classes == ("anger", "panic", "relief", "shame")
    for name in ("ang-Ann.avi", "sad-Bob.avi"):
        clip(data.parent / "other" / name, "anger")
    write_lines(data.parent / "other/gemep.toml", r"pattern = '(?P<code>\w+)-(?P<actor>\w+)'")
    assert groups_by_fold(task_of("gemep-loso", data.parent / "other")) == [["ann"], ["bob"]]


@pytest.mark.parametrize(
    "line",
    ["pattern = '(['", "pattern = 'x'", "patern = 'x'", "codes = 3", "pattern =", "codes.a=1"],
)
def test_bad_gemep_settings_are_refused(data, line):
    write_lines(write_gemep(data) / "gemep.toml", line)
    assert "gemep.toml" in refusal("audit", "emersk/gemep-loso", "--data", data)


def test_gemep_in_class_folders_needs_its_actors(data):
    for name in ("relief/01xyz.avi", "relief/02/a.avi", "joy/01/b.avi", "joy/02amu.avi"):
        clip(data / name, "fear")
    task = task_of("gemep-loso", data)
    assert (task.classes, groups_by_fold(task)) == (("joy", "relief"), [["01"], ["02"]])
    clip(data / "joy/train_001.avi", "fear")
    with pytest.raises(InputError, match=r"no actor for joy/train_001\.avi"):
        task_of("gemep-loso", data)


def test_other_folds_in_a_predictions_file_do_not_pass_for_leaving_a_subject_out(data):
    task = task_of("gemep-loso", write_gemep(data))
    rows = [f"{record.id},fear,{number % 2}" for number, record in enumerate(task.test)]
    file = write_lines(data.parent / "mine.csv", "id,prediction,fold", *rows)
    assert "split-differs" in codes(cli_json("score", "emersk/gemep-loso", file, "--data", data))


def test_the_overlapping_split_keeps_the_parts_of_a_file_together(data):
    task = task_of("gemep-overlap", write_fabo(data))
    for fold in task.folds:
        assert not {r.path for r in fold.test} & {r.path for r in fold.train}
    assert (len(task.folds), task.samples) == (3, 12)
    assert {record.group for record in task.test} == {"000", "001", "002"}
