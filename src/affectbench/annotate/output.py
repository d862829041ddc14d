"""What `predict` writes for one source: its rows, and its annotated pictures."""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

from affectbench.annotate.clips import Clip, ClipAnnotator
from affectbench.annotate.decisions import Decision
from affectbench.annotate.frames import Face, FaceAnnotator
from affectbench.annotate.pictures import Pictures
from affectbench.core.errors import SampleError
from affectbench.core.progress import progress
from affectbench.core.samples import Pixels
from affectbench.explain.explanations import Explanation
from affectbench.media.crops import Box
from affectbench.media.drawing import Canvas, Labelled
from affectbench.media.images import encode_png
from affectbench.media.video import Frame, expected_frames, video_writer
from affectbench.preprocess.alignment import Square
from affectbench.reporting.timeline import Timeline
from affectbench.store.outputs import Outputs

PLACE = ("source", "frame", "seconds", "face", "left", "top", "right", "bottom")
_FRAMES_PER_BATCH = 8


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
    every: int = 1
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


def _count(summary: SourceSummary, decision: Decision) -> None:
    if decision.label:
        summary.answers[decision.label] = summary.answers.get(decision.label, 0) + 1


def write_faces(annotator: FaceAnnotator, output: Output, pictures: Pictures) -> SourceSummary:
    """Write a row per face and frame, the annotated picture, and for a video its timeline."""
    summary, timeline = SourceSummary(pictures.name), Timeline((*output.classes, *output.numbers))
    live = pictures.file is None
    with ExitStack() as stack:
        show = output.display(pictures, summary, stack.enter_context(ExitStack()))
        if live:
            stack.enter_context(suppress(KeyboardInterrupt))  # The way to stop a camera.
        frames = stack.enter_context(closing(output.frames(pictures, summary)))
        batch_size = 1 if live else _FRAMES_PER_BATCH
        for frame, faces in annotator.annotate(
            frames, pictures.name, batch_size, moves=pictures.moves
        ):
            summary.frames += 1
            place = (summary.source, frame.index, round(frame.seconds, 3))
            if not faces:
                summary.frames_without_face += 1
                output.write(place, Decision(failure="no_face"))
            for number, face in enumerate(faces):
                where = (*place, number, *face.located.box)
                smoothed = annotator.smooth if pictures.moves else None
                output.write(where, face.decision, face.track, smoothed)
                _count(summary, face.decision)
                summary.tracks = max(summary.tracks, 0 if face.track is None else face.track + 1)
            if output.folder:
                timeline.add(frame.seconds, {f.track or 0: _plotted(f.decision) for f in faces})
            if show:
                show(replace(frame, pixels=_annotated(frame, faces)))
    if output.folder and pictures.moves and summary.frames:
        summary.files.append(picture_files(output.folder, pictures)[1])
        mean = f", smoothed over {annotator.smooth:g} s" if annotator.smooth else ""
        with output.files.writing(summary.files[-1]) as scratch:
            timeline.save(scratch, pictures.name + mean)
    return output.finish(summary)


def _plotted(decision: Decision) -> Mapping[str, float] | None:
    if decision.failure:
        return None
    return (decision.scores or {decision.label or "": 1.0}) | decision.numbers


def _labelled(box: Box, decision: Decision, prefix: str) -> Labelled:
    return Labelled(
        box, prefix + decision.caption, decision.scores | decision.numbers, decision.label
    )


def _annotated(frame: Frame, faces: Sequence[Face]) -> Pixels:
    canvas = Canvas(frame.pixels)
    for face in faces:
        if face.heat is not None:
            region = face.located.region
            box, angle = (region.box, region.angle) if isinstance(region, Square) else (region, 0.0)
            canvas.heat(box, face.heat, angle)
    prefixes = ("" if face.track is None else f"#{face.track} " for face in faces)
    pairs = zip(faces, prefixes, strict=True)
    canvas.faces([_labelled(face.located.box, face.decision, prefix) for face, prefix in pairs])
    if not faces:
        canvas.note("no face found")
    return canvas.pixels


def write_clips(
    annotator: ClipAnnotator, records: TextIO | None, output: Output, pictures: Pictures
) -> SourceSummary:
    """Write a row per clip and the captioned picture. `records` takes the explanations."""
    summary, clips = SourceSummary(pictures.name), []
    with ExitStack() as stack:
        if pictures.file is None:
            stack.enter_context(suppress(KeyboardInterrupt))
        frames = stack.enter_context(closing(output.frames(pictures, summary)))
        for clip in annotator.annotate(frames, pictures.name):
            summary.frames += clip.frames
            summary.frames_without_face += 0 if clip.has_face else clip.frames
            _count(summary, clip.decision)
            place = (summary.source, clip.first, round(clip.seconds, 3))
            found = clip.decision.explanation
            sentence = found and Explanation.from_text(found).sentence
            box = next((box for _, box in sorted(clip.boxes.items()) if box), ())
            output.write((*place, None, *box), clip.decision, clip.frames, sentence)
            if records and found:
                where = dict(zip(PLACE, place, strict=False)) | {"frames": clip.frames}
                print(json.dumps(where | json.loads(found)), file=records)
            clips.append(clip)
    if pictures.file and clips:
        _caption(output, pictures, summary, clips)
    return output.finish(summary)


def _caption(
    output: Output, pictures: Pictures, summary: SourceSummary, clips: Sequence[Clip]
) -> None:
    """In a second pass: a clip's answer comes after its frames, which are too large to keep."""
    starts = [clip.first for clip in clips]
    with ExitStack() as stack:
        if show := output.display(pictures, summary, stack):
            for frame in islice(pictures.frames(), summary.frames):
                clip, canvas = clips[bisect_right(starts, frame.index) - 1], Canvas(frame.pixels)
                if box := clip.box(frame.index):
                    canvas.faces([_labelled(box, clip.decision, "")])
                else:
                    canvas.note(f"{clip.decision.caption}; nobody was read in this frame")
                show(replace(frame, pixels=canvas.pixels))
