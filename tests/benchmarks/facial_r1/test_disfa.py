"""DISFA: frames are joined to labels by number, from image files or from videos."""

import numpy as np
import pytest
from clips import write_clip
from command_line import cli_json, codes, refusal
from facial_r1_look_alikes import (
    DISFA_SUBJECTS,
    FRAMES,
    UNITS_MODEL,
    disfa_frames,
    disfa_labels,
    picture,
    save,
    units_of,
    write,
)

from affectbench.media import images, video


def run_words(data, *more):
    return ("run", "facial-r1/disfa", "--model", UNITS_MODEL, "--data", data, *more)


def run(data, *more):
    return cli_json(*run_words(data, "--out", data.parent / "run", *more))


def with_videos(root, name="Videos_LeftCamera/LeftVideo{}_comp.avi", frames=FRAMES):
    clip = [picture(k) for k in range(1, frames + 1)]
    for subject in DISFA_SUBJECTS:
        write_clip(root / name.format(subject), clip, milliseconds=range(frames))
    return disfa_labels(root)


def perfect_predictions(file, name):
    rows = [
        f"{name(subject, k)},{'+'.join(map(str, units_of(k))) or 'none'}"
        for subject in DISFA_SUBJECTS
        for k in range(1, FRAMES + 1)
    ]
    return write(file, ["id,prediction", *rows])


@pytest.mark.parametrize(
    ("start", "name"),
    [(0, "img/{subject}/{number}.png"), (1, "LeftVideo{subject}_comp/frame_{number:04}.jpg")],
)
def test_frames_may_count_from_zero_or_from_one(tmp_path, start, name):
    result = run(disfa_frames(tmp_path / "d", start, name))
    assert (result["samples"], result["metrics"]["au_f1"]["value"]) == (24, 1)
    assert "extracted frames" in result["choices"]["packaging"]
    assert "YuNet" in result["choices"]["packaging"]
    assert {"count-differs", "other-test-set"} <= codes(result)
    assert not any(figure["comparable"] for figure in result["published"])


def test_a_missing_frame_stays_and_shifts_no_other(tmp_path):
    data = disfa_frames(tmp_path / "d")
    (data / "img" / "SN001" / "0.png").unlink()
    result = run(data)
    assert (result["samples"], result["failures"]["unreadable"]) == (24, 1)
    # Frame 1 has only AU1, which is then found in 3 of that fold's 4 frames.
    assert result["metrics"]["au_f1"]["value"] == pytest.approx((6 / 7 + 8) / 9)


def test_a_spare_last_frame_is_allowed_but_no_more(tmp_path):
    data = disfa_frames(tmp_path / "d")
    save(data / "img" / "SN006" / f"{FRAMES}.png", picture(0))
    assert run(data)["metrics"]["au_f1"]["value"] == 1
    save(data / "img" / "SN006" / f"{FRAMES + 1}.png", picture(0))
    assert "9.png lies beyond the 8 labelled frames" in refusal(*run_words(data))


def test_an_ambiguous_numbering_is_refused(tmp_path):
    data = disfa_frames(tmp_path / "d")
    (data / "img" / "SN006" / "0.png").rename(data / "img" / "SN006" / f"{FRAMES}.png")
    assert "SN001 count from 0, and those of SN006 from 1" in refusal(*run_words(data))
    for file in [*data.glob("img/*/0.png"), *data.glob(f"img/*/{FRAMES}.png")]:
        file.unlink()
    assert "can't tell whether the frames count from 0 or from 1" in refusal(*run_words(data))


def test_two_copies_of_a_frame_are_refused(tmp_path):
    data = disfa_frames(tmp_path / "d")
    save(data / "crops" / "SN001" / "0.png", picture(1))
    assert "both hold frames of SN001" in refusal(*run_words(data))
    (data / "crops" / "SN001" / "0.png").rename(data / "img" / "SN001" / "0000.png")
    assert "same frame number" in refusal(*run_words(data))


@pytest.mark.parametrize(
    ("row", "message"),
    [("3,7", "_au4.txt, row 3"), ("2,0", "already in row 2"), ("30,0", "has frame 3")],
)
def test_a_damaged_label_file_is_named(tmp_path, row, message):
    file = disfa_labels(tmp_path) / "ActionUnit_Labels" / "SN001" / "SN001_au4.txt"
    write(file, [row if k == 3 else f"{k},0" for k in range(1, FRAMES + 1)])
    assert message in refusal(*run_words(tmp_path))


@pytest.mark.parametrize(("detect", "missed"), [((), 1), (("--detect", "none"), 0)])
def test_only_whole_camera_frames_are_searched_for_a_face(tmp_path, detect, missed, yunet):
    data = disfa_frames(tmp_path / "d")
    save(data / "img" / "SN001" / "0.png", picture(1, 520))
    assert run(data, *detect)["failures"].get("no_face", 0) == missed


@pytest.mark.parametrize(
    "name", ["Videos_LeftCamera/LeftVideo{}_comp.avi", "Video_RightCamera/RightVideo{}_comp.avi"]
)
def test_each_video_is_decoded_once_whatever_the_threads(tmp_path, monkeypatch, name):
    data, opened, read_frames = with_videos(tmp_path / "d", name), [], video.read_frames
    write_clip(data / name.format("SN006"), [picture(k, 26) for k in range(1, FRAMES + 2)])
    write_clip(data / name.format("SN003"), [picture(k, 28) for k in range(1, FRAMES + 1)])
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        video, "read_frames", lambda p, *more: opened.append(p) or read_frames(p, *more)
    )
    result = run(data, "--detect", "none", "--workers", 4, "--batch-size", 1)
    assert (result["samples"], result["metrics"]["au_f1"]["value"]) == (24, 1)
    assert len(opened) == len(set(opened)) == 3


def test_short_damaged_and_faceless_videos_keep_their_frames(tmp_path, yunet):
    data = with_videos(tmp_path / "d", frames=FRAMES - 1)
    (data / "Videos_LeftCamera" / "LeftVideoSN006_comp.avi").write_bytes(np.arange(9).tobytes())
    failures = run(data)["failures"]
    assert (failures["unreadable"], failures["no_face"]) == (FRAMES + 2, 2 * (FRAMES - 1))


@pytest.mark.parametrize(
    ("write_data", "name"),
    [
        (disfa_labels, lambda subject, k: f"{subject}:{k}"),
        (with_videos, lambda subject, k: f"{subject}:{k}"),
        (disfa_frames, lambda subject, k: f"/data/img/{subject}/{k - 1}.png"),
        (disfa_frames, lambda subject, k: f"{subject}/{k - 1}"),
    ],
)
def test_scoring_needs_only_the_labels(tmp_path, monkeypatch, write_data, name):
    data, file = write_data(tmp_path / "d"), perfect_predictions(tmp_path / "p.csv", name)
    monkeypatch.delattr(video, "read_frames")
    monkeypatch.delattr(images, "decode_image")
    result = cli_json("score", "facial-r1/disfa:extended", file, "--data", data)
    assert (result["samples"], result["metrics"]["au_f1"]["value"]) == (24, 1)
