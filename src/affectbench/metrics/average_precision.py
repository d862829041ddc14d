"""Mean average precision in its three forms. It depends on ranks, so it is not additive."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from affectbench.core.options import AP_FORMS
from affectbench.metrics.base import (
    Floats,
    Indices,
    KindOutcomes,
    Metric,
    Outcomes,
    mean_of_defined,
    ratio,
    sum_by,
)

_THRESHOLDS_PER_CHUNK = 2048


@runtime_checkable
class Ranked(Protocol):
    """Outcomes of any kind that has these two, each as samples × classes."""

    @property
    def positives(self) -> NDArray[np.bool_]: ...
    @property
    def scores(self) -> Floats | None: ...


def _without_each(step: Indices, unit: Indices, units: int, weights: object = None) -> Floats:
    own = sum_by(step, int(step[-1]) + 1, unit, units + 1, weights)
    return np.asarray(own.sum(axis=1)[:, None] - own)


@dataclass(frozen=True)
class _Steps:
    """Part of a precision-recall curve: a row per threshold, a column per unit left out.

    `hits` and `seen` count the positives and all samples from the top down to the threshold.
    `tied()` counts the samples that lie on it.
    """

    new_hits: Floats
    hits: Floats
    seen: Floats
    tied: Callable[[], Floats]

    @cached_property
    def precision(self) -> Floats:
        return self.hits / np.maximum(self.seen, 1)


def _curve(
    scores: Floats, positive: NDArray[np.bool_], unit: Indices, units: int
) -> Iterator[_Steps]:
    """Only the positives' scores are thresholds at which recall steps. Ties enter together."""
    order = np.argsort(-scores)
    descending, positive, unit = -scores[order], positive[order], unit[order]
    ends = np.searchsorted(descending, np.unique(descending[positive]), side="right")
    hits, seen = np.zeros((2, 1, units + 1))
    start = 0
    for first in range(0, len(ends), _THRESHOLDS_PER_CHUNK):
        chunk = ends[first : first + _THRESHOLDS_PER_CHUNK]
        span = slice(start, chunk[-1])
        step = np.repeat(np.arange(len(chunk)), np.diff(chunk, prepend=start))
        count = partial(_without_each, step, unit[span], units)
        new_hits = count(positive[span])
        hits, seen = hits[-1] + new_hits.cumsum(axis=0), seen[-1] + count().cumsum(axis=0)
        on_threshold = descending[span] == descending[chunk - 1][step]
        yield _Steps(new_hits, hits, seen, partial(count, on_threshold))
        start = chunk[-1]


def _step_sum(curve: Iterable[_Steps], positives: Floats) -> Floats:
    area = np.zeros_like(positives)
    for steps in curve:
        area += (steps.new_hits * steps.precision).sum(axis=0)
    return ratio(area, positives)


def _trapezoid(curve: Iterable[_Steps], positives: Floats) -> Floats:
    """Each step starts from the precision just above its threshold, or from 1 at the top."""
    area = np.zeros_like(positives)
    for steps in curve:
        above = ratio(steps.hits - steps.new_hits, steps.seen - steps.tied())
        area += (steps.new_hits * (np.nan_to_num(above, nan=1) + steps.precision) / 2).sum(axis=0)
    return ratio(area, positives)


def _eleven_points(curve: Iterable[_Steps], positives: Floats) -> Floats:
    """The highest precision at a recall of at least 0, 0.1, ... 1."""
    best = np.zeros((11, len(positives)))
    for steps in curve:
        for tenths, highest in enumerate(best):
            # In whole numbers: 3 of 10 must reach 0.3, which 3 × 0.1 exceeds.
            reached = 10 * steps.hits >= tenths * positives
            np.maximum(highest, (steps.precision * reached).max(axis=0), out=highest)
    return np.where(positives > 0, best.mean(axis=0), np.nan)


_AREAS = {"step": _step_sum, "11-point": _eleven_points, "trapezoid": _trapezoid}


def per_class_average_precision(
    outcomes: Ranked, unit: Indices, units: int, form: str = "step"
) -> Floats:
    """Classes × (units + 1): without each unit, then with all. NaN where no positive is left."""
    assert outcomes.scores is not None
    areas = []
    for scores, positive in zip(outcomes.scores.T, outcomes.positives.T, strict=True):
        own = np.bincount(unit, positive, minlength=units + 1).astype(np.float64)
        areas.append(_AREAS[form](_curve(scores, positive, unit, units), own.sum() - own))
    return np.stack(areas)


def _definition(form: str) -> str:
    return f"the mean, over classes with gold samples, of average precision as the {AP_FORMS[form]}"


@dataclass(frozen=True, kw_only=True)
class MeanAveragePrecision(Metric):
    form: str = "step"

    def in_form(self, form: str) -> "MeanAveragePrecision":
        return replace(self, form=form, definition=_definition(form))

    def applies(self, outcomes: KindOutcomes) -> bool:
        return isinstance(outcomes, Ranked) and outcomes.scores is not None

    def suited_to(self, outcomes: KindOutcomes) -> Self:
        """Several labels per sample average out their errors, but not their upward bias."""
        one_class = isinstance(outcomes, Outcomes)
        return self if one_class else replace(self, right_or_wrong=False, biased=True)

    def leave_one_out(self, outcomes: Ranked, unit: Indices, units: int) -> tuple[float, Floats]:
        by_class = per_class_average_precision(outcomes, unit, units, self.form)
        values = mean_of_defined(by_class, axis=0)
        return float(values[-1]), values[:-1]


MAP = MeanAveragePrecision(
    key="map", label="mAP", definition=_definition("step"), needs="scores", most_units=200
)
