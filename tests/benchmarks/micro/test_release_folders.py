"""The micro-expression sets as their archives unpack, and clips that lie apart from the sheet."""

import pytest
from clips import flat, write_clip
from command_line import cli_json, codes, refusal
from micro_look_alikes import (
    CASME2_HEADERS,
    READS_THE_MARK,
    casme2_row,
    samm_row,
    write_challenge,
    write_frames,
    write_samm_sheet,
    write_sheet,
)

from affectbench.tables.writing import write_csv

RELABELLED = ("EP07_01", "EP07_04f", "EP10_03")


def run(tmp_path, benchmark, data, *flags):
    """The frames show no face. Their blue channel is 0 for anger, 2 disgust and 4 happiness."""
    model = "--model", READS_THE_MARK, "--detect", "none"
    return "run", benchmark, *model, "--data", data, "--out", tmp_path / "run", *flags


def score(tmp_path, benchmark, data, answers):
    write_csv(file := tmp_path / "said.csv", ("id", "prediction"), answers.items())
    return cli_json("score", benchmark, file, "--data", data)


def test_samms_sheet_lies_beside_a_folder_of_the_same_name(tmp_path):
    rows = [samm_row(6, "006_1_2", "Anger"), samm_row(7, "007_3_1", "Happiness")]
    write_samm_sheet(tmp_path / "SAMM", rows)
    for clip, mark in (("006/006_1_2", 0), ("007/007_3_1", 4)):
        write_frames(tmp_path / "SAMM/SAMM" / clip, range(9998, 10002), mark=mark)
    assert cli_json(*run(tmp_path, "micro/samm", tmp_path / "SAMM"))["correct"] == 2


def test_dfmes_sheets_lie_beside_a_folder_of_the_same_name(tmp_path):
    for sheet in list(write_challenge(tmp_path / "DFME/DFME").glob("*.xlsx")):
        sheet.rename(tmp_path / "DFME" / sheet.name)
    assert cli_json(*run(tmp_path, "dfme/test-a", tmp_path / "DFME"))["correct"] == 7


def test_two_frame_archives_stop_a_run_but_no_score(tmp_path):
    data, rows = tmp_path / "d", [casme2_row(n, "EP02_01f", "happiness") for n in (1, 2)]
    write_sheet(data / "CASME2-coding-20140508.xlsx", CASME2_HEADERS, rows)
    for archive, mark in (("CASME2_RAW", 2), ("CASME2_RAW_selected", 4)):
        for n in (1, 2):
            write_frames(data / archive / f"sub0{n}/EP02_01f", range(8, 12), "img{}.jpg", mark)
    answers = {"sub01/EP02_01f": "happiness", "sub02/EP02_01f": "disgust"}
    assert score(tmp_path, "micro/casme2", data, answers)["correct"] == 1
    command = run(tmp_path, "micro/casme2", data)
    message = refusal(*command)
    assert "both hold the clip EP02_01f" in message
    assert "--image-root" in message
    assert cli_json(*command, "--image-root", data / "CASME2_RAW_selected")["correct"] == 2


@pytest.mark.parametrize(
    ("labels", "edition"),
    [
        (["sadness"] * 3, "edition of 2014"),
        (["surprise"] * 3, "edition of 2019"),
        (["surprise", "sadness", "others"], "unknown"),
    ],
)
def test_megc_takes_the_same_clips_from_either_edition(tmp_path, labels, edition):
    rows = [casme2_row(24, name, label) for name, label in zip(RELABELLED, labels, strict=True)]
    rows.append(casme2_row(24, "EP18_03", "surprise"))
    write_sheet(tmp_path / "d/casme2/coding.xlsx", CASME2_HEADERS, rows)
    write_samm_sheet(tmp_path / "d/samm", [samm_row(6, "006_1_2", "Anger")])
    write_frames(tmp_path / "d/smic/HS/s1/micro/positive/s1_po_01", [1])
    answers = {"sub24/EP18_03": "surprise", "006_1_2": "negative", "s01_po_01": "negative"}
    result = score(tmp_path, "micro/megc2019", tmp_path / "d", answers)
    assert (result["samples"], result["correct"]) == (3, 2)
    [note] = (note for note in result["notes"] if note["code"] == "edition")
    assert edition in note["message"]
    assert "edition" not in result["choices"]["packaging"]


def own_sheet(tmp_path, video, frames):
    """A video and a folder of frames in `far/`, and their sheet in `d/`."""
    write_frames(tmp_path / "far/take2", range(4), mark=4)
    write_clip(tmp_path / "far/take1.mp4", [flat((0, 0, 0))] * 4)
    rows = [("a", video, "anger", 0, 1, 3), ("b", frames, "happiness", 0, 1, 3)]
    (tmp_path / "d").mkdir()
    headers = "subject", "filename", "emotion", "onset", "apex", "offset"
    write_csv(tmp_path / "d/clips.csv", headers, rows)
    return tmp_path / "d"


@pytest.mark.parametrize("video", ["{}/far/take1.mp4", "{}/far/take1", "../far/take1.mp4"])
def test_a_path_may_lead_out_of_the_sheets_folder(tmp_path, video):
    data = own_sheet(tmp_path, video.format(tmp_path), str(tmp_path / "far/take2"))
    result = cli_json(*run(tmp_path, "custom/micro", data))
    assert (result["correct"], "frames-missing" in codes(result)) == (2, False)


def test_the_image_root_holds_an_own_sheets_clips(tmp_path):
    command = run(tmp_path, "custom/micro", own_sheet(tmp_path, "take1.mp4", "take2"))
    assert "is not a folder" in refusal(*command, "--image-root", tmp_path / "absent")
    assert cli_json(*command, "--image-root", tmp_path / "far")["correct"] == 2
