"""An optical-flow spotter, and any clip classifier behind any spotter."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from affectbench.annotate.decisions import Decider
from affectbench.core.errors import ModelError, OptionError, SampleError
from affectbench.core.model import InMemory
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.kinds.intervals import NAME, Intervals
from affectbench.kinds.intervals.rows import Interval, from_json
from affectbench.media.images import opencv
from affectbench.media.video import Frame
from affectbench.models.loading import LoadedModel, load_part
from affectbench.preprocess.alignment import shrunk
from affectbench.preprocess.sampling import adaptive_frames, nearest
from affectbench.suites.micro.protocol import MICRO_EXPRESSION
from affectbench.suites.spotting.videos import INPUT, LongVideo

_SIDE, _CELLS = 112, 12
_MOST_PER_SECOND, _LOOK_BACK = 50, 0.25
_FIRST_CALM, _CALM_FRAMES = 5, 300  # The usual motion is the median of so many frames.
_LONGEST_MICRO = 0.5
_EDGE = 0.2  # An expression's ends are where its motion is this share of the peak's.


class _Moment(NamedTuple):
    number: int
    seconds: float
    grey: Pixels


def _moments(faces: Iterable[Frame]) -> Iterator[_Moment]:
    last = -1
    for face in faces:
        if last != (last := int(face.seconds * _MOST_PER_SECOND + 0.01)):
            grey = opencv().cvtColor(shrunk(face.pixels, _SIDE, _SIDE), opencv().COLOR_RGB2GRAY)
            yield _Moment(face.index, face.seconds, grey)


def _motion(before: _Moment, after: _Moment) -> float:
    """How far the three busiest cells moved, in % of the face, once the head's motion is undone."""
    cv2, head = opencv(), np.eye(2, 3, dtype=np.float32)
    with suppress(cv2.error):  # The pictures have nothing in common.
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4
        head = cv2.findTransformECC(before.grey, after.grey, head, cv2.MOTION_EUCLIDEAN, until)[1]
    back = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    steadied = cv2.warpAffine(after.grey, head, (_SIDE, _SIDE), None, *back)
    flow = cv2.calcOpticalFlowFarneback(before.grey, steadied, None, 0.5, 2, 11, 2, 5, 1.1, 0)
    cells = shrunk(flow, _CELLS, _CELLS)[1:-1, 1:-1].reshape(-1, 2)
    return float(np.sort(np.hypot(*cells.T))[-3:].mean()) * 100 / _SIDE


def _each(samples: Sequence[Sample], answer: Callable[[LongVideo], Any]) -> Iterator[Any]:
    for sample in samples:
        try:
            yield list(answer(sample.input(INPUT)))
        except SampleError as error:
            yield error


class FlowSpotter:
    """An expression lasts from when the face leaves its look until it has that look again.

    It begins above `threshold` times the usual motion, and above `least` % of the face's width.
    A change that outlasts `longest` seconds is none.
    """

    classes, inputs, files, batch_size = (NAME,), (INPUT,), (), 1

    def __init__(self, threshold: float = 2.5, least: float = 0.3, longest: float = 4.0) -> None:
        self.settings = {"threshold": threshold, "least": least, "longest": longest}
        for key, value in self.settings.items():
            if not (isinstance(value, int | float) and 0 < value < np.inf):
                raise OptionError(f"--set {key}={value}: give a number above 0.")

    def predict(self, samples: Sequence[Sample]) -> list[Any]:
        return list(_each(samples, self._spot))

    def _spot(self, video: LongVideo) -> Iterator[Interval]:
        threshold, least, longest = self.settings.values()
        recent, calm, motions = deque[_Moment](), deque[float](maxlen=_CALM_FRAMES), list[float]()
        for now in _moments(video.faces()):
            recent.append(now)
            while not motions and now.seconds - recent[0].seconds > _LOOK_BACK and len(recent) > 2:
                recent.popleft()
            if len(recent) < 2:
                continue
            motion, usual = _motion(recent[0], now), median(calm or [0.0])
            if not motions:
                if motion > max(least, threshold * usual) and len(calm) >= _FIRST_CALM:
                    motions = [_motion(recent[0], one) for one in recent]
                calm.append(motion)
                continue
            motions.append(motion)
            edge, is_over = usual + _EDGE * (max(motions) - usual), True
            # A face seldom gets quite its old look back, so a low turning point is an end too.
            if motion <= edge or motions[-2] < motion < max(motions) / 2:
                yield _interval(recent, motions, edge)
            else:
                is_over = now.seconds - recent[0].seconds > longest + _LOOK_BACK
            if is_over:
                recent, motions = deque([now]), []


def _interval(moments: Sequence[_Moment], motions: Sequence[float], edge: float) -> Interval:
    peak = int(np.argmax(motions))
    onset = moments[max((n for n in range(peak) if motions[n] <= edge), default=0)]
    is_micro = moments[-1].seconds - onset.seconds <= _LONGEST_MICRO
    ends = onset.number, moments[-1].number
    return Interval(*ends, "micro" if is_micro else "macro", apex=moments[peak].number)


def spotted(model: LoadedModel, video: LongVideo) -> list[Interval]:
    """Raises the model's SampleError."""
    [answer] = model.instance.predict([Sample(Record(INPUT, Target(), {INPUT: InMemory(video)}))])
    if isinstance(answer, SampleError) or answer is None:
        raise answer or SampleError("unparsed", f"{model.name} gave no answer")
    try:
        return from_json(Intervals().from_model(answer, (), ()))
    except ValueError as error:
        raise ModelError(f"{model.name} gave {error} for a video. Correct it.") from None


class SpotThenRecognise:
    """The `classifier` gets each interval as `micro/` benchmarks give a clip.

    Further settings go to the `spotter`.
    """

    inputs, batch_size = (INPUT,), 1

    def __init__(self, classifier: str = "", spotter: str = "flow-spotter", **more: Any) -> None:
        if not classifier:
            raise OptionError("Name a trained model of clips with --set classifier=MODEL.")
        self._spotter, self._decider = load_part(spotter, more), Decider(load_part(classifier, {}))
        parts = self._spotter, self._decider.model
        if NAME not in parts[0].info.classes or parts[0].trains_by_default:
            raise ModelError(f"{spotter} is no ready spotter. Name one with --set spotter=MODEL.")
        asked = set(parts[1].info.inputs or ["clip"])
        if not self._decider.classes or asked.isdisjoint(("clip", "onset", "image")):
            raise ModelError(f"{classifier} gives no class for a clip. Name another classifier.")
        self.classes = (NAME, *self._decider.classes)
        self.trained_on = tuple(dict.fromkeys(name for part in parts for name in part.trained_on))
        self.version = [part.identity() for part in parts]
        self.files = () if all(part.weights_are_known for part in parts) else None
        self.choices = {"spotter": parts[0].name, "classifier": parts[1].name}

    def predict(self, samples: Sequence[Sample]) -> list[Any]:
        return list(_each(samples, self._recognised))

    def _recognised(self, video: LongVideo) -> Iterator[Interval]:
        """In a second pass, which holds only the sampled frames of the intervals under way."""
        waiting = deque(spotted(self._spotter, video))
        begun: list[tuple[Interval, dict[int, Pixels]]] = []
        for face in video.faces() if waiting else ():
            while waiting and waiting[0].onset <= face.index:
                begun.append((waiting.popleft(), {}))
            for one, kept in begun:
                if not kept or face.index in _sampled(one):
                    kept[face.index] = face.pixels
            yield from (self._named(*pair) for pair in begun if pair[0].offset <= face.index)
            begun = [pair for pair in begun if pair[0].offset > face.index]
        yield from (self._named(*pair) for pair in begun)
        yield from waiting

    def _named(self, one: Interval, kept: dict[int, Pixels]) -> Interval:
        clip = np.stack([kept[nearest([*kept], number)] for number in _sampled(one)])
        pictures = {"clip": clip, "onset": clip[0], "image": kept[nearest([*kept], _apex(one))]}
        inputs = {name: InMemory(pixels) for name, pixels in pictures.items()}
        [decision] = self._decider.decide([Record(f"frame {one.onset}", Target(), inputs)])
        return one._replace(emotion=decision.label or "")


def _apex(one: Interval) -> int:
    return one.apex if one.onset <= one.apex <= one.offset else (one.onset + one.offset + 1) // 2


def _sampled(one: Interval) -> list[int]:
    return adaptive_frames(one.onset, _apex(one), one.offset, MICRO_EXPRESSION.frames)
