"""A model on unlabelled pictures: every face of every frame, with its probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import are_units
from affectbench.core.errors import IncompleteError, InputError
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.media.crops import Box, crop
from affectbench.media.video import Frame
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import OutputReader, declared_classes
from affectbench.models.user_code import reporting
from affectbench.preprocess.viola_jones import SMALLEST_FACE, detect_faces
from affectbench.scoring.decisions import decide
from affectbench.store.journal import predictions_frame


@dataclass(frozen=True)
class Face:
    """`scores` is empty for a model that gives none, and `label` None where it gave no answer."""

    box: Box
    label: str | None
    scores: dict[str, float] = field(default_factory=dict)
    heat: NDArray[Any] | None = None


@dataclass(frozen=True, slots=True)
class _InMemory:
    pixels: Pixels

    def load(self) -> Pixels:
        return self.pixels

    def digest(self) -> str:
        raise NotImplementedError("nothing is stored under a live frame's digest")


class Watcher:
    def __init__(self, model: LoadedModel, *, detect: bool, explain: bool) -> None:
        if model.trains_by_default:
            raise InputError(
                f"{model.name} is not trained. Train it with `run`, then give --model the "
                "model.toml under that run's jobs/fit-*/model/."
            )
        if model.attribute("output") == "text" or are_units(model.attribute("classes", ["?"])):
            raise InputError(f"predict shows one class per face, which {model.name} does not give.")
        if explain and not callable(model.attribute("explain")):
            raise InputError(f"--explain needs a PyTorch model, and {model.name} is none.")
        self._model, self._detect, self._explain = model, detect, explain
        self.classes = declared_classes(model.instance, model.name, ())
        self._reader = OutputReader(model.name, self.classes, self.classes)

    def watch(
        self, frames: Iterable[Frame], name: str, batch_size: int
    ) -> Iterator[tuple[Frame, list[Face]]]:
        """Every frame, in order. Detection runs ahead on other threads."""
        located = map_ahead(self._locate, frames, usable_cores() if batch_size > 1 else 1)
        while batch := list(islice(located, batch_size)):
            places = [(frame, box) for frame, boxes in batch for box in boxes]
            faces = iter(self._read(places, name) if places else ())
            for frame, boxes in batch:
                yield frame, list(islice(faces, len(boxes)))

    def _locate(self, frame: Frame) -> tuple[Frame, list[Box]]:
        height, width = frame.pixels.shape[:2]
        # A picture no larger than the smallest detectable face can only be a crop.
        if self._detect and max(height, width) > SMALLEST_FACE:
            return frame, detect_faces(frame.pixels)
        return frame, [(0, 0, width, height)]

    def _read(self, places: Sequence[tuple[Frame, Box]], name: str) -> list[Face]:
        ids = [f"{name}, frame {frame.index}, box {box}" for frame, box in places]
        samples = [
            Sample(Record(face_id, Target(), {"image": _InMemory(crop(frame.pixels, box))}))
            for face_id, (frame, box) in zip(ids, places, strict=True)
        ]
        model = self._model.instance
        with reporting(self._model.name, IncompleteError, "The rows so far are written."):
            answers = self._reader.read(model.predict(samples), ids)
            rows = predictions_frame(0, zip(ids, answers, strict=True))
            rows = rows.with_columns(gold=pl.lit(self.classes[0]))
            outcomes = decide(
                rows, self.classes, self.classes, output=self._model.attribute("output")
            ).outcomes
            chosen = outcomes.predicted.tolist()
            heats = model.explain(samples, chosen) if self._explain else [None] * len(samples)
        faces = []
        for row, ((_, box), answer, heat) in enumerate(zip(places, answers, heats, strict=True)):
            label = self.classes[chosen[row]] if chosen[row] >= 0 else answer.label
            scored = outcomes.scores is not None and answer.scores is not None
            scores = outcomes.scores[row].tolist() if outcomes.scores is not None and scored else []
            faces.append(Face(box, label, dict(zip(self.classes, scores, strict=False)), heat))
        return faces
