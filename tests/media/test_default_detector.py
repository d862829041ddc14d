"""YuNet is the default. The downloads of all tests go to a port on loopback."""

import numpy as np
import pytest
from clips import BRIGHTNESS, write_clip
from command_line import cli, cli_json, refusal
from PIL import Image
from skimage.data import astronaut


@pytest.fixture
def predict(tmp_path):
    def words(picture):
        picture.save(tmp_path / "a.png")
        return "predict", tmp_path / "a.png", "--model", BRIGHTNESS, "--out", tmp_path / "out"

    return words


@pytest.mark.parametrize(("side", "angle"), [(200, 0), (512, 35)])
def test_small_and_tilted_faces_are_found(predict, yunet, side, angle):
    done = cli_json(*predict(Image.fromarray(astronaut()).resize((side, side)).rotate(angle)))
    assert [row["failure"] for row in done["rows"]] == [None]
    assert "YuNet" in done["choices"]["faces"]


def test_without_a_network_predict_goes_on_and_says_so(predict):
    done = cli_json(*predict(Image.fromarray(astronaut())))
    assert [row["failure"] for row in done["rows"]] == [None]
    assert "Viola-Jones" in done["choices"]["faces"]
    assert "Viola-Jones stood in for YuNet" in done["warnings"][0]


def test_a_small_crop_starts_no_download(predict):
    assert "Downloading" not in cli(*predict(Image.new("RGB", (48, 48)))).stderr


def test_without_a_network_a_scored_run_is_refused(tmp_path):
    for name in ("happy", "sad"):
        write_clip(tmp_path / "data" / name / "a.mov", [np.roll(astronaut(), len(name), 1)] * 4)
    words = ("--model", BRIGHTNESS, "--data", tmp_path / "data", "--out", tmp_path / "run")
    said = refusal("run", "custom/emotion", *words)
    assert "fetch yunet --from FOLDER" in " ".join(said.split())
