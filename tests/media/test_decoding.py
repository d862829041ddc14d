import csv
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import BRIGHTNESS, flat, write_clip
from command_line import cli_json

from affectbench.core.errors import SampleError
from affectbench.media.video import Frame, VideoFile, read_frames, video_writer


def test_frame_k_is_the_kth_decoded_frame_at_a_variable_rate(tmp_path):
    times = [0, 10, 20, 500, 510, 900, 2000, 2010]
    clip = write_clip(tmp_path / "a.mov", [flat(10 * k) for k in range(8)], times)
    frames = list(read_frames(clip))
    assert [(f.index, f.pixels[0, 0, 0]) for f in frames] == [(k, 10 * k) for k in range(8)]
    assert [round(1000 * frame.seconds) for frame in frames] == times
    assert [frame.pixels[0, 0, 0] for frame in VideoFile(clip, 3, 5).load()] == [30, 40, 50]
    with pytest.raises(SampleError, match="no frame 8, only 0 to 7"):
        list(VideoFile(clip, 3, 8).load())


@pytest.mark.parametrize(
    ("anticlockwise", "shape", "corner"),
    [(90, (64, 32), (-1, 0)), (-90, (64, 32), (0, -1)), (180, (32, 64), (-1, -1))],
)
def test_rotation_metadata_is_applied(tmp_path, anticlockwise, shape, corner):
    stored = flat(0, 32, 64)
    stored[:8, :8] = (255, 0, 0)
    [frame] = read_frames(write_clip(tmp_path / "a.mov", [stored], rotation=anticlockwise))
    assert frame.pixels.shape[:2] == shape
    assert frame.pixels[corner].tolist() == [255, 0, 0]


@pytest.mark.parametrize("anticlockwise", [0, 90, 180, -90])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, anticlockwise):
    stored = np.random.default_rng(0).integers(0, 256, (32, 64, 3), np.uint8)
    clip = write_clip(tmp_path / "a.mov", [stored] * 2, rotation=anticlockwise, mirrored=True)
    shown = np.rot90(stored, anticlockwise // 90)[:, ::-1]
    np.testing.assert_array_equal([frame.pixels for frame in read_frames(clip)], [shown] * 2)


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as video:
        stream = video.add_stream("libx264", rate=25, width=48, height=32)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        frame = av.VideoFrame.from_ndarray(flat(90, 32, 48), format="rgb24")
        video.mux([*stream.encode(frame), *stream.encode()])
    words = ("--model", BRIGHTNESS, "--detect", "none", "--out", tmp_path / "out")
    [row] = cli_json("predict", tmp_path / "a.mp4", *words)["rows"]
    assert (row["right"], row["bottom"]) == (64, 32)


def test_real_clips_whose_headers_count_no_frames(real_data):
    rows = list(csv.DictReader((real_data / "crema-d" / "index.csv").read_text().splitlines()))
    counted = [sum(1 for _ in read_frames(real_data / "crema-d" / row["path"])) for row in rows]
    assert counted == [int(row["decoded_frames"]) for row in rows] != []


@pytest.mark.parametrize("content", [b"", b"not a video" * 100])
def test_a_broken_video_is_named(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(SampleError, match=r"a\.mp4"):
        list(read_frames(tmp_path / "a.mp4"))


def test_a_written_video_keeps_every_frame_its_time_and_colour_at_an_odd_size(tmp_path):
    times = [0.0, 0.033, 0.5, 0.533]
    with video_writer(tmp_path / "a.mp4") as write:
        for index, seconds in enumerate(times):
            write(Frame(index, seconds, flat((200, 30, 30), 31, 45)))
    frames = list(read_frames(tmp_path / "a.mp4"))
    assert [frame.seconds for frame in frames] == pytest.approx(times, abs=1e-3)
    np.testing.assert_allclose(frames[-1].pixels.mean(axis=(0, 1)), (200, 30, 30), atol=5)
