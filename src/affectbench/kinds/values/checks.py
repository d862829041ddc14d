"""Warnings about a score of valence and arousal."""

from collections.abc import Iterator

import numpy as np

from affectbench.core.errors import counted
from affectbench.core.notices import Notice
from affectbench.kinds.values import metrics
from affectbench.metrics.base import Outcomes
from affectbench.scoring.joined import JoinedRun

DEFAULT_SCALE = (-1.0, 1.0)
# An unbounded network overshoots a little. Beyond this share of the scale, it is on another one.
_OVERSHOOT = 0.25
_SUSPICIOUS_GAIN = 0.2
_FEWEST_SAMPLES_TO_JUDGE = 30


def find_notices(joined: JoinedRun, scale: tuple[float, float]) -> Iterator[Notice]:
    outcomes, span = joined.outcomes[0], "{:g} to {:g}".format(*scale)
    if problem := _other_scale(outcomes, scale[1] - scale[0]):
        message = (
            f"{problem} the scale, {span}. Answers are scored as they are: if the model uses "
            "another scale, convert them to the gold's."
        )
        yield Notice("other-scale", message)
    if joined.run.record.model.selection and scale != DEFAULT_SCALE:
        message = (
            f"The model was trained on ratings from {span}. A new network answers near 0 and is "
            "slow to get that far: convert the gold to -1 to 1, which leaves CCC as it is."
        )
        yield Notice("training-scale", message)
    valence = outcomes.values_gold[:, 0]
    if len(valence) >= _FEWEST_SAMPLES_TO_JUDGE and valence.min() * valence.max() >= 0:
        message = (
            f"All gold valence lies on one side of the centre of {span}, so SAGR says little. If "
            "the ratings have another scale, declare it with --scale LOW,HIGH."
        )
        yield Notice("one-sided-gold", message)
    yield from _exchanged(joined)


def _other_scale(outcomes: Outcomes, width: float) -> str | None:
    given, gold = (2 * v / width for v in (outcomes.values_predicted, outcomes.values_gold))
    if beyond := int((np.abs(given) > 1 + 2 * _OVERSHOOT).any(axis=1).sum()):
        return f"The answers for {counted(beyond, 'sample')} lie far outside"
    if len(gold) < _FEWEST_SAMPLES_TO_JUDGE:
        return None
    upper = given.min() >= 0 and np.ptp(given, axis=0).min() > _OVERSHOOT
    if upper and np.mean(gold < 0) > _OVERSHOOT:
        return "Every answer lies in the upper half of"
    r = (metrics.PEARSON_VALENCE.value(outcomes) + metrics.PEARSON_AROUSAL.value(outcomes)) / 2
    # A least-squares line from the answers to the gold would have this CCC.
    if r > 3 / np.sqrt(len(gold)) and (
        metrics.CCC.value(outcomes) < 2 * r**2 / (1 + r**2) - _SUSPICIOUS_GAIN
    ):
        return f"The answers follow the gold (r = {r:.2f}), but are shifted or shrunk on"
    return None


def _exchanged(joined: JoinedRun) -> Iterator[Notice]:
    given, gold = joined.outcomes[0].values_predicted, joined.outcomes[0].values_gold
    both = np.hstack([given, gold])
    if len(gold) < _FEWEST_SAMPLES_TO_JUDGE or not np.ptp(both, axis=0).all():
        return
    fit = np.corrcoef(both.T)[:2, 2:]
    declared, crossed = np.trace(fit) / 2, np.trace(fit[::-1]) / 2
    if crossed > max(declared, 0) + max(_SUSPICIOUS_GAIN, 3 / np.sqrt(len(gold))):
        yield Notice(
            "class-order",
            f"Exchanging the model's valence and arousal would raise their mean correlation with "
            f"the gold from {declared:.2f} to {crossed:.2f}. Check the order of its outputs; the "
            "score uses the declared one.",
        )
