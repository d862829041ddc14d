"""Pictures as cameras and phones save them are read, or counted as unreadable."""

import cv2
import numpy as np
import pytest
from clips import BRIGHTNESS, flat
from command_line import cli_json
from PIL import Image

from affectbench.media.images import ImageFile


def run(folder):
    words = ("--model", BRIGHTNESS, "--detect", "none", "--data", folder / "data")
    return cli_json("run", "custom/emotion", *words, "--out", folder / "run")


@pytest.fixture
def happy(tmp_path):
    for name in ("happy", "sad"):
        (tmp_path / "data" / name).mkdir(parents=True)
    Image.fromarray(flat(20)).save(tmp_path / "data/sad/a.png")
    return tmp_path / "data/happy"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 3)])
def test_fewer_bits_in_a_file_of_sixteen(happy, tmp_path, shape, suffix):
    pixels = np.random.default_rng(0).integers(100, 256, shape, np.uint16)
    for bits in (8, 10, 12, 14, 16):
        cv2.imwrite(file := str(happy / f"{bits}.{suffix}"), pixels << (bits - 8))
        assert (ImageFile(file).load()[..., ::-1] == np.atleast_3d(pixels)).all()
    assert run(tmp_path)["correct"] == 6


def test_a_dark_picture_that_was_widened_stays_dark(tmp_path):
    Image.fromarray(np.array([[0, 3 * 257]], np.uint16)).save(tmp_path / "a.png")
    assert ImageFile(tmp_path / "a.png").load().max() == 3


def test_no_kind_of_picture_vanishes_from_the_count(happy, tmp_path):
    Image.fromarray(flat(200)).save(happy / "a.jp2")
    (happy / "b.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    result = run(tmp_path)
    assert (result["correct"], result["samples"], result["failures"]["unreadable"]) == (2, 3, 1)
    assert "Convert it" in result["failed_samples"][0]["detail"]


def test_deep_pictures_that_pillow_misreads_are_right_or_unreadable(tmp_path):
    import cv2
    import tifffile

    from affectbench.core.errors import SampleError

    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint16)
    cv2.imwrite(
        str(tmp_path / "a.jp2"),
        pixels[..., ::-1] << 4,
        [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000],
    )
    assert np.abs(ImageFile(tmp_path / "a.jp2").load() - pixels.astype(int)).max() <= 1
    tifffile.imwrite(tmp_path / "b.tif", pixels[..., 0] * 257, photometric="miniswhite")
    planes = np.moveaxis(pixels, 2, 0) * 257
    tifffile.imwrite(tmp_path / "c.tif", planes, photometric="rgb", planarconfig="separate")
    for name in ("b.tif", "c.tif"):
        with pytest.raises(SampleError, match="Convert it to PNG"):
            ImageFile(tmp_path / name).load()
