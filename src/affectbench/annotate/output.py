"""What `predict` writes for one source: its rows, and its annotated pictures."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import ClassVar, TextIO

from affectbench.annotate.decisions import Decision
from affectbench.annotate.pictures import Pictures
from affectbench.core.errors import SampleError
from affectbench.core.progress import progress
from affectbench.media.crops import Box
from affectbench.media.drawing import Labelled
from affectbench.media.images import encode_png
from affectbench.media.video import Frame, expected_frames, video_writer
from affectbench.store.outputs import Outputs

PLACE = ("source", "frame", "seconds", "face", "left", "top", "right", "bottom")


@dataclass
class SourceSummary:
    """What one source held, and the pictures written of it. `answers` counts each class."""

    source: str
    frames: int = 0
    frames_without_face: int = 0
    answers: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    files: list[Path] = field(default_factory=list)
    tracks: int = 0

    def count(self, decision: Decision) -> None:
        if decision.label:
            self.answers[decision.label] = self.answers.get(decision.label, 0) + 1


def picture_files(folder: Path, pictures: Pictures) -> list[Path]:
    """The annotated picture, and for a video its timeline."""
    endings = ("annotated.mp4", "timeline.png") if pictures.moves else ("annotated.png",)
    return [folder / f"{pictures.stem}.{ending}" for ending in endings]


@dataclass
class Output:
    """Where results go: a table of `width` columns, and a `folder` if pictures are wanted."""

    classes: Sequence[str]
    numbers: Sequence[str]
    write_row: Callable[[Iterable[object]], None]
    width: int
    files: Outputs
    folder: Path | None
    seconds: float | None
    every: int
    explanations: TextIO | None
    rows: int = 0

    def write(self, place: Sequence[object], decision: Decision, *more: object) -> None:
        scores = [
            (decision.scores | decision.numbers).get(name)
            for name in (*self.classes, *self.numbers)
        ]
        rounded = [None if score is None else round(score, 6) for score in scores]
        where = [*place, *[None] * (len(PLACE) - len(place))]
        row = [*where, decision.label, *rounded, decision.failure, *more]
        self.write_row([*row, *[None] * self.width][: self.width])
        self.rows += 1

    def frames(self, pictures: Pictures, summary: SourceSummary) -> Generator[Frame, None, None]:
        """Ends quietly where the source breaks off, so that the frames before are finished."""
        last = math.inf if self.seconds is None else self.seconds
        with ExitStack() as stack:
            try:
                advance = None
                if pictures.moves:
                    total = expected_frames(pictures.file) if pictures.file else None
                    advance = stack.enter_context(progress(pictures.name, total))
                for frame in takewhile(lambda frame: frame.seconds < last, pictures.frames()):
                    if frame.index % self.every == 0:
                        yield frame
                    if advance:
                        advance(1)
            except SampleError as error:
                summary.error = str(error)
            except KeyboardInterrupt:
                if pictures.file:
                    raise

    def display(
        self, pictures: Pictures, summary: SourceSummary, stack: ExitStack
    ) -> Callable[[Frame], object] | None:
        if self.folder is None:
            return None
        file = picture_files(self.folder, pictures)[0]
        summary.files.append(file)

        @cache  # With the first frame, so that a broken source replaces nothing.
        def writer() -> Callable[[Frame], object]:
            scratch = stack.enter_context(self.files.writing(file))
            if pictures.moves:
                return stack.enter_context(video_writer(scratch))
            return lambda frame: scratch.write_bytes(encode_png(frame.pixels))

        return lambda frame: writer()(frame)

    def finish(self, summary: SourceSummary) -> SourceSummary:
        if summary.error:
            self.write([summary.source], Decision(failure="unreadable"))
        return summary if summary.frames else replace(summary, files=[])


def labelled(box: Box, decision: Decision, prefix: str = "") -> Labelled:
    return Labelled(
        box, prefix + decision.caption, decision.scores | decision.numbers, decision.label
    )


@dataclass(frozen=True)
class Asked:
    """The options of `predict` that an annotator heeds or refuses."""

    detect: str | None
    explain: bool
    annotate: bool
    every: int
    smooth: float | None
    situation: Mapping[str, str]


class Annotator(ABC):
    """Makes `inputs` of a source's frames, and writes the answers with further `columns`.

    The entry point group `affectbench.annotators` has those for other inputs than a face.
    """

    inputs: ClassVar[frozenset[str]]
    per_clip: ClassVar[bool] = False
    columns: Sequence[str]

    @abstractmethod
    def write(self, output: Output, pictures: Pictures) -> SourceSummary:
        """Its rows and its annotated pictures."""

    def choices(self, *, moves: bool) -> dict[str, str]:
        return {}

    def warnings(self, summaries: Sequence[SourceSummary]) -> list[str]:
        return []
