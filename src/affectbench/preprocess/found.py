"""What a face detector finds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.media.crops import Box

NO_POINTS: NDArray[np.floating[Any]] = np.zeros((0, 2))


@dataclass(frozen=True)
class Face:
    """`points` is 5 × 2 pixels: the eyes, the nose and the mouth's corners, image-left first."""

    box: Box
    points: NDArray[np.floating[Any]]
    score: float
