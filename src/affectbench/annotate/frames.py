"""A model on unlabelled pictures: every face of every frame, with its probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import are_units
from affectbench.core.errors import IncompleteError, InputError
from affectbench.core.parallel import BYTES_UNDER_WAY, batches_within, map_ahead, usable_cores
from affectbench.core.probabilities import NOT_LOGITS
from affectbench.core.progress import say
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.media.crops import Box, crop
from affectbench.media.video import Frame
from affectbench.models.in_memory import InMemory
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import OutputReader, declared_classes, gives_probabilities
from affectbench.models.user_code import reporting
from affectbench.preprocess.landmarks import find_faces
from affectbench.preprocess.streams import STREAM_INPUTS
from affectbench.preprocess.viola_jones import SMALLEST_FACE, detect_faces
from affectbench.scoring.decisions import decide
from affectbench.store.journal import Prediction, predictions_frame


@dataclass(frozen=True)
class Verdict:
    """`scores` is empty for a model that gives none, and `label` None where it gave no answer."""

    label: str | None = None
    scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Face:
    box: Box
    verdict: Verdict
    heat: NDArray[Any] | None = None


def watched_classes(model: LoadedModel) -> tuple[str, ...]:
    if model.trains_by_default:
        raise InputError(
            f"{model.name} is not trained. Train it with `run`, then give --model the "
            "model.toml under that run's jobs/fit-*/model/."
        )
    if model.info.output == "text" or are_units(model.info.classes or ["?"]):
        raise InputError(f"predict shows one class per face, which {model.name} does not give.")
    if unknown := set(model.info.inputs or ()) - {"image", *STREAM_INPUTS.values()}:
        raise InputError(f"predict makes no {min(unknown)}, which {model.name} reads. Use `run`.")
    return declared_classes(model.info, model.name, ())


class WarningReader(OutputReader):
    """Says once if logits look like probabilities, since `predict` has no result to warn in."""

    def __init__(self, model: LoadedModel, classes: tuple[str, ...]) -> None:
        super().__init__(model.name, classes, classes, model.info.output)
        self._unchecked = self._output == "logits"

    def read(self, output: Any, ids: Sequence[str]) -> list[Prediction]:
        answers = super().read(output, ids)
        if self._unchecked and any(answer.scores for answer in answers):
            self._unchecked = False
            if gives_probabilities(answers):
                say(f"Warning: {NOT_LOGITS}")
        return answers


def verdicts(
    model: LoadedModel, classes: tuple[str, ...], ids: Sequence[str], answers: Sequence[Prediction]
) -> list[Verdict]:
    """Decided by the same rules as in a run."""
    rows = predictions_frame(0, zip(ids, answers, strict=True))
    rows = rows.with_columns(gold=pl.lit(classes[0]))
    outcomes = decide(rows, classes, classes, output=model.info.output).outcomes
    found = []
    for row, (answer, chosen) in enumerate(zip(answers, outcomes.predicted.tolist(), strict=True)):
        scores = outcomes.scores[row].tolist() if outcomes.scores is not None else []
        named = dict(zip(classes, scores, strict=False)) if answer.scores is not None else {}
        found.append(Verdict(classes[chosen] if chosen >= 0 else answer.label, named))
    return found


def _mediapipe_boxes(pixels: Pixels) -> list[Box]:
    height, width = pixels.shape[:2]
    edges = (np.clip(face.box, 0, (width, height) * 2).tolist() for face in find_faces(pixels))
    return sorted((left, top, right, bottom) for left, top, right, bottom in edges)


_DETECTORS = {"viola-jones": detect_faces, "mediapipe": _mediapipe_boxes}


class Watcher:
    def __init__(self, model: LoadedModel, *, detect: str, explain: bool) -> None:
        self.classes = watched_classes(model)
        if explain and not model.info.explain:
            raise InputError(f"--explain needs a PyTorch model, and {model.name} is none.")
        self._model, self._detect = model, _DETECTORS.get(detect)
        self._explain = model.info.explain if explain else None
        self._reader = WarningReader(model, self.classes)

    def watch(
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
        ids = [f"{name}, frame {frame.index}, box {box}" for frame, box in places]
        samples = [
            Sample(Record(face_id, Target(), {"image": InMemory(crop(frame.pixels, box))}))
            for face_id, (frame, box) in zip(ids, places, strict=True)
        ]
        model = self._model.instance
        failures = reporting(self._model.name, IncompleteError, "The rows so far are written.")
        with chdir(self._model.folder), failures:
            answers = self._reader.read(model.predict(samples), ids)
            found = verdicts(self._model, self.classes, ids, answers)
            chosen = [self.classes.index(v.label) if v.label in self.classes else -1 for v in found]
            heats = self._explain(samples, chosen) if self._explain else [None] * len(samples)
        return list(map(Face, (box for _, box in places), found, heats))
