"""What happens to faces, and a sample to whose pictures it happens.

A perturbation takes a picture, a severity, the face's box and a generator. Lengths are shares of
the face's size, so a severity means the same at any resolution.
"""

import io
import math
import zlib
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from affectbench.core import registry
from affectbench.core.errors import ModelError, describe_failure
from affectbench.core.hashing import derived_seed, digest_bytes, fingerprint
from affectbench.core.perturbing import Perturbation
from affectbench.core.records import Record, Source
from affectbench.core.samples import Pixels

# Left, top, right and bottom, in pixels.
FaceBox = tuple[float, float, float, float]
# The cells of noise across a face, and its pixels while it is compressed.
_NOISE_CELLS, _JPEG_PIXELS = 48, 96
_MASK_COLOURS = ((150, 195, 225), (235, 235, 235), (35, 35, 40))


def _size(face: FaceBox) -> float:
    return min(face[2] - face[0], face[3] - face[1])


def _scaled(picture: Image.Image, face: FaceBox, pixels: int) -> tuple[int, int]:
    """The picture's size if its face had that many pixels."""
    width, height = (max(1, round(side * pixels / _size(face))) for side in picture.size)
    return width, height


def blur(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    deviation = (0.01, 0.02, 0.03, 0.045, 0.06)[severity - 1] * _size(face)
    return picture.filter(ImageFilter.GaussianBlur(deviation))


def noise(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    """The same in all channels, or a model of grey pictures would average it away."""
    # The frames of a clip share their generator, and must not share their noise.
    rng = np.random.default_rng([int(rng.integers(2**32)), zlib.crc32(picture.tobytes())])
    cells = rng.standard_normal(_scaled(picture, face, _NOISE_CELLS)[::-1], np.float32)
    grain = np.asarray(Image.fromarray(cells).resize(picture.size, Image.Resampling.BICUBIC))
    noisy = np.asarray(picture) + (5, 10, 16, 25, 40)[severity - 1] * grain[..., None]
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def jpeg(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    stream, quality = io.BytesIO(), (25, 15, 10, 6, 3)[severity - 1]
    picture.resize(_scaled(picture, face, _JPEG_PIXELS)).save(stream, "JPEG", quality=quality)
    return Image.open(stream).resize(picture.size)


def low_resolution(
    picture: Image.Image, severity: int, face: FaceBox, rng: Generator
) -> Image.Image:
    pixels = (32, 24, 16, 12, 8)[severity - 1]
    if pixels >= _size(face):
        return picture
    small = picture.resize(_scaled(picture, face, pixels), Image.Resampling.BOX)
    return small.resize(picture.size, Image.Resampling.BILINEAR)


def dark(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    factor = (0.7, 0.5, 0.35, 0.22, 0.12)[severity - 1]
    return Image.fromarray((np.asarray(picture) * np.float32(factor)).round().astype(np.uint8))


def roll(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    degrees = (5, 10, 20, 30, 45)[severity - 1] * (1 if rng.random() < 0.5 else -1)
    return _moved(picture, math.radians(degrees), 1, (0, 0))


def crop_shift(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    share, direction = 0.04 * severity, rng.uniform(0, 2 * math.pi)
    shift = share * _size(face) * math.cos(direction), share * _size(face) * math.sin(direction)
    return _moved(picture, 0, 1 + share * (1 if rng.random() < 0.5 else -1), shift)


def _moved(
    picture: Image.Image, angle: float, zoom: float, shift: tuple[float, float]
) -> Image.Image:
    """About its centre. What lay outside the picture is unknown, so its edge is repeated."""
    edge, (x, y) = max(picture.size) // 2, (side / 2 for side in picture.size)
    padded = np.pad(np.asarray(picture), ((edge, edge), (edge, edge), (0, 0)), mode="edge")
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    across = cos, sin, edge + x + shift[0] - cos * x - sin * y
    down = -sin, cos, edge + y + shift[1] + sin * x - cos * y
    return Image.fromarray(padded).transform(
        picture.size, Image.Transform.AFFINE, (*across, *down), Image.Resampling.BICUBIC
    )


def _placed(face: FaceBox, *shares: tuple[float, float]) -> list[tuple[float, float]]:
    left, top, right, bottom = face
    return [(left + x * (right - left), top + y * (bottom - top)) for x, y in shares]


def mask(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    """From over the mouth alone to just below the eyes."""
    top = (0.66, 0.61, 0.56, 0.51, 0.46)[severity - 1]
    half = [(0.46, top), (0.14, top + 0.06), (0.17, 0.84), (0.34, 1.0)]
    outline = _placed(face, *half, *((1 - x, y) for x, y in reversed(half)))
    ImageDraw.Draw(picture).polygon(outline, _MASK_COLOURS[rng.integers(len(_MASK_COLOURS))])
    return picture


def sunglasses(picture: Image.Image, severity: int, face: FaceBox, rng: Generator) -> Image.Image:
    """From small and tinted to black and over the brows."""
    opacity = (130, 175, 215, 245, 255)[severity - 1]
    wide, high = 0.125 + 0.01 * severity, 0.065 + 0.015 * severity
    cover = Image.new("L", picture.size)
    pen = ImageDraw.Draw(cover)
    pen.rectangle(_placed(face, (0.12, 0.35), (0.88, 0.365)), opacity)
    for x in (0.32, 0.68):
        pen.ellipse(_placed(face, (x - wide, 0.38 - high), (x + wide, 0.38 + high)), opacity)
    picture.paste((15, 15, 15), mask=cover)
    return picture


PICTURES = ("image", "onset", "clip", "face", "faces")
_function = cache(partial(registry.load, "perturbations"))


@dataclass(frozen=True, slots=True)
class _Perturbed:
    """A face takes the whole picture, but for the share `margin` of its side on each side."""

    source: Source
    perturbation: Perturbation
    seed: int
    margin: float

    def load(self) -> Pixels | None:
        if (pixels := self.source.load()) is None:
            return None
        change = partial(_changed, self.perturbation, self.seed, self.margin)
        return change(pixels) if pixels.ndim == 3 else np.stack([*map(change, pixels)])

    def digest(self) -> str:
        return fingerprint(self.source.digest(), self.perturbation, self.seed, self.margin)


def _changed(perturbation: Perturbation, seed: int, margin: float, pixels: Pixels) -> Pixels:
    """Each frame of a clip gets a generator in the same state, and so the same angle."""
    name, picture = perturbation.name, Image.fromarray(pixels)
    left, top = (side * margin / (1 + 2 * margin) for side in picture.size)
    face = left, top, picture.width - left, picture.height - top
    try:
        result = _function(name)(picture, perturbation.severity, face, np.random.default_rng(seed))
    except Exception as error:
        raise ModelError(f"The perturbation {name} failed: {describe_failure(error)}") from None
    changed = np.array(result)
    if changed.shape != pixels.shape or changed.dtype != np.uint8:
        raise ModelError(f"The perturbation {name} must return an RGB image of the same size.")
    return changed


def perturbed(record: Record, perturbation: Perturbation | None, margin: float = 0) -> Record:
    """Chance depends on the sample alone, so every model and severity gets the same draw."""
    if not perturbation:
        return record
    seed = derived_seed(0, f"{perturbation.name}:{record.id}")
    inputs = {
        name: _Perturbed(source, perturbation, seed, margin) if name in PICTURES else source
        for name, source in record.inputs.items()
    }
    return replace(record, inputs=inputs)


def effect_digest(perturbation: Perturbation) -> str:
    """Of what it does to a pattern, so that an edited plug-in never reuses stored answers."""
    pattern = (np.arange(64 * 64 * 3) ** 2 % 251).astype(np.uint8).reshape(64, 64, 3)
    return digest_bytes(_changed(perturbation, 0, 0, pattern).tobytes())
