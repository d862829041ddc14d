import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from affectbench.core.errors import SampleError
from affectbench.media import images
from affectbench.media.images import decode_image

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8))


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def decoded(image, kind, **options):
    return decode_image(saved(image, kind, **options), "x")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation_turns_the_image_once(kind):
    image = Image.new("RGB", (40, 20))
    image.paste("white", (0, 0, 10, 10))
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = decoded(image, kind, exif=exif)
    assert pixels.shape == (40, 20, 3)
    assert pixels[2, -3].min() > 200
    assert pixels[2, 2].max() < 50


def test_every_kind_of_transparency_is_laid_over_white():
    rgba = Image.fromarray(np.array([[[255, 0, 0, 255], [0, 0, 255, 0]]], np.uint8))
    palette = Image.frombytes("P", (2, 1), b"\0\1")
    palette.putpalette([255, 0, 0, 0, 0, 255])
    for pixels in (
        decoded(rgba, "PNG"),
        decoded(palette, "PNG", transparency=1),
        decoded(rgba.convert("RGB"), "PNG", transparency=(0, 0, 255)),
    ):
        assert pixels.tolist() == [[[255, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_half_a_file_is_unreadable_whatever_a_model_told_pillow(monkeypatch, kind, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    data = saved(NOISE, kind, quality=100)
    with pytest.raises(SampleError, match=r"half\.img") as raised:
        decode_image(data[: len(data) // 2], "half.img")
    assert raised.value.kind == "unreadable"


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "BMP"), ("CMYK", "JPEG"), ("CMYK", "TIFF")])
def test_red_is_the_first_channel_by_path_and_from_bytes(tmp_path, mode, kind):
    data = saved(Image.new("RGB", (8, 8), "red").convert(mode), kind)
    (tmp_path / "red").write_bytes(data)
    for source in (images.ImageFile(tmp_path / "red"), images.ImageBytes(data, "red")):
        np.testing.assert_allclose(source.load()[0, 0], [255, 0, 0], atol=2)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    image = Image.fromarray(np.array([[0, 0x8080, 0xFFFF]], np.uint16))
    assert decoded(image, kind).tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_pixels_without_a_fixed_range_are_unreadable_not_black(dtype):
    with pytest.raises(SampleError, match="no fixed range"):
        decoded(Image.fromarray(np.full((2, 2), 200, dtype)), "TIFF")


@pytest.mark.parametrize("top", [255, 150, 1020])
def test_ascii_pgm_is_scaled_by_its_own_maximum(top):
    pixels = decode_image(f"P2\n# note\n3 1\n{top}\n0 {top // 3} {top}\n".encode(), "x")
    assert pixels[0, :, 0].tolist() == [0, 85, 255]


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP"]), st.integers(0, 200), st.integers(0, 255))
def test_a_damaged_byte_gives_rgb_pixels_or_a_sample_error(kind, position, value):
    data = bytearray(saved(NOISE, kind))
    data[position] = value
    try:
        pixels = decode_image(bytes(data), "x")
    except SampleError:
        return
    assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_pixel_text_is_read_row_by_row():
    assert images.PixelText("1 2 3 4", 2, "x").load()[..., 1].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("text", ["", "1 2 3", "1 2 3 256", "1 2 3 -1", "1 2 3 x", "1 2 3 0.5"])
def test_bad_pixel_text_is_unreadable(text):
    with pytest.raises(SampleError, match="row 7"):
        images.PixelText(text, 2, "row 7").load()
