"""`load`: a model for pictures that a program holds in memory."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from affectbench.annotate.decisions import Decider
from affectbench.annotate.faces import DecidedFace, FaceReader
from affectbench.annotate.locating import FaceLocator
from affectbench.core.errors import DataError, ModelError, OptionError, require_choice
from affectbench.core.options import DETECTORS
from affectbench.core.samples import Pixels
from affectbench.media.images import ImageArray
from affectbench.media.video import Frame
from affectbench.models.loading import load_model


@dataclass(frozen=True)
class Face:
    """A face in a picture. `box` is left, top, right and bottom, in pixels.

    `scores` has each class, and `numbers` any other output, such as valence or an action unit.
    `confidence` is the top class's probability. Without a `label`, `failure` is `abstained`, or
    says why the model gave no answer. `track` stays the same while a person is followed.
    """

    box: tuple[int, int, int, int]
    label: str | None
    scores: dict[str, float]
    track: int
    confidence: float | None
    numbers: dict[str, float]
    failure: str | None


class FacePredictor:
    """What `load` returns. It remembers the last frames, so give each camera its own."""

    def __init__(
        self, decider: Decider, detect: str | None, smooth: float | None, least: float | None
    ) -> None:
        self.classes = decider.classes
        self._decider, self._smooth, self._least = decider, smooth, least
        self._locator, self._told = FaceLocator(decider.model, detect), set[str]()
        self._frames, self._seconds = 0, math.inf

    def __call__(self, picture: Any, seconds: float | None = None) -> list[Face]:
        """The faces, from left to right, of a PIL image or of an RGB or grey array of bytes.

        `seconds` is the frame's time in its video, and by default the clock's. A time before the
        last call's begins a new video.
        """
        seconds = time.monotonic() if seconds is None else seconds
        frame = Frame(self._frames, seconds, _pixels(picture))
        if seconds < self._seconds:
            self._reader = FaceReader(self._decider, "the picture", self._smooth, moves=True)
        self._frames, self._seconds = self._frames + 1, seconds
        found = self._locator.locate(frame.pixels, tracked=True)
        for warning in {*self._locator.warnings} - self._told:
            self._told.add(warning)
            warnings.warn(warning, stacklevel=2)
        with self._decider.model.watch:
            [faces] = self._reader.read([(frame, found)])
        return [self._face(face) for face in faces]

    def _face(self, face: DecidedFace) -> Face:
        decision, sure = face.decision, self._decider.confidence(face.decision)
        label, failure = decision.label, decision.failure
        if self._least is not None and not failure:
            if sure is None and (label or not self.classes):
                raise ModelError(
                    f"min_confidence needs the probabilities of classes, and "
                    f"{self._decider.model.name} gives none. Drop it, or have the model return "
                    'scores and declare output = "probabilities" or "logits".'
                )
            if (sure or 0) < self._least:
                label, failure = None, "abstained"
        box, track = face.located.box, face.track or 0
        return Face(box, label, decision.scores, track, sure, decision.numbers, failure)


def _pixels(picture: Any) -> Pixels:
    if picture is None or isinstance(picture, str | bytes | PathLike):
        raise DataError(
            f"The picture is {picture!r:.60}, and must be an array or a PIL image. For a file, "
            "give PIL.Image.open(path), or use `predict`."
        )
    if isinstance(picture, Image.Image) and 0 in picture.size:
        raise DataError("The picture has no pixels. Check the box that it was cut by.")
    upright = ImageOps.exif_transpose(picture) if isinstance(picture, Image.Image) else picture
    try:
        image = ImageArray.of(upright)
    except ValueError as error:
        raise DataError(f"This can't be read: {error}") from None
    return np.ascontiguousarray(image.pixels) if image.pixels.shape[2] == 3 else image.load()


def load(
    model: Any,
    detect: str | None = None,
    *,
    min_confidence: float | None = None,
    smooth: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> FacePredictor:
    """A function from a picture in memory to its faces, which it tracks from call to call.

    It writes nothing. Where the top class's probability is under `min_confidence`, a face gets no
    label. The other arguments are those of `predict`.
    """
    require_choice("detect", detect, DETECTORS)
    if not (min_confidence is None or 0 <= min_confidence <= 1):
        raise OptionError(f"min_confidence is a probability from 0 to 1, not {min_confidence}.")
    if not (smooth is None or 0 < smooth < math.inf):
        raise OptionError("smooth takes seconds above 0.")
    decider = Decider(loaded := load_model(model, settings or {}, None))
    if unmade := {*(loaded.info.inputs or ())} - FaceLocator.inputs:
        raise ModelError(
            f"load is for models of single faces, and {loaded.name} reads {min(unmade)}. "
            "Use `predict` on a file."
        )
    return FacePredictor(decider, detect, smooth, min_confidence)
