import csv

import cv2
import numpy as np
import pytest
from clips import BRIGHTNESS, COLOUR, flat, write_clip
from command_line import cli, cli_json, refusal
from PIL import Image
from tiny_torch import model_file

from affectbench.media.video import read_frames
from affectbench.synthetic import draw_face


@pytest.fixture(scope="module")
def portrait(london):
    return np.asarray(Image.open(london / "smiling_front" / "001_08.jpg").resize((225, 225)))


def predicted(source, model, out, *more):
    return cli_json("predict", source, "--model", model, "--out", out, *more)


def test_a_frame_without_a_face_keeps_its_row_and_its_place_in_the_video(portrait, tmp_path):
    frames = [flat(0, 225, 225) if index == 4 else portrait for index in range(10)]
    done = predicted(write_clip(tmp_path / "a.mov", frames), BRIGHTNESS, tmp_path / "out")
    assert [(row["frame"], row["failure"]) for row in done["rows"]] == [
        (index, "no_face" if index == 4 else None) for index in range(10)
    ]
    assert done["rows"][5]["happiness"] + done["rows"][5]["sadness"] == pytest.approx(1)
    annotated = list(read_frames(tmp_path / "out" / "a.annotated.mp4"))
    assert [frame.pixels.mean() < 30 for frame in annotated] == [index == 4 for index in range(10)]
    assert Image.open(tmp_path / "out" / "a.timeline.png").width > 500


def test_every_face_gets_a_row_from_left_to_right(portrait, tmp_path):
    Image.fromarray(np.hstack([portrait // 2, portrait])).save(tmp_path / "two.png")
    left, right = predicted(tmp_path / "two.png", BRIGHTNESS, tmp_path / "out")["rows"]
    assert (left["face"], right["face"]) == (0, 1)
    assert left["right"] < 225 < right["left"]
    assert left["happiness"] == pytest.approx(right["happiness"] / 2, abs=0.03)


@pytest.mark.parametrize("detect", ["viola-jones", "none"])
def test_red_is_red_in_an_image_a_video_and_a_camera(portrait, tmp_path, monkeypatch, detect):
    red = (portrait * np.array([1, 0.6, 0.6])).astype(np.uint8)
    Image.fromarray(red).save(tmp_path / "a.png")
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: Camera([red[..., ::-1]]))
    for source in (tmp_path / "a.png", write_clip(tmp_path / "a.mov", [red]), "camera:0"):
        [row] = predicted(source, COLOUR, tmp_path / "out", "--detect", detect)["rows"]
        assert row["prediction"] == "red"


class Camera:
    """OpenCV's interface: BGR pictures, or an exception to raise."""

    def __init__(self, pictures):
        self.pictures, self.released = list(pictures), False

    def read(self):
        picture = self.pictures.pop(0) if self.pictures else None
        if isinstance(picture, BaseException):
            raise picture
        return picture is not None, picture

    def release(self):
        self.released = True


def test_ctrl_c_ends_a_camera_with_whole_outputs(tmp_path, monkeypatch):
    camera = Camera([*[flat(200)] * 10, KeyboardInterrupt()])
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: camera)
    done = predicted("camera", BRIGHTNESS, tmp_path)
    assert camera.released
    assert len(list(read_frames(tmp_path / "camera0.annotated.mp4"))) == len(done["rows"]) == 10


def test_a_video_that_breaks_off_keeps_the_frames_before_and_says_so(tmp_path):
    clip = write_clip(tmp_path / "a.mov", [flat(10 * k) for k in range(12)])
    before, signature, after = clip.read_bytes().rpartition(b"\x89PNG")
    clip.write_bytes(before + bytes(len(signature)) + after)
    rows = predicted(clip, BRIGHTNESS, tmp_path / "out")["rows"]
    assert [row["failure"] or row["frame"] for row in rows] == [*range(11), "unreadable"]


def test_a_dead_camera_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: Camera([]))
    assert "Camera 3 gives no picture" in refusal(
        "predict", "3", "--model", COLOUR, "--out", tmp_path
    )


def test_a_folder_keeps_broken_files_and_twins_apart_and_skips_its_own_output(tmp_path):
    for name, level in (("=1+1.png", 250), ("=1+1.bmp", 5)):
        Image.fromarray(flat(level, 48, 48)).save(tmp_path / name)
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    for _ in range(2):
        done = predicted(tmp_path, BRIGHTNESS, tmp_path / "out")
        answers = [row["prediction"] or row["failure"] for row in done["rows"]]
        assert answers == ["sadness", "happiness", "unreadable"]
    assert len(list((tmp_path / "out").glob("*.annotated.png"))) == 2
    assert (
        "broken.jpg"
        in cli("predict", tmp_path, "--model", COLOUR, "--out", tmp_path / "out").stdout
    )


def test_explain_blends_heat_into_the_face(trained_cnn, tmp_path):
    Image.fromarray(draw_face("happiness", "s01", 0)).save(tmp_path / "a.png")
    plain = predicted(tmp_path / "a.png", model_file(trained_cnn), tmp_path / "plain")
    heated = predicted(tmp_path / "a.png", model_file(trained_cnn), tmp_path / "heat", "--explain")
    assert plain["rows"] == heated["rows"]
    before, after = (
        np.asarray(Image.open(tmp_path / n / "a.annotated.png"), float) for n in ("plain", "heat")
    )
    heat = (after - 0.6 * before)[3:222, 3:237] / 0.4
    assert heat.min() > -5
    assert heat[..., 0].max() > 200 > 20 > heat[..., 0].min()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--model", "compact"), "is not trained"),
        (("--model", COLOUR, "--smooth", "nan"), "seconds above 0"),
        (("--model", COLOUR, "absent.jpg"), "absent.jpg does not exist"),
    ],
)
def test_wrong_use_is_refused(drawn_faces, tmp_path, words, message):
    assert message in refusal("predict", drawn_faces.parent / "s01", "--out", tmp_path, *words)


def test_someone_elses_table_is_not_overwritten(drawn_faces, tmp_path):
    (tmp_path / "predictions.csv").write_text("id,prediction\n")
    assert "--overwrite" in refusal(
        "predict", drawn_faces.parent, "--model", COLOUR, "--out", tmp_path
    )
    assert (tmp_path / "predictions.csv").read_text() == "id,prediction\n"


@pytest.mark.slow
def test_real_clips_keep_all_their_frames(real_data, mini_xception, tmp_path):
    done = predicted(real_data / "crema-d", mini_xception, tmp_path)
    index = csv.DictReader((real_data / "crema-d" / "index.csv").read_text().splitlines())
    assert [source["frames"] for source in done["sources"]] == [
        int(r["decoded_frames"]) for r in index
    ]
    assert sum(source["frames_without_face"] for source in done["sources"]) < 20
