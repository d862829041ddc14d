"""Whether answers of valence and arousal are on the gold's scale, and in their order."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import AmbiguousError, IdleOptionError, OptionError, counted
from affectbench.core.notices import Notice
from affectbench.kinds.base import Scored
from affectbench.kinds.values.metrics import DIMENSIONS, ValueOutcomes
from affectbench.metrics.base import Floats

Scale = tuple[float, float]

DEFAULT_SCALE = (-1.0, 1.0)
_USUAL_SCALES = ((-1, 1), (0, 1), (1, 5), (1, 7), (1, 9), (0, 10), (1, 10), (-3, 3), (-10, 10))
# An unbounded network overshoots a little. Beyond this share of the scale, it is on another one.
_OVERSHOOT = 0.25
_OUTLIERS = 0.1
_HARDLY_ANY = 0.02
_SUSPICIOUS_GAIN = 0.2
_FEWEST_SAMPLES_TO_JUDGE = 10


def converted(answers: Floats, own: Scale, scale: Scale) -> Floats:
    return (answers - own[0]) / (own[1] - own[0]) * (scale[1] - scale[0]) + scale[0]


def find_notices(scored: Scored[ValueOutcomes], scale: Scale) -> Iterator[Notice]:
    """Answers that seem to be on another scale are refused, until the user names theirs."""
    record, (low, high) = scored.run.record, scale
    if (own := record.scoring.answer_scale) and own != scale:
        _refuse_other_than_named(scored, own, scale)
    is_known = (
        record.model.trained_here or record.scoring.answer_scale or not record.protocol.checked
    )
    for outcomes in () if is_known else scored.seeds:
        answered = outcomes.take(np.logical_not(outcomes.failed))
        for name, gold, given in zip(
            DIMENSIONS, answered.gold.T, answered.predicted.T, strict=True
        ):
            if problem := _doubt(gold + sum(scale) / 2, given + sum(scale) / 2, scale):
                raise AmbiguousError(
                    f"The {name} of {record.model.name} {problem}. Name the scale of its answers "
                    f"with --answer-scale=LOW,HIGH, which is {low:g},{high:g} if it is the gold's."
                )
    span = f"{low:g} to {high:g}"
    if beyond := int(_beyond(scored.seeds[0].predicted, (high - low) / 2).any(axis=1).sum()):
        yield Notice(
            "other-scale", f"The answers for {counted(beyond, 'sample')} lie far outside {span}."
        )
    if record.model.selection and scale != DEFAULT_SCALE:
        message = (
            f"The model was trained on ratings from {span}. A new network answers near 0 and is "
            "slow to get that far: convert the gold to -1 to 1, which leaves CCC as it is."
        )
        yield Notice("training-scale", message, "note")
    yield from _exchanged(scored)


def _refuse_other_than_named(scored: Scored[ValueOutcomes], own: Scale, scale: Scale) -> None:
    model, first = scored.run.record.model, scored.seeds[0]
    if model.trained_here:
        raise IdleOptionError(
            f"{model.name} trains here, and so learns the gold's scale. Drop --answer-scale."
        )
    distances = np.abs(first.predicted[np.logical_not(first.failed)])
    if np.sum(distances > 0.525 * (scale[1] - scale[0])) > distances.size / 4:
        raise OptionError(
            f"Many answers of {model.name} lie outside {own[0]:g} to {own[1]:g}. Correct "
            "--answer-scale, which is the range of the answers. --scale is that of the gold."
        )


def _beyond(distances: Floats, half: float) -> NDArray[np.bool_]:
    return np.abs(distances) > half * (1 + 2 * _OVERSHOOT)


def _doubt(gold: Floats, given: Floats, scale: Scale) -> str | None:
    """Why the answers in one dimension seem to be on another scale than their gold."""
    centre, half, span = sum(scale) / 2, (scale[1] - scale[0]) / 2, "{:g} to {:g}".format(*scale)
    is_other = len(given) > 0 and _beyond(given - centre, half).mean() > _OUTLIERS
    if len(given) >= _FEWEST_SAMPLES_TO_JUDGE and np.ptp(given) > 0.5:
        # Ratings from 0 to 1 fill one half of -1 to 1, and those from 1 to 5 one half of 1 to 9.
        shares = (
            (np.mean(s * given > s * centre), np.mean(s * gold > s * centre)) for s in (1, -1)
        )
        least = max(_OVERSHOOT, 1 - _HARDLY_ANY ** (1 / len(given)))  # So that it is no chance.
        is_other |= any(own < _HARDLY_ANY and theirs > least for own, theirs in shares)
        is_other |= half > 1 and not _beyond(given, 1).any()
    if is_other or _gains_by_converting(gold, given, scale):
        return f"runs from {given.min():.3g} to {given.max():.3g}, and the gold's scale from {span}"
    off = np.abs(given - centre) / half
    if len(marks := given[(off > 3) | ((off > 1) & np.isclose(given, given.round(), 0, 1e-9))]):
        return f"holds {marks[0]:g}, outside {span}. Empty the answers that mark a failure"
    return None


def _gains_by_converting(gold: Floats, given: Floats, scale: Scale) -> bool:
    """Much by a least-squares line, or a tenth by a usual scale that the answers fill."""
    if len(gold) < _FEWEST_SAMPLES_TO_JUDGE or not (np.ptp(gold) and np.ptp(given)):
        return False
    if (r := np.corrcoef(gold, given).min()) < 3 / np.sqrt(len(gold)):
        return False

    def ccc(answers: Floats) -> float:
        shift = answers.mean() - gold.mean()
        return float(2 * r * answers.std() * gold.std() / (answers.var() + gold.var() + shift**2))

    def holds(own: Scale) -> bool:
        return bool(own[0] - 1e-9 <= given.min() and given.max() <= own[1] + 1e-9)

    filled = (own for own in _USUAL_SCALES if holds(own) and np.ptp(given) > 0.6 * np.ptp(own))
    others = (own for own in filled if np.ptp(own) < np.ptp(scale) or not holds(scale))
    best = max((ccc(converted(given, own, scale)) for own in others), default=0)
    return bool(2 * r**2 / (1 + r**2) - ccc(given) > _SUSPICIOUS_GAIN or best > 1.1 * ccc(given))


def _exchanged(scored: Scored[ValueOutcomes]) -> Iterator[Notice]:
    given, gold = scored.seeds[0].predicted, scored.seeds[0].gold
    both = np.hstack([given, gold])
    if len(gold) < 3 * _FEWEST_SAMPLES_TO_JUDGE or not np.ptp(both, axis=0).all():
        return
    fit = np.asarray(np.corrcoef(both.T))[:2, 2:]
    declared, crossed = np.trace(fit) / 2, np.trace(fit[::-1]) / 2
    if crossed > max(declared, 0) + max(_SUSPICIOUS_GAIN, 3 / np.sqrt(scored.design.groups)):
        yield Notice(
            "class-order",
            f"Exchanging the model's valence and arousal would raise their mean correlation with "
            f"the gold from {declared:.2f} to {crossed:.2f}. Check the order of its outputs; the "
            "score uses the declared one.",
        )
