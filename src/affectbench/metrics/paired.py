"""The difference between two models on the same samples: interval and p-value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from affectbench.metrics.base import (
    AdditiveMetric,
    Floats,
    KindOutcomes,
    Metric,
    mean_of_defined,
)
from affectbench.metrics.intervals import LEVEL, Design, Jackknife, jackknife, t_quantile

PERMUTATIONS = 9_999
_ROUNDS_PER_CHUNK = 1_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """The first model's value minus the second's. No gap can exceed `span`."""

    first: float
    second: float
    p_value: float
    test: str
    error: float
    freedom: float
    span: float = math.inf

    @property
    def difference(self) -> float:
        return self.first - self.second

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.interval_at(self.p_value)

    def interval_at(self, corrected: float) -> tuple[float, float] | None:
        """A t interval that excludes 0 just if the p-value, as corrected for other tests, does."""
        from scipy.special import stdtrit

        if not self.freedom:
            return None
        gap, tail = self.difference, (1 - LEVEL) / 2
        share = self.p_value / corrected if self.p_value else 1
        margin = -self.error * float(stdtrit(self.freedom, tail * share))
        if (margin < abs(gap)) != (corrected <= 1 - LEVEL):
            # Near the level an exact test can differ from a t test, and the exact one is right.
            distance = -float(stdtrit(self.freedom, corrected / 2))
            margin = abs(gap) * t_quantile(self.freedom) / distance if distance else math.inf
        low, high = max(-self.span, gap - margin), min(self.span, gap + margin)
        return (low, high) if math.isfinite(high - low) else None


def paired_difference(
    metric: Metric,
    first: Sequence[KindOutcomes],
    second: Sequence[KindOutcomes],
    design: Design,
    permutations: int = PERMUTATIONS,
) -> Difference:
    """`first` and `second` hold the outcomes of each training seed."""
    a, b = jackknife(metric, first, design), jackknife(metric, second, design)
    difference = a.value - b.value
    error, freedom = _standard_error(a, b)
    within = all(metric.bottom <= side.value <= metric.top for side in (a, b))
    span = metric.top - metric.bottom if within else math.inf
    if freedom and not error and math.isfinite(span):
        # Where no unit shows any spread, a unit that differs may still have been missed.
        error = span * (t := t_quantile(freedom)) / (design.groups + t**2)
    pooled = len(design.cells(metric.most_units).starts) == 1
    ungrouped = pooled and design.groups == len(design.group)
    if _seeds_differ(metric, first) or _seeds_differ(metric, second):
        test, p_value = "Welch t test over groups and seeds", _welch(difference, error, freedom)
    elif metric.key == "accuracy" and ungrouped:
        test, p_value = "exact McNemar test", _mcnemar(first[0], second[0])
    elif isinstance(metric, AdditiveMetric):
        test = "permutation test"
        p_value = _swap_groups(metric, first[0], second[0], design, permutations)
    else:
        test = "approximate permutation test"
        p_value = _flip_signs(difference, a.shares - b.shares, permutations)
    return Difference(a.value, b.value, p_value, test, error, freedom if metric.smooth else 0, span)


def t_difference(a: Jackknife, b: Jackknife) -> Difference:
    """For figures of the same groups that are no metric of one run, such as a ratio of two."""
    error, freedom = _standard_error(a, b)
    p_value = _welch(a.value - b.value, error, freedom)
    return Difference(a.value, b.value, p_value, "paired jackknife t test", error, freedom)


def _seeds_differ(metric: Metric, seeds: Sequence[KindOutcomes]) -> bool:
    """Equal scores are not enough: two seeds can be right equally often on different samples."""
    first, *others = ([*one.answers, getattr(one, metric.needs)] for one in seeds)
    return any(
        not np.array_equal(mine, theirs, equal_nan=mine.dtype.kind == "f")
        for other in others
        for mine, theirs in zip(first, other, strict=True)
    )


def _welch(difference: float, error: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(difference) / error)) if freedom and error else 1.0


def _standard_error(a: Jackknife, b: Jackknife) -> tuple[float, float]:
    """Test-set and seed variance together, with Welch and Satterthwaite's degrees of freedom."""
    if not a.freedom:
        return 0.0, 0.0
    parts = [(float(np.sum((a.shares - b.shares) ** 2)), a.freedom)]
    for side in (a, b):
        if (seeds := len(side.by_seed)) > 1:
            parts.append((float(side.by_seed.var(ddof=1)) / seeds, seeds - 1))
    variance = sum(part for part, _ in parts)
    if variance <= _ROUNDING**2:
        return 0.0, a.freedom
    return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)


def _mcnemar(first: Any, second: Any) -> float:
    from scipy.special import bdtr

    wins = int(np.sum(first.correct & ~second.correct))
    losses = int(np.sum(~first.correct & second.correct))
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def _swaps(units: int, permutations: int) -> list[Floats]:
    """Rows of 0 and 1 per unit: all of them where few exist. The first row swaps nothing."""
    if 2**units <= permutations:
        rows = (np.arange(2**units)[:, None] >> np.arange(units)) & 1
    else:
        rows = np.random.default_rng(0).integers(0, 2, (permutations + 1, units), dtype=np.int8)
        rows[0] = 0
    return np.array_split(rows, math.ceil(len(rows) / _ROUNDS_PER_CHUNK))


def _share_as_extreme(differences: Floats) -> float:
    return float(np.mean(~(np.abs(differences) < abs(differences[0]) - _ROUNDING)))


def _swap_groups(
    metric: AdditiveMetric,
    first: KindOutcomes,
    second: KindOutcomes,
    design: Design,
    permutations: int,
) -> float:
    """Exchange the two models' answers on whole groups, and score both again."""
    cells = design.cells(metric.most_units)
    a, b = (metric.statistics(side, cells.of_sample, len(cells)) for side in (first, second))
    total_a, total_b = cells.totals(a), cells.totals(b)
    # Units on which the models agree change nothing, so they need no column.
    differing = np.flatnonzero((a != b).any(axis=1))
    active, column = np.unique(cells.unit[differing], return_inverse=True)
    change = (b - a)[differing]
    bounds = np.searchsorted(cells.pool[differing], np.arange(len(total_a) + 1))
    pools = [slice(start, end) for start, end in pairwise(bounds)]
    differences = []
    for swapped in _swaps(len(active), permutations):
        moved = np.stack([swapped[:, column[pool]] @ change[pool] for pool in pools], axis=1)
        by_pool = metric.finish(total_a + moved, first) - metric.finish(total_b - moved, second)
        differences.append(mean_of_defined(by_pool))
    return _share_as_extreme(np.concatenate(differences))


def _flip_signs(difference: float, shares: Floats, permutations: int) -> float:
    """For ranks: two models' scores have different scales, so they can't be exchanged."""
    units = len(shares)
    influences = difference / units + shares * math.sqrt((units - 1) / units)
    return _share_as_extreme(
        np.concatenate([(1 - 2 * rows) @ influences for rows in _swaps(units, permutations)])
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for testing several pairs."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(
        np.take(p_values, order) * np.arange(len(order), 0, -1)
    )
    return [min(1.0, float(value)) for value in corrected]
