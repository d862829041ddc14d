"""Why a model of several streams gave its answer, as a record and in plain words.

The words say nothing that the record doesn't hold. docs/guides/whole-people.md has its fields.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from pydantic import TypeAdapter

from affectbench.core.errors import counted
from affectbench.core.model import Explained
from affectbench.core.records import Fallback
from affectbench.suites.emersk.people import STREAM_INPUTS, WHY_MISSING

Scores = dict[str, float]


def top_class(scores: Scores) -> str:
    """Of tied classes the first, as in scoring."""
    return max(scores, key=scores.__getitem__)


@dataclass(frozen=True)
class StreamEvidence:
    """Probabilities from this stream alone, and from all the others if there are any.

    `frames` counts the frames of a clip that a face was read in.
    """

    alone: Scores
    without: Scores | None = None
    frames: int | None = None


@dataclass(frozen=True)
class Scene:
    """Each `_by` is the model that named it, or None where the user did.

    `unknown` lists `place` and `pairs` where the built-in model looked, and was unsure.
    """

    place: str | None = None
    place_by: str | None = None
    pairs: tuple[str, ...] = ()
    pairs_by: str | None = None
    time: str | None = None
    unknown: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelPrior:
    """The labels of the training samples from this place and time. None stands for any."""

    counts: dict[str, int]
    place: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Explanation(Explained):
    """`left_out` says of each unused stream whether it is `untrained`, `unchosen` or `missing`.

    `joined` streams were trained apart, and no fusion was learned for them. `caveats` say what
    was guessed in making the streams, and why one is missing.
    """

    label: str
    scores: Scores
    streams: dict[str, StreamEvidence]
    left_out: dict[str, str] = field(default_factory=dict)
    joined: bool = False
    scene: Scene = Scene()
    usual: LabelPrior | None = None
    caveats: tuple[str, ...] = ()
    sentence: str = ""

    def to_text(self) -> str:
        """JSON without what is unknown."""
        known = asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if _known(v)})
        return json.dumps(known)

    def with_caveats(self, of_input: Callable[[str], Iterable[Fallback]]) -> "Explanation":
        cases = [case for stream in self.streams for case in of_input(STREAM_INPUTS[stream])]
        for stream in (name for name, why in self.left_out.items() if why == "missing"):
            cases += [case for case in of_input(STREAM_INPUTS[stream]) if case in WHY_MISSING]
        caveats = tuple(dict.fromkeys(case.meaning for case in cases))
        return with_sentence(replace(self, caveats=caveats)) if caveats else self


def _known(value: object) -> bool:
    return value not in (None, (), {})


# It raises ValueError for a damaged one.
read_explanation = TypeAdapter(Explanation).validate_json


_REASONS = {
    "untrained": "no trained weights",
    "unchosen": "not chosen",
    "missing": "not in this sample",
}
_FEWEST_USUAL = 5


def with_sentence(found: Explanation) -> Explanation:
    parts = [*_streams(found), *_left_out(found), *_scene(found.scene)]
    if found.usual:
        parts.append(_usual(found.label, found.usual))
    if found.caveats:
        parts.append(f"Caution: {'; '.join(found.caveats)}.")
    return replace(found, sentence=" ".join(parts))


def masked(found: Explanation, classes: Sequence[str]) -> Explanation:
    """As it reads where only these classes can be the answer."""

    def within(scores: Scores) -> Scores:
        kept = {name: scores[name] + 1e-30 for name in classes if name in scores}
        return {name: value / sum(kept.values()) for name, value in kept.items()} or scores

    if found.scores.keys() <= {*classes}:
        return found
    scores, streams = within(found.scores), found.streams.copy()
    for name, own in streams.items():
        without = own.without and within(own.without)
        streams[name] = replace(own, alone=within(own.alone), without=without)
    return with_sentence(replace(found, label=top_class(scores), scores=scores, streams=streams))


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _verdict(scores: Scores) -> str:
    label = top_class(scores)
    return f"{label} ({scores[label]:.0%})"


def _streams(found: Explanation) -> Iterator[str]:
    yield f"The answer is {_verdict(found.scores)}, from {_listed(list(found.streams))}."
    shared = f"the classes they share ({', '.join(found.scores)})"
    if found.joined and len(found.streams) > 1:
        yield (
            "The model joins streams that were trained apart, by adding their probabilities for "
            f"{shared}."
        )
    elif found.joined:
        yield f"The model's streams were trained apart, so it answers only with {shared}."
    for name, stream in found.streams.items():
        if (stream.frames or 0) > 1:
            yield f"The {name} was read in {stream.frames} frames."
        said = f"The {name} alone says {_verdict(stream.alone)}"
        if stream.without is None:
            # A lone stream's answer was given above, unless it has classes of its own.
            yield from [f"{said}."] if stream.alone.keys() != found.scores.keys() else []
        elif top_class(stream.without) == found.label:
            yield f"{said}; without it the answer stays {_verdict(stream.without)}."
        else:
            yield f"{said}; without it the answer changes to {_verdict(stream.without)}."


def _left_out(found: Explanation) -> Iterator[str]:
    groups = [
        f"{_listed(names)} ({wording})"
        for reason, wording in _REASONS.items()
        if (names := [name for name, why in found.left_out.items() if why == reason])
    ]
    if groups:
        yield f"Left out: {'; '.join(groups)}."


def _scene(scene: Scene) -> Iterator[str]:
    def by(model: str | None) -> str:
        return f", according to {model}" if model else ""

    if scene.place:
        yield f"The place is {scene.place}{by(scene.place_by)}."
    if "place" in scene.unknown:
        yield "The place is unknown."
    if scene.time:
        yield f"The time is {scene.time}."
    if scene.pairs:
        yield f"The scene shows {_listed(scene.pairs)}{by(scene.pairs_by)}."
    if "pairs" in scene.unknown:
        yield "What the scene shows is unknown."


def _usual(label: str, usual: LabelPrior) -> str:
    total, most = sum(usual.counts.values()), max(usual.counts.values())
    commonest = [name for name, count in usual.counts.items() if count == most]
    where = _listed([word for word in ("place", "time") if getattr(usual, word)])
    own = usual.counts.get(label, 0)
    opening = f"Of {counted(total, 'training sample')} from this {where}, {own:,} had {label}"
    if most < _FEWEST_USUAL:
        return f"{opening}, and these are too few to say what is usual there."
    if commonest == [label]:
        return f"{opening}, the usual emotion there."
    if label in commonest:
        return f"{opening}, as many as had {_listed([n for n in commonest if n != label])}."
    each = " each" if len(commonest) > 1 else ""
    return f"{opening}; more usual there: {_listed(commonest)} ({most:,}{each})."


_CLOCK = re.compile(r"(?<![\d:+-])(\d{1,2}):[0-5]\d(?::[\d.]+)?\s*([ap]m)?")
_SLOTS = ((5, "night"), (12, "morning"), (17, "afternoon"), (22, "evening"), (25, "night"))


def tidy(text: str | None) -> str | None:
    return " ".join((text or "").split()) or None


def time_slot(text: str | None) -> str | None:
    """A clock time, also within a date, as a part of the day. Other words stay as they are."""
    found = _CLOCK.search((text or "").casefold())
    if not found:
        return tidy(text)
    hour = int(found[1]) % 12 + 12 * (found[2] == "pm") if found[2] else int(found[1])
    return next((name for end, name in _SLOTS if hour < end), tidy(text))


def _key(scene: Scene) -> tuple[str | None, str | None]:
    return scene.place and scene.place.casefold(), scene.time and scene.time.casefold()


def count_priors(seen: Iterable[tuple[Scene, str]]) -> list[LabelPrior]:
    """From each training sample's scene and label: per place and time, per place and per time."""
    counts: dict[tuple[str | None, str | None], Counter[str]] = {}
    for scene, label in seen:
        for key in _widening(*_key(scene)):
            counts.setdefault(key, Counter())[label] += 1
    return [LabelPrior(dict(sorted(labels.items())), *key) for key, labels in counts.items()]


def closest_prior(scene: Scene, priors: Sequence[LabelPrior]) -> LabelPrior | None:
    """The closest situation that the training data has: both, else the place, else the time."""
    for key in _widening(*_key(scene)):
        for prior in priors:
            if (prior.place, prior.time) == key:
                return prior
    return None


def _widening(place: str | None, time: str | None) -> list[tuple[str | None, str | None]]:
    return [key for key in dict.fromkeys([(place, time), (place, None), (None, time)]) if any(key)]
