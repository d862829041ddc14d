"""A model of face, posture, gait or context on unlabelled pictures: one answer per clip."""

import json
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, count, groupby, islice

import numpy as np

from affectbench.annotate.decisions import Decider, Decision
from affectbench.annotate.output import (
    PLACE,
    Annotator,
    Asked,
    Output,
    SourceSummary,
    labelled,
)
from affectbench.annotate.pictures import Pictures
from affectbench.core.errors import DataError, IdleOptionError
from affectbench.core.model import InMemory
from affectbench.core.records import Fallback, Record, Target
from affectbench.media.crops import Box
from affectbench.media.drawing import Canvas
from affectbench.media.video import Frame
from affectbench.preprocess.detectors import WITH_POINTS, point_detector
from affectbench.preprocess.viola_jones import SMALLEST_FACE
from affectbench.suites.emersk.people import (
    CUT_SHORT,
    STREAM_INPUTS,
    Opening,
    Spread,
    Streams,
    streams_of,
    touching,
)

CLIP_SECONDS = 10  # As much as `streams_of` reads.


@dataclass(frozen=True)
class Clip:
    """A stretch of video, which begins with frame number `first` at `seconds`."""

    first: int
    seconds: float
    frames: int
    has_face: bool
    decision: Decision
    boxes: Mapping[int, Box | None]

    def box(self, frame: int) -> Box | None:
        """Where the person who was read is, as of the last frame that was searched."""
        searched = sorted(self.boxes)
        return self.boxes[searched[max(0, bisect_right(searched, frame) - 1)]]


@dataclass(frozen=True)
class _Stream(InMemory):
    """One stream of a clip, with what was guessed in making it."""

    guessed: list[Fallback]

    def fallbacks(self) -> list[Fallback]:
        return self.guessed


class ClipAnnotator(Annotator):
    """Cuts frames into clips, and has each one decided."""

    inputs = frozenset(("image", "faces", *STREAM_INPUTS.values()))
    per_clip = True

    def __init__(self, decider: Decider, asked: Asked) -> None:
        model, detect = decider.model, asked.detect
        if asked.smooth or asked.every > 1:
            raise IdleOptionError(f"{model.name} answers once per clip. Drop --every and --smooth.")
        if asked.explain and not model.info.explains:
            raise IdleOptionError(f"{model.name} gives no explanations. Drop --explain.")
        if detect not in (None, "none", *WITH_POINTS):
            raise DataError(
                f"{model.name} needs a face's five points, from MediaPipe or YuNet. Drop --detect."
            )
        self._detector = point_detector(detect)
        self._decider, self._detect, self._situation = decider, detect != "none", asked.situation
        self.columns = ["frames", "explanation"] if asked.explain else ["frames"]

    def write(self, output: Output, pictures: Pictures) -> SourceSummary:
        """Write a row per clip and the captioned picture."""
        summary, clips = SourceSummary(pictures.name), []
        with ExitStack() as stack:
            if pictures.file is None:
                stack.enter_context(suppress(KeyboardInterrupt))
            frames = stack.enter_context(closing(output.frames(pictures, summary)))
            for clip in self._clips(frames, pictures.name):
                summary.frames += clip.frames
                summary.frames_without_face += 0 if clip.has_face else clip.frames
                summary.count(clip.decision)
                place = (summary.source, clip.first, round(clip.seconds, 3))
                found = json.loads(clip.decision.explanation or "{}")
                box = next((box for _, box in sorted(clip.boxes.items()) if box), ())
                output.write(
                    (*place, None, *box), clip.decision, clip.frames, found.get("sentence")
                )
                if output.explanations and found:
                    where = dict(zip(PLACE, place, strict=False)) | {"frames": clip.frames}
                    print(json.dumps(where | found), file=output.explanations)
                clips.append(clip)
        if pictures.file and clips:
            _caption(output, pictures, summary, clips)
        return output.finish(summary)

    def _clips(self, frames: Iterable[Frame], name: str) -> Iterator[Clip]:
        for _, group in groupby(frames, lambda frame: frame.seconds // CLIP_SECONDS):
            first, counter = next(group), count(1)
            rest = (frame for frame, _ in zip(group, counter, strict=False))
            streams = self._streams(first, chain([first], rest))
            deque(rest, maxlen=0)  # The last frame may round into the next clip.
            decision = self._decided(streams, f"{name}, frame {first.index}")
            has_face = streams.face is not None
            yield Clip(first.index, first.seconds, next(counter), has_face, decision, streams.boxes)

    def _streams(self, first: Frame, clip: Iterable[Frame]) -> Streams:
        kept, (height, width) = Spread[Frame](), first.pixels.shape[:2]
        if self._detect and max(height, width) > SMALLEST_FACE:
            return streams_of(clip, detector=self._detector)
        for frame in Opening(clip):
            kept.add(frame)
        middle = (frames := kept.middle_first())[0].pixels
        # Only a camera or a broken file changes its size.
        alike = sorted((f for f in frames if f.pixels.shape == middle.shape), key=lambda f: f.index)
        faces, whole = np.stack([f.pixels for f in alike]), (0, 0, width, height)
        return Streams(middle, middle, faces=faces, boxes={first.index: whole})

    def _decided(self, streams: Streams, name: str) -> Decision:
        cases = [case for case in streams.fallbacks if case != CUT_SHORT]
        inputs = {
            read: _Stream(getattr(streams, read, None), touching(read, cases))
            for read in self._decider.model.info.inputs or ()
        }
        return self._decider.decide([Record(name, Target(), inputs, metadata=self._situation)])[0]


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
                    canvas.faces([labelled(box, clip.decision)])
                else:
                    canvas.note(f"{clip.decision.caption}; nobody was read in this frame")
                show(replace(frame, pixels=canvas.pixels))
