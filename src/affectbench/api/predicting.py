"""`predict`: a model on images, folders, videos and cameras, without labels."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.core.errors import InputError, SampleError, require_choice
from affectbench.core.options import DETECTORS
from affectbench.core.progress import progress, track
from affectbench.core.samples import Pixels
from affectbench.datasets.pictures import Pictures, find_pictures
from affectbench.media.drawing import Canvas
from affectbench.media.images import encode_png
from affectbench.media.video import Frame, expected_frames, video_writer
from affectbench.models.loading import load_model
from affectbench.reporting.timeline import Timeline
from affectbench.runner.watching import Face, Watcher
from affectbench.tables.writing import csv_rows

_HEADERS = ("source", "frame", "seconds", "face", "left", "top", "right", "bottom", "prediction")
_FRAMES_PER_BATCH = 8
_WriteRow = Callable[[Iterable[object]], None]


@dataclass
class SourceSummary:
    """`answers` counts each class over all faces. `files` are the pictures written for it."""

    source: str
    frames: int = 0
    frames_without_face: int = 0
    answers: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    files: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Predictions:
    """`table` has a row per face and frame, and `rows` reads it back."""

    model: str
    classes: tuple[str, ...]
    table: Path
    sources: list[SourceSummary]

    def rows(self) -> list[dict[str, Any]]:
        text = dict.fromkeys(("source", "prediction", "failure"), pl.String)
        table = self.table.read_bytes()
        return pl.read_csv(table, schema_overrides=text, infer_schema_length=None).to_dicts()

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"rows": self.rows()}


def predict(
    sources: str | Path | Sequence[str | Path],
    model: Any,
    out: str | Path = "predictions",
    *,
    explain: bool = False,
    detect: str = "viola-jones",
    annotate: bool = True,
    seconds: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Predictions:
    """Find every face, and write its probabilities, annotated pictures and a timeline per video.

    A source is an image, a video, a folder of them, or `camera:N`, which runs until Ctrl-C or for
    `seconds`. A frame without a face keeps a row, and so does a file that can't be read.
    """
    require_choice("--detect", detect, DETECTORS)
    if explain and not annotate:
        raise InputError("--explain draws on the annotated pictures. Drop --no-annotate.")
    folder = Path(out)
    found = find_pictures([sources] if isinstance(sources, str | Path) else sources, folder)
    loaded = load_model(model, settings or {}, None)
    watcher = Watcher(loaded, detect=detect != "none", explain=explain)
    table = _own_table(folder)
    with csv_rows(table, (*_HEADERS, *watcher.classes, "failure")) as write:
        session = _Session(watcher, write, folder if annotate else None, seconds)
        files = found if any(pictures.moves for pictures in found) else track(found, "Predicting")
        summaries = [session.watch(pictures) for pictures in files]
    if len(summaries) == 1 and summaries[0].error and not summaries[0].frames:
        raise InputError(f"{summaries[0].error}. Check the file.")
    return Predictions(loaded.name, watcher.classes, table, summaries)


def _own_table(folder: Path) -> Path:
    """An earlier output of `predict` is replaced; anyone else's file is not."""
    table = folder / "predictions.csv"
    if table.exists() and not table.read_bytes().startswith(",".join(_HEADERS).encode()):
        raise InputError(f"{table} exists, and `predict` did not write it. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    return table


@dataclass(frozen=True)
class _Session:
    """`folder` is None when no pictures are wanted."""

    watcher: Watcher
    write: _WriteRow
    folder: Path | None
    seconds: float | None

    def watch(self, pictures: Pictures) -> SourceSummary:
        summary, timeline = SourceSummary(pictures.name), Timeline(self.watcher.classes)
        live = pictures.file is None
        try:
            with ExitStack() as stack:
                if live:
                    stack.enter_context(suppress(KeyboardInterrupt))  # The way to stop a camera.
                total = expected_frames(pictures.file) if pictures.file and pictures.moves else None
                advance = (
                    stack.enter_context(progress(pictures.name, total)) if pictures.moves else None
                )
                show = self._display(pictures, summary, stack)
                frames = self._frames(pictures, summary)
                for frame, faces in self.watcher.watch(
                    frames, pictures.name, 1 if live else _FRAMES_PER_BATCH
                ):
                    self._record(summary, frame, faces)
                    timeline.add(frame.seconds, _largest_scores(faces))
                    if show:
                        show(Frame(frame.index, frame.seconds, _annotated(frame, faces)))
                    if advance:
                        advance(1)
        except SampleError as error:
            summary.error = str(error)
        if summary.error:
            self._write_failure(pictures.name, None, "unreadable")
        if self.folder and pictures.moves and summary.frames:
            summary.files.append(self.folder / f"{pictures.stem}.timeline.png")
            timeline.save(summary.files[-1], pictures.name)
        summary.files = [file for file in summary.files if summary.frames]
        return summary

    def _frames(self, pictures: Pictures, summary: SourceSummary) -> Iterator[Frame]:
        """Ends quietly where the source breaks off, so that the frames before are finished."""
        last = math.inf if self.seconds is None else self.seconds
        try:
            yield from takewhile(lambda frame: frame.seconds < last, pictures.frames())
        except SampleError as error:
            summary.error = str(error)
        except KeyboardInterrupt:
            if pictures.file:
                raise

    def _display(
        self, pictures: Pictures, summary: SourceSummary, stack: ExitStack
    ) -> Callable[[Frame], object] | None:
        if self.folder is None:
            return None
        file = self.folder / f"{pictures.stem}.annotated.{'mp4' if pictures.moves else 'png'}"
        file.parent.mkdir(parents=True, exist_ok=True)
        summary.files.append(file)
        if pictures.moves:
            return stack.enter_context(video_writer(file))
        return lambda frame: file.write_bytes(encode_png(frame.pixels))

    def _record(self, summary: SourceSummary, frame: Frame, faces: Sequence[Face]) -> None:
        summary.frames += 1
        if not faces:
            summary.frames_without_face += 1
            self._write_failure(summary.source, frame, "no_face")
        for number, face in enumerate(faces):
            scores = [face.scores.get(name) for name in self.watcher.classes]
            rounded = [None if score is None else round(score, 6) for score in scores]
            place = (summary.source, frame.index, round(frame.seconds, 3), number, *face.box)
            self.write((*place, face.label, *rounded, None if face.label else "unparsed"))
            if face.label:
                summary.answers[face.label] = summary.answers.get(face.label, 0) + 1

    def _write_failure(self, source: str, frame: Frame | None, kind: str) -> None:
        place = (source, frame.index, round(frame.seconds, 3)) if frame else (source,)
        blanks = len(_HEADERS) + len(self.watcher.classes) - len(place)
        self.write((*place, *[None] * blanks, kind))


def _largest_scores(faces: Sequence[Face]) -> Mapping[str, float] | None:
    if not faces:
        return None
    largest = max(faces, key=lambda face: face.box[2] - face.box[0])
    return largest.scores or {largest.label or "": 1.0}


def _annotated(frame: Frame, faces: Sequence[Face]) -> Pixels:
    canvas = Canvas(frame.pixels)
    for face in faces:
        if face.heat is not None:
            canvas.heat(face.box, face.heat)
    for face in faces:
        canvas.face(face.box, face.label or "no answer", face.scores)
    if not faces:
        canvas.note("no face found")
    return canvas.pixels
