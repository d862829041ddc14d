"""A model of face, posture, gait or context on unlabelled pictures: one answer per clip."""

from collections.abc import Iterable, Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import groupby

from affectbench.annotate.frames import Verdict, WarningReader, verdicts, watched_classes
from affectbench.core.errors import IncompleteError, InputError
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.explain.explanations import Explanation
from affectbench.explain.sentences import with_caveats
from affectbench.media.video import Frame
from affectbench.models.in_memory import InMemory
from affectbench.models.loading import LoadedModel
from affectbench.models.user_code import reporting
from affectbench.preprocess.person_streams import Streams, middle_image, streams_of
from affectbench.preprocess.stream_fallbacks import CUT_SHORT, TOUCHED
from affectbench.preprocess.streams import STREAM_INPUTS
from affectbench.preprocess.viola_jones import SMALLEST_FACE

CLIP_SECONDS = 10  # As much as `streams_of` reads.


@dataclass(frozen=True)
class Clip:
    """`first` is its first frame's number, and `seconds` that frame's time."""

    first: int
    seconds: float
    frames: int
    has_face: bool
    verdict: Verdict
    failure: str | None
    explanation: Explanation | None


def reads_streams(model: LoadedModel) -> bool:
    return not set(model.info.inputs or ()).isdisjoint(STREAM_INPUTS.values())


@dataclass
class _Counted:
    """Frames that are counted as they pass, and not kept."""

    source: Iterator[Frame]
    first: Frame = field(init=False)
    count: int = 1

    def __post_init__(self) -> None:
        self.first = next(self.source)

    def __iter__(self) -> Iterator[Frame]:
        yield self.first
        for frame in self.source:
            self.count += 1
            yield frame


class ClipWatcher:
    """`situation` is the place and time that the user gave."""

    def __init__(
        self, model: LoadedModel, *, detect: str | None, explain: bool, situation: dict[str, str]
    ) -> None:
        self.classes = watched_classes(model)
        if explain and not model.info.explains:
            raise InputError(f"{model.name} gives no explanations. Drop --explain, or use emersk.")
        if detect == "viola-jones":
            raise InputError(f"{model.name} gets its streams from MediaPipe. Drop --detect.")
        self._model, self._detect, self._situation = model, detect != "none", situation
        self._reader = WarningReader(model, self.classes)

    def watch(self, frames: Iterable[Frame], name: str) -> Iterator[Clip]:
        for _, group in groupby(frames, lambda frame: frame.seconds // CLIP_SECONDS):
            clip = _Counted(group)
            streams = self._streams(clip)
            clip.count += sum(
                1 for _ in clip.source
            )  # The last frame may round into the next clip.
            yield self._read(clip, streams, f"{name}, frame {clip.first.index}")

    def _streams(self, clip: _Counted) -> Streams:
        if self._detect and max(clip.first.pixels.shape[:2]) > SMALLEST_FACE:
            return streams_of(clip)
        picture = middle_image(clip).image
        return Streams(image=picture, face=picture)

    def _read(self, clip: _Counted, streams: Streams, name: str) -> Clip:
        model = self._model
        inputs = {n: InMemory(getattr(streams, n, None)) for n in model.info.inputs or ()}
        record = Record(name, Target(), inputs, metadata=self._situation)
        failures = reporting(model.name, IncompleteError, "The rows so far are written.")
        with chdir(model.folder), failures:
            [output] = model.instance.predict([Sample(record, visible=self._situation)])
            [answer] = self._reader.read([output], [name])
        explanation = None
        if isinstance(output, Explanation):
            cases = [case for case in streams.fallbacks if case != CUT_SHORT]
            explanation = with_caveats(
                output, lambda read: [c for c in cases if read in TOUCHED[c]]
            )
        [verdict] = verdicts(model, self.classes, [name], [answer])
        place = (clip.first.index, clip.first.seconds, clip.count)
        return Clip(*place, streams.face is not None, verdict, answer.failure, explanation)
