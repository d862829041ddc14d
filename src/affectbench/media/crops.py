"""A box cut out of another image source."""

from dataclasses import dataclass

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
