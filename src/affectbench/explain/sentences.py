"""An explanation in plain words. It says nothing that its record doesn't hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from affectbench.core.errors import counted
from affectbench.core.records import Fallback
from affectbench.explain.explanations import Explanation, LabelPrior, Scene, Scores, top_class
from affectbench.preprocess.stream_fallbacks import WHY_MISSING
from affectbench.preprocess.streams import STREAM_INPUTS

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


def with_caveats(found: Explanation, of_input: Callable[[str], Iterable[Fallback]]) -> Explanation:
    """A model sees its inputs, but not what was guessed in making them."""
    cases = [case for stream in found.streams for case in of_input(STREAM_INPUTS[stream])]
    for stream in (name for name, why in found.left_out.items() if why == "missing"):
        cases += [case for case in of_input(STREAM_INPUTS[stream]) if case in WHY_MISSING]
    caveats = tuple(dict.fromkeys(case.meaning for case in cases))
    return with_sentence(replace(found, caveats=caveats)) if caveats else found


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
