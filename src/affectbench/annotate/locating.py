"""From a frame to its faces, each with the inputs that the model reads."""

import threading
from dataclasses import dataclass, replace
from typing import Any

from affectbench.annotate.tracking import Sighting
from affectbench.core.errors import IncompleteError
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box
from affectbench.models.loading import LoadedModel
from affectbench.preprocess.alignment import NO_POINTS, Face, Square
from affectbench.preprocess.detectors import (
    BY_NAME,
    MEDIAPIPE,
    USUAL_CROP,
    VIOLA_JONES,
    YUNET,
    FaceDetector,
    cut,
    unmet,
)
from affectbench.preprocess.face_regions import MEAN_LANDMARKS, padded, shares_of
from affectbench.preprocess.viola_jones import SMALLEST_FACE
from affectbench.preprocess.yunet import WEIGHTS


@dataclass(frozen=True)
class Located:
    """`box` is the detector's, and `region` the part of the frame that the model's image shows."""

    box: Box
    region: Box | Square
    inputs: dict[str, Any]
    sighting: Sighting | None
    guessed_landmarks: bool = False


class FaceLocator:
    """The detector is the one asked for, else the model's own, else YuNet."""

    inputs = frozenset(("image", "landmarks"))

    def __init__(self, model: LoadedModel, detect: str | None) -> None:
        self._crop = model.face_crop or USUAL_CROP
        self._landmarks = "landmarks" in (model.info.inputs or ())
        named = detect or self._crop.detector or (MEDIAPIPE.name if self._landmarks else None)
        self._named, self._model = named, model
        self._choosing = threading.Lock()
        self.detector = BY_NAME.get(named or YUNET.name)
        self._offline: list[str] = []

    @property
    def warnings(self) -> list[str]:
        unaligned = unmet(self._model.name, self._model.face_crop, self.detector)
        return [*self._offline, *filter(None, [unaligned])]

    def _ready_detector(self) -> FaceDetector | None:
        """Only a picture that must be searched starts a download."""
        with self._choosing:
            try:
                if not self._named:
                    self._named = YUNET.name
                    WEIGHTS.file()
            except IncompleteError as error:
                self.detector = VIOLA_JONES
                self._offline.append(
                    f"Viola-Jones stood in for YuNet, and finds fewer faces. {error}"
                )
        return self.detector

    def describe(self) -> str:
        if not self.detector:
            return "each picture is one face"
        cut = "padded box" if self._landmarks else self.detector.settled(self._crop).describe()
        return f"{self.detector.description}; {cut}"

    def locate(self, pixels: Pixels, *, tracked: bool) -> list[Located]:
        """From left to right."""
        # A picture no larger than Viola-Jones's smallest face is taken for a crop.
        if max(pixels.shape[:2]) <= SMALLEST_FACE or not (detector := self._ready_detector()):
            return [self._whole(pixels)]
        found = [self._cut(pixels, face, detector) for face in detector.find(pixels)]
        if tracked:
            found = [replace(one, sighting=Sighting.of(pixels, one.box)) for one in found]
        return sorted(found, key=lambda one: one.box)

    def _whole(self, pixels: Pixels) -> Located:
        box, points = (0, 0, pixels.shape[1], pixels.shape[0]), NO_POINTS
        if self._landmarks and self.detector and self.detector.has_points:
            points = next((face.points for face in self.detector.find(pixels)), NO_POINTS)
        return self._with_landmarks(
            Located(box, box, {"image": pixels.copy()}, None), pixels, points
        )

    def _cut(self, pixels: Pixels, face: Face, detector: FaceDetector) -> Located:
        region = (
            padded(detector.square_box(face))  # As cross-domain benchmarks cut their faces.
            if self._landmarks
            else detector.region(face, self._crop)
        )
        shown = region if isinstance(region, Square) else _within(region, pixels)
        located = Located(_within(face.box, pixels), shown, {"image": cut(pixels, region)}, None)
        return self._with_landmarks(located, pixels, face.points)

    def _with_landmarks(self, located: Located, pixels: Pixels, points: Any) -> Located:
        if not self._landmarks or isinstance(region := located.region, Square):
            return located
        size = pixels.shape[1], pixels.shape[0]
        shares = shares_of(points, region, size) if len(points) else None
        inputs = located.inputs | {"landmarks": MEAN_LANDMARKS.copy() if shares is None else shares}
        return replace(located, inputs=inputs, guessed_landmarks=shares is None)


def _within(box: Box, pixels: Pixels) -> Box:
    ends = pixels.shape[1::-1] * 2
    left, top, right, bottom = (min(max(int(e), 0), end) for e, end in zip(box, ends, strict=True))
    return left, top, right, bottom
