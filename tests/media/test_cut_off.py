"""A video whose download stopped is named, and a whole one never is."""

import av
import numpy as np
import pytest
from clips import BRIGHTNESS
from command_line import cli, cli_json

FORMS = {
    "index-first.mp4": ("libx264", {"movflags": "faststart"}),
    "index-last.mp4": ("libx264", {}),
    "fragments.mp4": ("libx264", {"movflags": "frag_keyframe+empty_moov"}),
    "a.mkv": ("libx264", {}),
    "a.avi": ("mpeg4", {}),
    "a.flv": ("flv", {}),
    "a.wmv": ("wmv2", {}),
    "a.mpg": ("mpeg1video", {}),
    "a.MTS": ("libx264", {}),
    "a.m2ts": ("libx264", {}),
    "a.3gp": ("libx264", {}),
}


def write_video(path, sound_seconds=0):
    """56 frames of noise, in the form that the name stands for."""
    codec, options = FORMS[path.name]
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).integers(128, 256, (56, 48, 48, 3), np.uint8)
    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream(codec, rate=25, width=48, height=48)
        if sound_seconds:
            sound = video.add_stream(
                "mp2" if path.suffix == ".mpg" else "aac", rate=44100, layout="mono"
            )
            silence = np.zeros((1, 44100 * sound_seconds), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
            frame.sample_rate, frame.pts = 44100, 0
            video.mux([*sound.encode(frame), *sound.encode()])
        for pixels in noise:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    return path


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def predicted(video, tmp_path):
    command = ["predict", video, "--model", BRIGHTNESS, "--no-annotate"]
    return cli_json(*command, "--out", tmp_path / "out")


@pytest.mark.parametrize("name", FORMS)
def test_run_counts_it_unreadable(tmp_path, name):
    write_video(tmp_path / "v/happy" / name, sound_seconds=4)
    halve(write_video(tmp_path / "v/sad" / name))
    command = ["run", "custom/emotion", "--model", BRIGHTNESS, "--detect", "none"]
    result = cli_json(*command, "--data", tmp_path / "v", "--out", tmp_path / "run")
    assert (result["correct"], result["samples"], result["failures"]["unreadable"]) == (56, 57, 1)
    assert any(f"sad/{name}: cut off" in warning["message"] for warning in result["warnings"])


def test_predict_keeps_the_frames_before_the_cut(tmp_path):
    video = halve(write_video(tmp_path / "index-first.mp4"))
    done = predicted(video, tmp_path)
    [source] = done["sources"]
    assert 10 < source["frames"] < 30
    assert "cut off" in source["error"]
    assert [row["failure"] for row in done["rows"]] == [None] * source["frames"] + ["unreadable"]
    printed = cli("predict", video, "--model", BRIGHTNESS, "--out", tmp_path / "out").stdout
    assert "cut off" in " ".join(printed.split())


def test_a_cut_between_two_frames(tmp_path):
    video = write_video(tmp_path / "index-first.mp4")
    with av.open(str(video)) as opened:
        start = [packet.pos for packet in opened.demux()][50]
    video.write_bytes(video.read_bytes()[:start])
    [source] = predicted(video, tmp_path)["sources"]
    assert (source["frames"], "cut off" in source["error"]) == (50, True)


@pytest.mark.parametrize(("name", "share"), [("a.mkv", 0.95), ("a.mpg", 0.75)])
def test_a_cut_near_the_end_or_between_two_blocks(tmp_path, name, share):
    video = write_video(tmp_path / name)
    video.write_bytes(video.read_bytes()[: int(video.stat().st_size * share) // 2048 * 2048])
    assert "cut off" in predicted(video, tmp_path)["sources"][0]["error"]


def test_a_camcorders_file_cut_between_two_frames(tmp_path):
    video = write_video(tmp_path / "a.m2ts")
    with av.open(str(video)) as opened:
        starts = [packet.pos // 192 for packet in opened.demux() if packet.pos]
    video.write_bytes(video.read_bytes()[: 192 * next(n for n in starts[40:] if n % 32)])
    assert "cut off" in predicted(video, tmp_path)["sources"][0]["error"]


def test_an_mpg_file_cut_between_two_frames(tmp_path):
    video = write_video(tmp_path / "a.mpg")
    before, _, _ = video.read_bytes().rpartition(bytes.fromhex("00000100"))
    video.write_bytes(before)
    assert "cut off" in predicted(video, tmp_path)["sources"][0]["error"]


def test_bytes_after_the_end_are_no_cut(tmp_path):
    video = write_video(tmp_path / "fragments.mp4")
    video.write_bytes(video.read_bytes() + b"a phone's own trailer")
    [source] = predicted(video, tmp_path)["sources"]
    assert (source["frames"], source["error"]) == (56, None)


def test_a_clip_is_not_sampled_from_its_first_half(tmp_path):
    halve(write_video(tmp_path / "v/index-first.mp4"))
    write_video(tmp_path / "v/a.mkv")
    (tmp_path / "v/m.csv").write_text("path,gold,subject\nindex-first.mp4,happy,a\na.mkv,sad,b\n")
    command = ["run", "custom/micro", "--model", BRIGHTNESS, "--detect", "none"]
    result = cli_json(*command, "--data", tmp_path / "v/m.csv", "--out", tmp_path / "run")
    assert result["failures"]["unreadable"] == 1
    assert any("cut off" in warning["message"] for warning in result["warnings"])
