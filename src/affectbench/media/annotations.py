"""What a reader knows about where a face is, short of a box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectbench.core.hashing import fingerprint
from affectbench.core.records import Source
from affectbench.core.samples import Pixels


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
