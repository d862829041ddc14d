"""A model on unlabelled pictures: every face of every frame, with its probabilities."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.annotate.decisions import ROWS_KEPT, Decider, Decision
from affectbench.annotate.faces import DecidedFace, FaceReader
from affectbench.annotate.locating import FaceLocator, Located
from affectbench.annotate.output import (
    Annotator,
    Asked,
    Output,
    SourceSummary,
    labelled,
    picture_files,
)
from affectbench.annotate.pictures import Pictures
from affectbench.core.errors import (
    IncompleteError,
    NoHeatMapError,
    OptionError,
    counted,
)
from affectbench.core.options import YUNET_HINT
from affectbench.core.parallel import (
    BYTES_UNDER_WAY,
    batches_within,
    is_ours,
    map_ahead,
    usable_cores,
)
from affectbench.core.records import Record
from affectbench.core.samples import Pixels, Sample
from affectbench.media.drawing import Canvas
from affectbench.media.video import Frame
from affectbench.models.user_code import reporting
from affectbench.preprocess.alignment import Square
from affectbench.preprocess.detectors import YUNET
from affectbench.reporting.timeline import Timeline

_FRAMES_PER_BATCH = 8


class FaceAnnotator(Annotator):
    """Finds and follows the faces in frames, and has each one decided."""

    inputs = FaceLocator.inputs

    def __init__(self, decider: Decider, asked: Asked) -> None:
        model = decider.model
        if asked.explain and not asked.annotate:
            raise OptionError("--explain draws on the annotated pictures. Drop --no-annotate.")
        if asked.explain and not decider.classes:
            raise OptionError(
                f"--explain shows the evidence for a class, and {model.name} has none."
            )
        self._decider, self._asked, self.smooth = decider, asked, asked.smooth
        self._own_maps = model.info.explain
        self.locator = FaceLocator(model, asked.detect)
        self.columns = ["track", "smoothed_seconds"] if asked.smooth else ["track"]
        self.guessed_landmarks = self.unanswered = 0

    def choices(self, *, moves: bool) -> dict[str, str]:
        own = self._own_maps and ("Grad-CAM" if is_ours(self._own_maps) else "the model's own")
        choices = {
            "faces": self.locator.describe(),
            "frames": moves and self._asked.every > 1 and f"one in {self._asked.every}",
            "smoothing": moves and self.smooth and f"over each track's last {self.smooth:g} s",
            "heat maps": self._asked.explain and (own or "occlusion"),
        }
        return {key: text for key, text in choices.items() if isinstance(text, str)}

    def warnings(self, summaries: Sequence[SourceSummary]) -> list[str]:
        locator, found = self.locator, []
        if self.unanswered:
            found.append(f"The model gave no answer for {counted(self.unanswered, 'face')}.")
        if self.guessed_landmarks:
            faces = counted(self.guessed_landmarks, "face")
            found.append(f"No landmarks were found on {faces}, so mean positions stand in.")
        missed = sum(one.frames_without_face for one in summaries)
        if missed and locator.detector != YUNET:
            found.append(f"No face was found in {counted(missed, 'picture')}.{YUNET_HINT}")
        return [*locator.warnings, *found]

    def write(self, output: Output, pictures: Pictures) -> SourceSummary:
        """Write a row per face and frame, the annotated picture, and for a video its timeline."""
        summary, live = SourceSummary(pictures.name), pictures.file is None
        timeline = Timeline((*output.classes, *output.numbers))
        with ExitStack() as stack:
            show = output.display(pictures, summary, stack.enter_context(ExitStack()))
            if live:
                stack.enter_context(suppress(KeyboardInterrupt))  # The way to stop a camera.
            frames = stack.enter_context(closing(output.frames(pictures, summary)))
            for frame, faces in self._faces(frames, pictures):
                summary.frames += 1
                place = (summary.source, frame.index, round(frame.seconds, 3))
                if not faces:
                    summary.frames_without_face += 1
                    output.write(place, Decision(failure="no_face"))
                for number, face in enumerate(faces):
                    where = (*place, number, *face.located.box)
                    smoothed = self.smooth if pictures.moves else None
                    output.write(where, face.decision, face.track, smoothed)
                    summary.count(face.decision)
                    if face.track is not None:
                        summary.tracks = max(summary.tracks, face.track + 1)
                if output.folder:
                    timeline.add(frame.seconds, {f.track or 0: _plotted(f.decision) for f in faces})
                if show:
                    show(replace(frame, pixels=_annotated(frame, faces, map(self._heat, faces))))
        if output.folder and pictures.moves and summary.frames:
            summary.files.append(picture_files(output.folder, pictures)[1])
            mean = f", smoothed over {self.smooth:g} s" if self.smooth else ""
            with output.files.writing(summary.files[-1]) as scratch:
                timeline.save(scratch, pictures.name + mean)
        return output.finish(summary)

    def _faces(
        self, frames: Iterable[Frame], pictures: Pictures
    ) -> Iterator[tuple[Frame, list[DecidedFace]]]:
        """Every frame, in order. Detection runs ahead on other threads, but not of a camera."""
        batch_size = _FRAMES_PER_BATCH if pictures.file else 1

        def locate(frame: Frame) -> tuple[Frame, list[Located]]:
            return frame, self.locator.locate(frame.pixels, tracked=pictures.moves)

        reader = FaceReader(self._decider, pictures.name, self.smooth, moves=pictures.moves)
        workers = usable_cores() if batch_size > 1 else 1
        located = map_ahead(locate, frames, workers, lambda frame: frame.pixels.nbytes)
        most_bytes = BYTES_UNDER_WAY // 2  # The faces are copied out of their frames.
        for batch in batches_within(located, batch_size, lambda f: f[0].pixels.nbytes, most_bytes):
            for (frame, _), faces in zip(batch, reader.read(batch), strict=True):
                self.guessed_landmarks += sum(face.located.guessed_landmarks for face in faces)
                self.unanswered += sum(bool(face.raw.failure) for face in faces)
                yield frame, faces

    def _heat(self, face: DecidedFace) -> NDArray[Any] | None:
        record, raw, shown = face.record, face.raw, face.decision
        model, outputs = self._decider.model, self._decider.outputs
        if not (self._asked.explain and shown.label):
            return None
        if self._own_maps and shown.label in outputs:
            try:
                with chdir(model.folder), reporting(model.name, IncompleteError, ROWS_KEPT):
                    [heat] = self._own_maps([Sample(record)], [outputs.index(shown.label)])
                    return np.asarray(heat)
            except NoHeatMapError:
                self._own_maps = None
        return occlusion_map(self._decider, record, raw, shown.label)


def _plotted(decision: Decision) -> Mapping[str, float] | None:
    if decision.failure:
        return None
    return (decision.scores or {decision.label or "": 1.0}) | decision.numbers


def _annotated(
    frame: Frame, faces: Sequence[DecidedFace], heats: Iterable[NDArray[Any] | None]
) -> Pixels:
    canvas = Canvas(frame.pixels)
    for face, heat in zip(faces, heats, strict=True):
        if heat is not None:
            region = face.located.region
            box, angle = (region.box, region.angle) if isinstance(region, Square) else (region, 0.0)
            canvas.heat(box, heat, angle)
    prefixes = ("" if face.track is None else f"#{face.track} " for face in faces)
    pairs = zip(faces, prefixes, strict=True)
    canvas.faces([labelled(face.located.box, face.decision, prefix) for face, prefix in pairs])
    if not faces:
        canvas.note("no face found")
    return canvas.pixels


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
