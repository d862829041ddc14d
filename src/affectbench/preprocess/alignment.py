"""An upright face crop of a fixed size, from five landmarks."""

import numpy as np

from affectbench.core.registry import CORE, require
from affectbench.core.samples import Pixels
from affectbench.preprocess.litert import Floats, Square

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
    if factor == 1:
        return cut
    require(CORE, "cv2")
    import cv2

    return np.asarray(cv2.resize(cut, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
