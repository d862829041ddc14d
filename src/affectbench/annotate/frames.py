"""A model on unlabelled pictures: every face of every frame, with its probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from itertools import product, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.annotate.decisions import ROWS_KEPT, Decider, Decision
from affectbench.annotate.locating import FaceLocator, Located
from affectbench.annotate.tracking import Smoother, Tracker
from affectbench.core.errors import IncompleteError, InputError, NoHeatMapError
from affectbench.core.model import InMemory
from affectbench.core.parallel import (
    BYTES_UNDER_WAY,
    batches_within,
    is_ours,
    map_ahead,
    usable_cores,
)
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.media.video import Frame
from affectbench.models.user_code import reporting


@dataclass(frozen=True)
class Face:
    """A face in a frame. `heat` lies over its region, and `track` is None in a still."""

    located: Located
    decision: Decision
    track: int | None
    heat: NDArray[Any] | None = None


class FaceAnnotator:
    """Finds and follows the faces in frames, and has each one decided."""

    def __init__(
        self, decider: Decider, *, detect: str | None, explain: bool, smooth: float | None
    ) -> None:
        model = decider.model
        if explain and not decider.classes:
            raise InputError(
                f"--explain shows the evidence for a class, and {model.name} has none."
            )
        self._decider, self._explains, self.smooth = decider, explain, smooth
        self._own_maps = model.info.explain
        self.locator = FaceLocator(model, detect)
        self.guessed_landmarks = self.unanswered = 0

    @property
    def explained_by(self) -> str | None:
        if not self._explains:
            return None
        if not self._own_maps:
            return "occlusion"
        return "Grad-CAM" if is_ours(self._own_maps) else "the model's own"

    def annotate(
        self, frames: Iterable[Frame], name: str, batch_size: int, *, moves: bool
    ) -> Iterator[tuple[Frame, list[Face]]]:
        """Every frame, in order. Detection runs ahead on other threads."""

        def locate(frame: Frame) -> tuple[Frame, list[Located]]:
            return frame, self.locator.locate(frame.pixels, tracked=moves)

        tracker, smoother = Tracker(), Smoother(self.smooth) if self.smooth and moves else None
        workers = usable_cores() if batch_size > 1 else 1
        located = map_ahead(locate, frames, workers, lambda frame: frame.pixels.nbytes)
        most_bytes = BYTES_UNDER_WAY // 2  # The faces are copied out of their frames.
        for batch in batches_within(located, batch_size, lambda f: f[0].pixels.nbytes, most_bytes):
            records = [
                [_record(name, frame, *one) for one in enumerate(found)] for frame, found in batch
            ]
            every = [record for own in records for record in own]
            decisions = iter(self._decider.decide(every) if every else ())
            for (frame, found), own in zip(batch, records, strict=True):
                self.guessed_landmarks += sum(one.guessed_landmarks for one in found)
                raw = shown = [next(decisions) for _ in found]
                self.unanswered += sum(bool(one.failure) for one in raw)
                tracks = _tracks(tracker, frame, found) if moves else []
                if smoother:
                    pairs = zip(tracks, raw, strict=True)
                    shown = [smoother.smoothed(track, frame.seconds, one) for track, one in pairs]
                heats = map(self._heat, own, raw, shown)
                yield frame, list(map(Face, found, shown, tracks if moves else repeat(None), heats))

    def _heat(self, record: Record, raw: Decision, shown: Decision) -> NDArray[Any] | None:
        model, outputs = self._decider.model, self._decider.outputs
        if not (self._explains and shown.label):
            return None
        if self._own_maps and shown.label in outputs:
            try:
                with chdir(model.folder), reporting(model.name, IncompleteError, ROWS_KEPT):
                    [heat] = self._own_maps([Sample(record)], [outputs.index(shown.label)])
                    return np.asarray(heat)
            except NoHeatMapError:
                self._own_maps = None
        return occlusion_map(self._decider, record, raw, shown.label)


def _record(name: str, frame: Frame, number: int, face: Located) -> Record:
    inputs = {key: InMemory(value) for key, value in face.inputs.items()}
    return Record(f"{name}, frame {frame.index}, face {number}", Target(), inputs)


def _tracks(tracker: Tracker, frame: Frame, found: Sequence[Located]) -> list[int]:
    """A whole frame is always the same person."""
    sightings = [one.sighting for one in found if one.sighting]
    return (
        [0]
        if len(sightings) < len(found)
        else tracker.follow(frame.seconds, sightings, frame.pixels)
    )


# Occlusion (Zeiler and Fergus 2014): the face is a grid of cells,
# and a patch of 2 × 2 cells visits every place on it.
CELLS, _PATCH = 8, 2


@dataclass(frozen=True, slots=True)
class _Covered:
    pixels: Pixels
    colour: NDArray[Any]
    row: int
    column: int

    def load(self) -> Pixels:
        covered, (height, width) = self.pixels.copy(), self.pixels.shape[:2]
        top, bottom = (cell * height // CELLS for cell in (self.row, self.row + _PATCH))
        left, right = (cell * width // CELLS for cell in (self.column, self.column + _PATCH))
        covered[top:bottom, left:right] = self.colour
        return covered

    def digest(self) -> str:
        raise NotImplementedError("nothing is stored of a covered face")


def _support(decision: Decision, label: str) -> float:
    """For a model that gives only names, 1 or 0."""
    return decision.scores.get(label, float(decision.label == label))


def occlusion_map(decider: Decider, record: Record, whole: Decision, label: str) -> NDArray[Any]:
    """Per cell, the mean fall of the label's score over the patches that cover it."""
    pixels = record.inputs["image"].load()
    colour = pixels.mean(axis=(0, 1)).round()
    places = list(product(range(CELLS - _PATCH + 1), repeat=2))
    covered = [
        replace(
            record,
            id=f"{record.id}, covered at {place}",
            inputs={**record.inputs, "image": _Covered(pixels, colour, *place)},
        )
        for place in places
    ]
    falls, visits = np.zeros((2, CELLS, CELLS))
    for (row, column), decision in zip(places, decider.decide(covered), strict=True):
        cells = np.s_[row : row + _PATCH, column : column + _PATCH]
        falls[cells] += _support(whole, label) - _support(decision, label)
        visits[cells] += 1
    heat: NDArray[Any] = (falls / visits).clip(0)
    return heat
