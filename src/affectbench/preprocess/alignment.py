"""A face as a detector finds it, and the upright square that its five points give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.core.samples import Pixels
from affectbench.media.crops import Box
from affectbench.media.images import opencv

Floats = NDArray[np.floating[Any]]
NO_POINTS: Floats = np.zeros((0, 2))


@dataclass(frozen=True)
class Face:
    """`points` is 5 × 2 pixels: the eyes, the nose and the mouth's corners, image-left first."""

    box: Box
    points: Floats
    score: float


@dataclass(frozen=True)
class Square:
    """A square of an image, in pixels. `angle` turns its x axis towards the image's y axis."""

    centre: Floats
    side: float
    angle: float = 0.0

    @property
    def box(self) -> Box:
        """The square before it is turned."""
        left, top = (round(edge - self.side / 2) for edge in self.centre.tolist())
        return left, top, left + round(self.side), top + round(self.side)

    def matrix(self, size: int) -> Floats:
        """2 × 3: from the pixels of a crop of that size to the image's."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * self.side / size
        return np.column_stack([turn, self.centre - turn @ (size / 2, size / 2)])

    def to_image(self, points: Floats, size: int) -> Floats:
        matrix = self.matrix(size)
        return points @ matrix[:, :2].T + matrix[:, 2]

    def cut(self, pixels: Pixels, size: int, *, black_borders: bool = False) -> Pixels:
        cv2 = opencv()
        border = cv2.BORDER_CONSTANT if black_borders else cv2.BORDER_REPLICATE
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(pixels, self.matrix(size), (size, size), None, flags, border)
        return np.asarray(cut, np.uint8)


# Where the eyes, the nose and the mouth's corners belong, as shares of the crop: brows to chin.
TEMPLATE = np.array([(0.32, 0.30), (0.68, 0.30), (0.50, 0.52), (0.355, 0.70), (0.645, 0.70)])


def fitted_square(points: Floats, template: Floats = TEMPLATE) -> Square:
    """The square that lays the template over the points best: shifted, turned and scaled."""
    # As complex numbers, a similarity is a straight line, whose slope holds scale and angle.
    wanted, found = (template - 0.5) @ (1, 1j), points @ (1, 1j)
    (slope, centre), *_ = np.linalg.lstsq(np.column_stack([wanted, np.ones(5)]), found)
    return Square(np.array([centre.real, centre.imag]), abs(slope), float(np.angle(slope)))


def aligned(pixels: Pixels, square: Square, size: int) -> Pixels:
    """A large face is cut larger and then averaged down, since skipping pixels would add noise."""
    factor = max(1, round(square.side / size))
    cut = square.cut(pixels, factor * size)
    return cut if factor == 1 else shrunk(cut, size, size)


def shrunk(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(opencv().resize(pixels, (width, height), interpolation=opencv().INTER_AREA))
