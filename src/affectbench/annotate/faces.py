"""The located faces of one source, frame after frame: decided, tracked and smoothed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from affectbench.annotate.decisions import Decider, Decision
from affectbench.annotate.locating import Located
from affectbench.annotate.tracking import Smoother, Tracker
from affectbench.core.model import InMemory
from affectbench.core.records import Record, Target
from affectbench.media.video import Frame


@dataclass(frozen=True)
class DecidedFace:
    """`raw` is the decision before smoothing, and `track` is None in a still."""

    located: Located
    record: Record
    raw: Decision
    decision: Decision
    track: int | None


class FaceReader:
    """Frames must come in order. `smooth` is in seconds."""

    def __init__(self, decider: Decider, name: str, smooth: float | None, *, moves: bool) -> None:
        self._decider, self._name = decider, name
        self._tracker = Tracker() if moves else None
        self._smoother = Smoother(smooth) if smooth else None

    def read(self, batch: Sequence[tuple[Frame, list[Located]]]) -> Iterator[list[DecidedFace]]:
        records = [self._record(frame, *one) for frame, found in batch for one in enumerate(found)]
        decided = zip(records, self._decider.decide(records) if records else (), strict=True)
        for frame, found in batch:
            faces = []
            for located, track in zip(found, self._tracks(frame, found), strict=True):
                record, raw = next(decided)
                shown = raw
                if self._smoother and track is not None:
                    shown = self._smoother.smoothed(track, frame.seconds, raw)
                faces.append(DecidedFace(located, record, raw, shown, track))
            yield faces

    def _record(self, frame: Frame, number: int, face: Located) -> Record:
        inputs = {key: InMemory(value) for key, value in face.inputs.items()}
        return Record(f"{self._name}, frame {frame.index}, face {number}", Target(), inputs)

    def _tracks(self, frame: Frame, found: Sequence[Located]) -> Sequence[int | None]:
        if not self._tracker:
            return [None] * len(found)
        sightings = [one.sighting for one in found if one.sighting]
        if len(sightings) < len(found):
            return [0]  # A whole frame is always the same person.
        return self._tracker.follow(frame.seconds, sightings, frame.pixels)
