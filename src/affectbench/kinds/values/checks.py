"""Warnings about a score of valence and arousal."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import InputError, counted
from affectbench.core.kinds import is_checked
from affectbench.core.notices import Notice
from affectbench.kinds.values import metrics
from affectbench.metrics.base import Floats, Outcomes
from affectbench.scoring.joined import JoinedRun

DEFAULT_SCALE = (-1.0, 1.0)
# An unbounded network overshoots a little. Beyond this share of the scale, it is on another one.
_OVERSHOOT = 0.25
_OUTLIERS = 0.1
_HARDLY_ANY = 0.02
_SUSPICIOUS_GAIN = 0.2
_FEWEST_SAMPLES_TO_JUDGE = 30


def find_notices(joined: JoinedRun, scale: tuple[float, float]) -> Iterator[Notice]:
    record, outcomes = joined.run.record, joined.outcomes[0]
    given, half = outcomes.values_predicted, (scale[1] - scale[0]) / 2
    span, beyond = "{:g} to {:g}".format(*scale), _beyond(given, half).any(axis=1)
    remedy = "If the model uses another scale, convert its answers to the gold's."
    if is_checked(record.protocol) and beyond.mean() > 0.5 and not record.model.trained_here:
        raise InputError(f"Most answers of {record.model.name} lie far outside {span}. {remedy}")
    if beyond.any():
        message = f"The answers for {counted(int(beyond.sum()), 'sample')} lie far outside {span}."
        yield Notice("other-scale", f"{message} {remedy}")
    elif r := _shifted(outcomes):
        message = f"The answers follow the gold (r = {r:.2f}), but are shifted or shrunk on {span}."
        yield Notice("other-scale", f"{message} {remedy}")
    if record.model.selection and scale != DEFAULT_SCALE:
        message = (
            f"The model was trained on ratings from {span}. A new network answers near 0 and is "
            "slow to get that far: convert the gold to -1 to 1, which leaves CCC as it is."
        )
        yield Notice("training-scale", message, "note")
    yield from _exchanged(joined)


def _beyond(distances: Floats, half: float) -> NDArray[np.bool_]:
    return np.abs(distances) > half * (1 + 2 * _OVERSHOOT)


def scale_doubt(gold: Floats, scale: tuple[float, float], answers: Floats, _: object) -> str | None:
    """Why a file's answers in one dimension seem to be on another scale than its gold."""
    given, centre, half = answers[np.isfinite(answers)], sum(scale) / 2, (scale[1] - scale[0]) / 2
    if not len(given):
        return None
    is_other = _beyond(given - centre, half).mean() > _OUTLIERS
    if len(given) >= _FEWEST_SAMPLES_TO_JUDGE and np.ptp(given) > 0.5:
        # Ratings from 0 to 1 fill one half of -1 to 1, and those from 1 to 5 one half of 1 to 9.
        shares = (
            (np.mean(s * given > s * centre), np.mean(s * gold > s * centre)) for s in (1, -1)
        )
        is_other |= any(own < _HARDLY_ANY and theirs > _OVERSHOOT for own, theirs in shares)
        is_other |= half > 1 and not _beyond(given, 1).any()
    off = np.abs(given - centre) / half
    if not is_other and len(marks := given[(off > 3) | ((off > 1) & (given % 1 == 0))]):
        return (
            f"holds {marks[0]:g}, outside {scale[0]:g} to {scale[1]:g}. Empty the answers that "
            "mark a failure"
        )
    message = (
        f"runs from {given.min():.3g} to {given.max():.3g}, and the gold's scale from "
        f"{scale[0]:g} to {scale[1]:g}. Convert the answers to that scale"
    )
    return message if is_other else None


def _shifted(outcomes: Outcomes) -> float | None:
    """The correlation, if a least-squares line from the answers to the gold would gain much."""
    if len(outcomes) < _FEWEST_SAMPLES_TO_JUDGE:
        return None
    r = (metrics.PEARSON_VALENCE.value(outcomes) + metrics.PEARSON_AROUSAL.value(outcomes)) / 2
    gain = 2 * r**2 / (1 + r**2) - metrics.CCC.value(outcomes)
    return r if r > 3 / np.sqrt(len(outcomes)) and gain > _SUSPICIOUS_GAIN else None


def _exchanged(joined: JoinedRun) -> Iterator[Notice]:
    given, gold = joined.outcomes[0].values_predicted, joined.outcomes[0].values_gold
    both = np.hstack([given, gold])
    if len(gold) < _FEWEST_SAMPLES_TO_JUDGE or not np.ptp(both, axis=0).all():
        return
    fit = np.corrcoef(both.T)[:2, 2:]
    declared, crossed = np.trace(fit) / 2, np.trace(fit[::-1]) / 2
    if crossed > max(declared, 0) + max(_SUSPICIOUS_GAIN, 3 / np.sqrt(joined.design.groups)):
        yield Notice(
            "class-order",
            f"Exchanging the model's valence and arousal would raise their mean correlation with "
            f"the gold from {declared:.2f} to {crossed:.2f}. Check the order of its outputs; the "
            "score uses the declared one.",
        )
