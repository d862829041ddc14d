"""Intervals in `predict`, and on a report's timeline."""

import math
from collections import deque
from contextlib import ExitStack, chdir
from dataclasses import replace

from affectbench.annotate.decisions import ROWS_KEPT, Decider, Decision
from affectbench.annotate.output import Annotator, Asked, Output, SourceSummary
from affectbench.annotate.pictures import Pictures
from affectbench.core.errors import IdleOptionError, IncompleteError, OptionError, SampleError
from affectbench.kinds.intervals import NAME
from affectbench.kinds.intervals.metrics import SPOT_F1
from affectbench.kinds.intervals.rows import Interval, from_json
from affectbench.media.drawing import Canvas
from affectbench.models.user_code import reporting
from affectbench.reporting.document import Line, Plot, Plots, Table
from affectbench.reporting.kinds import Sections
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.suites.spotting.models import spotted
from affectbench.suites.spotting.videos import INPUT, LongVideo, describe_faces

_MOST_VIDEOS, _PER_PLOT = 150, 15


class SpotAnnotator(Annotator):
    """A row per interval, whose prediction is its emotion or else its type."""

    inputs = frozenset((INPUT,))
    per_clip = True
    columns = ("onset", "offset", "type")

    def __init__(self, decider: Decider, asked: Asked) -> None:
        self._model, self._detect = decider.model, asked.detect
        if asked.smooth or asked.every > 1 or asked.explain:
            raise IdleOptionError("A spotter has no use for --every, --smooth or --explain.")
        self._faces = describe_faces(asked.detect)
        decider.classes = decider.numbers = ()  # An interval has no scores.

    def choices(self, *, moves: bool) -> dict[str, str]:
        return {"faces": self._faces}

    def write(self, output: Output, pictures: Pictures) -> SourceSummary:
        if not (pictures.moves and pictures.file):
            raise OptionError(f"A spotter reads video files, and {pictures.name} is none.")
        summary, failure, rows_before = SourceSummary(pictures.name), None, output.rows
        whole = replace(pictures, file=pictures.file.absolute())
        video = LongVideo(lambda: output.frames(whole, summary), self._detect)
        with chdir(self._model.folder), reporting(self._model.name, IncompleteError, ROWS_KEPT):
            try:
                waiting = deque(spotted(self._model, video))
            except SampleError as error:
                waiting, failure = deque(), error.kind
        shown: list[Interval] = []
        with ExitStack() as stack:
            show = output.display(pictures, summary, stack)
            for frame in video:
                summary.frames += 1
                while waiting and waiting[0].onset <= frame.index:
                    shown.append(one := waiting.popleft())
                    summary.count(decision := Decision(one.emotion or one.type or None))
                    place = summary.source, frame.index, round(frame.seconds, 3)
                    output.write(place, decision, *one[:3])
                shown = [one for one in shown if one.offset >= frame.index]
                if show:
                    canvas = Canvas(frame.pixels)
                    for one in shown[-1:]:
                        canvas.note(f"{one.type} {one.emotion}".strip() or "expression")
                    show(replace(frame, pixels=canvas.pixels))
        for one in waiting:  # It begins after the last frame.
            output.write([summary.source], Decision(one.emotion or one.type or None), *one[:3])
        summary.frames_without_face = summary.frames * (failure == "no_face")
        if not summary.error and output.rows == rows_before:
            output.write([summary.source], Decision(failure=failure))
        return output.finish(summary)


def sections(joined: JoinedRun, result: Result) -> Sections:
    """Of the first seed."""
    outcomes, ids = joined.seeds(SPOT_F1)[0], joined.samples["id"].to_list()[:_MOST_VIDEOS]
    sides = (("Gold", joined.samples[NAME], -0.17), ("Predicted", outcomes.predicted, 0.17))
    caption = "Each video's gold intervals lie above the predicted ones."
    caption += f" The first {len(ids)} videos are drawn." * (len(ids) < len(outcomes))
    plots = []
    for start in range(0, len(ids), _PER_PLOT):
        lanes, lines = ids[start : start + _PER_PLOT], []
        for name, cells, shift in sides:
            own = [(n, one) for n in range(len(lanes)) for one in from_json(cells[start + n])]
            x = [end for _, one in own for end in (one.onset, one.offset + 1, math.nan)]
            lines.append(Line(name, x, [lane + shift for lane, _ in own for _ in range(3)]))
        plots.append(Plot("Timeline", caption, "Frame", "", lines, lanes=lanes))
    rows = [
        [name, *(f"{n:,.0f}" for n in row)] for name, row in zip(ids, outcomes.counts, strict=False)
    ]
    table = Table("Intervals per video", ["Video", "Hits", "Predicted", "Gold"], rows)
    return {"Timeline": [Plots(plots, table)]}
