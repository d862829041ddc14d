"""The face detectors that --detect names, and cutting out the faces that they find."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from affectbench.core.errors import SampleError
from affectbench.core.image_spec import FaceCrop
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop
from affectbench.preprocess import litert, viola_jones, yunet
from affectbench.preprocess.alignment import Face, Square, aligned, fitted_square

_LARGEST_ALIGNED = 512
USUAL_CROP = FaceCrop()


@dataclass(frozen=True)
class FaceDetector:
    """`find` gives the largest face first. `description` goes into results and cache keys.

    Most models know square boxes, so a detector with `tall_boxes` aligns its faces by default.
    """

    name: str
    description: str
    find: Callable[[Pixels], list[Face]]
    has_points: bool = True
    tall_boxes: bool = False

    def largest(self, pixels: Pixels) -> Face:
        for face in self.find(pixels):
            return face
        raise SampleError("no_face", "no face found")

    def square_box(self, face: Face) -> Box:
        return _squared(face.box) if self.tall_boxes else face.box

    def settled(self, wanted: FaceCrop) -> FaceCrop:
        """The crop that this detector gives a model. Without points it can't align."""
        if wanted.aligns or (self.tall_boxes and not wanted.crop):
            if self.has_points:
                return FaceCrop(None, "aligned", wanted.margin, wanted.points)
            wanted = replace(wanted, crop="box", points=None)
        return FaceCrop(None, wanted.crop or "box", wanted.margin)

    def region(self, face: Face, wanted: FaceCrop) -> Box | Square:
        """The part of the picture that a model gets."""
        rule = self.settled(wanted)
        if rule.aligns:
            square = fitted_square(face.points, np.array(rule.points or yunet.FER2013_POINTS))
            return replace(square, side=max(1.0, square.side * (1 + 2 * rule.margin)))
        left, top, right, bottom = _squared(face.box) if rule.crop == "square" else face.box
        across, down = round((right - left) * rule.margin), round((bottom - top) * rule.margin)
        return left - across, top - down, right + across, bottom + down

    def largest_cut(self, pixels: Pixels, wanted: FaceCrop) -> Pixels:
        return cut(pixels, self.region(self.largest(pixels), wanted))


def cut(pixels: Pixels, region: Box | Square) -> Pixels:
    """At the picture's own scale. A box ends at the picture's edge, and a square repeats it."""
    if isinstance(region, Square):
        return aligned(pixels, region, min(round(region.side), _LARGEST_ALIGNED))
    return crop(pixels, region)


def _squared(box: Box) -> Box:
    """About the same centre, with the mean of width and height as its side."""
    left, top, right, bottom = box
    side = round((right - left + bottom - top) / 2)
    left, top = round((left + right - side) / 2), round((top + bottom - side) / 2)
    return left, top, left + side, top + side


VIOLA_JONES = FaceDetector("viola-jones", viola_jones.DESCRIPTION, viola_jones.find_faces, False)
MEDIAPIPE = FaceDetector("mediapipe", litert.DESCRIPTION, litert.find_faces)
YUNET = FaceDetector("yunet", yunet.DESCRIPTION, yunet.find_faces, tall_boxes=True)
BY_NAME = {detector.name: detector for detector in (VIOLA_JONES, YUNET, MEDIAPIPE)}
WITH_POINTS = (MEDIAPIPE.name, YUNET.name)


def point_detector(detect: str | None) -> FaceDetector:
    """For work that needs five points."""
    return YUNET if detect == YUNET.name else MEDIAPIPE


def unmet(model: str, wanted: FaceCrop | None, detector: FaceDetector | None) -> str | None:
    """A warning for a model that was made for aligned faces, and does not get them."""
    if not (wanted and wanted.aligns and wanted.detector) or (detector and detector.has_points):
        return None
    given = f"the boxes of {detector.name}" if detector else "these pictures as they are"
    return (
        f"{model} expects faces that are aligned to five points, and gets {given}. It may do "
        f"worse than it can. On photos and videos, --detect {wanted.detector} aligns them."
    )
