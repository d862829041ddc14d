"""Where a face is in another image source: in a box, at five points, or yet to be found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import SampleError
from affectbench.core.hashing import fingerprint
from affectbench.core.records import Source
from affectbench.core.samples import Pixels

Box = tuple[int, int, int, int]  # left, top, right, bottom


def crop(image: Pixels, box: Box) -> Pixels:
    """The part of the box that lies inside the image."""
    left, top, right, bottom = (max(0, edge) for edge in box)
    return image[top:bottom, left:right].copy()


def inside(image: Pixels, box: Box) -> Pixels:
    """Like `crop`, for a box that someone else has given."""
    pixels = crop(image, box)
    if not pixels.size:
        raise SampleError("no_face", f"the box {box} lies outside the image")
    return pixels


@dataclass(frozen=True, slots=True)
class Cropped:
    source: Source
    box: Box

    def load(self) -> Pixels:
        return inside(self.source.load(), self.box)

    def digest(self) -> str:
        return fingerprint(self.source.digest(), self.box)


@dataclass(frozen=True, slots=True)
class Scene:
    """A picture in which the face is yet to be found."""

    source: Source

    def load(self) -> Pixels:
        pixels: Pixels = self.source.load()
        return pixels

    def digest(self) -> str:
        return self.source.digest()


@dataclass(frozen=True, slots=True)
class FivePoints:
    """x and y of two eyes, the nose and two mouth corners, in the pixels of the whole picture."""

    values: Sequence[float]

    def load(self) -> NDArray[np.float32]:
        """5 × 2, with the image-left one of each pair first, whatever the annotator called left."""
        points = np.array(self.values, np.float32).reshape(5, 2)
        for pair in (points[:2], points[3:]):
            pair[:] = pair[pair[:, 0].argsort()]
        return points

    def digest(self) -> str:
        return fingerprint(list(self.values))
