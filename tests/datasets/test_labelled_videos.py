import os
from pathlib import Path

import numpy as np
import pytest
from clips import BRIGHTNESS, flat, write_clip
from command_line import cli, cli_json, codes, refusal
from PIL import Image


def evaluation(data, out, *more, model=BRIGHTNESS):
    return ["run", "custom/emotion", "--model", model, "--data", data, "--out", out, *more]


@pytest.fixture
def videos(tmp_path):
    """By frame 5 of 9 are right. By mean, a (157) and c (113) are right, and b (110) is wrong."""
    levels = {"happy/a": (250, 110, 110), "happy/b": (140, 140, 50), "sad/c": (100, 100, 140)}
    for name, frames in levels.items():
        write_clip(tmp_path / "videos" / f"{name}.mov", [flat(level) for level in frames])
    return tmp_path / "videos"


def test_videos_are_scored_by_frame_and_by_clip(videos, tmp_path):
    result = cli_json(*evaluation(videos, tmp_path / "run", "--detect", "none"))
    assert (result["samples"], result["correct"]) == (9, 5)
    assert (result["interval"]["unit"], result["interval"]["units"]) == ("group", 3)
    assert result["by_clip"]["samples"] == 3
    assert result["by_clip"]["metrics"]["accuracy"]["value"] == pytest.approx(2 / 3)
    by_clip = cli_json("score", "custom/emotion", tmp_path / "run", "--unit", "clip")
    assert (by_clip["samples"], by_clip["correct"], by_clip["partial"]) == (3, 2, False)
    assert by_clip["choices"]["unit"].startswith("clip")
    assert "By clip (3)" in cli("score", "custom/emotion", tmp_path / "run").stdout


def test_frames_and_clips_are_never_compared_with_each_other(videos, tmp_path):
    for unit in ("frame", "clip"):
        cli(*evaluation(videos, tmp_path / unit, "--detect", "none", "--unit", unit))
    assert "differ in samples" in refusal("compare", tmp_path / "frame", tmp_path / "clip")


def test_a_clip_of_named_classes_is_decided_by_vote(tmp_path):
    rows = ["a1,a,happy,happy", "a2,a,happy,sad", "a3,a,happy,happy", "a4,a,happy,"]
    rows += ["b1,b,sad,pain", "b2,b,sad,pain", "b3,b,sad,sad", "c1,c,sad,"]
    (tmp_path / "p.csv").write_text("\n".join(["id,clip,gold,prediction", *rows]))
    result = cli_json("score", "custom/emotion", tmp_path / "p.csv", "--unit", "clip")
    assert (result["samples"], result["correct"]) == (3, 1)
    assert (result["failures"]["outside_classes"], result["failures"]["unparsed"]) == (1, 1)
    by_frame = cli_json("score", "custom/emotion", tmp_path / "p.csv")
    assert (by_frame["interval"]["unit"], by_frame["interval"]["units"]) == ("clip", 3)


def test_missed_faces_and_broken_videos_are_tallied_and_wrong(london, tmp_path, yunet):
    face = np.asarray(Image.open(london / "smiling_front" / "001_08.jpg").resize((225, 225)))
    write_clip(tmp_path / "v" / "happy" / "a.mov", [face, flat(0, 225, 225), face])
    write_clip(tmp_path / "v" / "sad" / "b.mov", [flat(0, 225, 225)] * 2)
    (tmp_path / "v" / "sad" / "c.mp4").write_bytes(b"broken")
    result = cli_json(*evaluation(tmp_path / "v", tmp_path / "run"))
    assert (result["samples"], result["correct"]) == (6, 2)
    assert (result["failures"]["no_face"], result["failures"]["unreadable"]) == (3, 1)
    assert result["by_clip"]["metrics"]["accuracy"]["value"] == pytest.approx(1 / 3)
    assert "YuNet" in result["choices"]["packaging"]


def test_a_manifest_gives_frame_ranges_and_boxes(tmp_path):
    halves = [np.hstack([flat(level), flat(255 - level)]) for level in (0, 0, 255, 255, 255)]
    write_clip(tmp_path / "a.mov", halves)
    rows = [
        "path,gold,first_frame,last_frame,box",
        "a.mov,sad,0,1,0 0 32 32",
        "a.mov,happy,2,,0 0 32 32",
    ]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    result = cli_json(*evaluation(tmp_path / "m.csv", tmp_path / "run"))
    assert (result["samples"], result["correct"], result["by_clip"]["samples"]) == (5, 5, 2)
    (tmp_path / "m.csv").write_text("\n".join([*rows, "a.mov,sad,4,3,"]))
    assert "m.csv, row 4" in refusal(*evaluation(tmp_path / "m.csv", tmp_path / "other"))


def test_a_damaged_cached_face_is_made_again(videos, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))
    first = cli_json(*evaluation(videos, tmp_path / "first", "--detect", "none"))
    next(Path(os.environ["AFFECTBENCH_CACHE"]).rglob("0.png")).write_bytes(b"")
    second = cli_json(*evaluation(videos, tmp_path / "second", "--detect", "none"))
    assert (second["metrics"], second["failures"]) == (first["metrics"], first["failures"])


def test_folds_keep_a_videos_frames_together(videos, tmp_path):
    flags = "--detect", "none", "--subjects", "none"
    result = cli_json(*evaluation(videos, tmp_path / "run", *flags, model="majority"))
    assert [fold["samples"] for fold in result["folds"]] == [3, 3, 3]


def test_photos_are_searched_for_faces_only_on_request(london, tmp_path):
    (tmp_path / "p" / "happy").mkdir(parents=True)
    for index in range(10):
        photo = Image.open(london / "smiling_front" / "001_08.jpg").resize((200 + index,) * 2)
        (photo if index > 2 else Image.new("RGB", photo.size)).save(
            tmp_path / "p" / "happy" / f"{index}.png"
        )
    plain = cli_json(*evaluation(tmp_path / "p", tmp_path / "plain", "--detect", "none"))
    found = cli_json(*evaluation(tmp_path / "p", tmp_path / "found", "--detect", "viola-jones"))
    assert (plain["samples"], plain["failures"]["no_face"]) == (10, 0)
    assert (found["samples"], found["failures"]["no_face"]) == (10, 3)


def test_detection_is_skipped_on_a_cropped_data_set(fer2013, tmp_path):
    words = (
        "--data",
        fer2013 / "test",
        "--out",
        tmp_path,
        "--limit",
        20,
        "--detect",
        "viola-jones",
    )
    result = cli_json("run", "facial-r1/fer2013", "--model", BRIGHTNESS, *words)
    assert result["failures"]["no_face"] == 0
    assert "already-cropped" in codes(result)


def test_images_among_videos_are_refused(videos, tmp_path):
    Image.fromarray(flat(0)).save(videos / "sad" / "still.png")
    assert "mixes images with videos" in refusal(*evaluation(videos, tmp_path / "run"))
