"""A model on unlabelled pictures: every face of every frame, with its probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.annotate.decisions import ROWS_KEPT, Decider, Decision
from affectbench.core.errors import IncompleteError, InputError
from affectbench.core.parallel import BYTES_UNDER_WAY, batches_within, map_ahead, usable_cores
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.media.crops import Box, crop
from affectbench.media.video import Frame
from affectbench.models.in_memory import InMemory
from affectbench.models.user_code import reporting
from affectbench.preprocess.landmarks import find_faces
from affectbench.preprocess.viola_jones import SMALLEST_FACE, detect_faces


@dataclass(frozen=True)
class Face:
    """A face in a frame. `heat` is its Grad-CAM map."""

    box: Box
    decision: Decision
    heat: NDArray[Any] | None = None


def _mediapipe_boxes(pixels: Pixels) -> list[Box]:
    height, width = pixels.shape[:2]
    edges = (np.clip(face.box, 0, (width, height) * 2).tolist() for face in find_faces(pixels))
    return sorted((left, top, right, bottom) for left, top, right, bottom in edges)


_DETECTORS = {"viola-jones": detect_faces, "mediapipe": _mediapipe_boxes}


class FaceAnnotator:
    """Finds the faces in frames, and has each one decided."""

    def __init__(self, decider: Decider, *, detect: str, explain: bool) -> None:
        model = decider.model
        if explain and not model.info.explain:
            raise InputError(f"--explain needs a PyTorch model, and {model.name} is none.")
        if explain and not decider.classes:
            raise InputError(
                f"--explain shows the evidence for a class, and {model.name} has none."
            )
        self._decider, self._detect = decider, _DETECTORS.get(detect)
        self._explain = model.info.explain if explain else None

    def annotate(
        self, frames: Iterable[Frame], name: str, batch_size: int
    ) -> Iterator[tuple[Frame, list[Face]]]:
        """Every frame, in order. Detection runs ahead on other threads."""
        workers = usable_cores() if batch_size > 1 else 1
        located = map_ahead(self._locate, frames, workers, lambda frame: frame.pixels.nbytes)
        most_bytes = BYTES_UNDER_WAY // 2  # The faces are copied out of their frames.
        for batch in batches_within(located, batch_size, lambda f: f[0].pixels.nbytes, most_bytes):
            places = [(frame, box) for frame, boxes in batch for box in boxes]
            faces = iter(self._read(places, name) if places else ())
            for frame, boxes in batch:
                yield frame, list(islice(faces, len(boxes)))

    def _locate(self, frame: Frame) -> tuple[Frame, list[Box]]:
        height, width = frame.pixels.shape[:2]
        # A picture no larger than the smallest detectable face can only be a crop.
        if self._detect and max(height, width) > SMALLEST_FACE:
            return frame, self._detect(frame.pixels)
        return frame, [(0, 0, width, height)]

    def _read(self, places: Sequence[tuple[Frame, Box]], name: str) -> list[Face]:
        model, classes, records = self._decider.model, self._decider.outputs, []
        for frame, box in places:
            inputs = {"image": InMemory(crop(frame.pixels, box))}
            records.append(Record(f"{name}, frame {frame.index}, box {box}", Target(), inputs))
        found = self._decider.decide(records)
        chosen = [classes.index(one.label) if one.label in classes else -1 for one in found]
        samples = list(map(Sample, records))
        with chdir(model.folder), reporting(model.name, IncompleteError, ROWS_KEPT):
            heats = self._explain(samples, chosen) if self._explain else [None] * len(samples)
        return list(map(Face, (box for _, box in places), found, heats))
