"""The difference between two models on the same samples: interval and p-value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from affectbench.metrics.base import AdditiveMetric, Floats, Metric, Outcomes, mean_of_defined
from affectbench.metrics.intervals import Design, Jackknife, jackknife, t_quantile

PERMUTATIONS = 9_999
_ROUNDS_PER_CHUNK = 1_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """The first model's value minus the second's."""

    first: float
    second: float
    difference: float
    interval: tuple[float, float] | None
    p_value: float
    test: str


def paired_difference(
    metric: Metric, first: Sequence[Outcomes], second: Sequence[Outcomes], design: Design
) -> Difference:
    """`first` and `second` hold one Outcomes per training seed."""
    a, b = jackknife(metric, first, design), jackknife(metric, second, design)
    difference = a.value - b.value
    error, freedom = _standard_error(a, b)
    bounds = None
    if freedom:
        t = t_quantile(freedom)
        # Where no unit shows any spread, a unit that differs may still have been missed.
        half = t * error if error > _ROUNDING else t**2 / (design.groups + t**2)
        bounds = max(-1.0, difference - half), min(1.0, difference + half)
    ungrouped = design.groups == len(design.group) and len(design.pools) == 1
    if any(np.ptp(side.by_seed) > _ROUNDING for side in (a, b)):
        from scipy.special import stdtr

        test = "Welch t test over groups and seeds"
        p_value = float(2 * stdtr(freedom, -abs(difference) / error)) if freedom else 1.0
    elif metric.key == "accuracy" and ungrouped:
        test, p_value = "exact McNemar test", _mcnemar(first[0], second[0])
    elif isinstance(metric, AdditiveMetric):
        test, p_value = "permutation test", _swap_groups(metric, first[0], second[0], design)
    else:
        test = "permutation test on jackknife influences"
        p_value = _flip_signs(difference, a.shares - b.shares)
    return Difference(a.value, b.value, difference, bounds, p_value, test)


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


def _mcnemar(first: Outcomes, second: Outcomes) -> float:
    from scipy.special import bdtr

    wins = int(np.sum(first.correct & ~second.correct))
    losses = int(np.sum(~first.correct & second.correct))
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def _swaps(units: int) -> list[Floats]:
    """Rows of 0 and 1 per unit: all of them where few exist. The first row swaps nothing."""
    if 2**units <= PERMUTATIONS:
        rows = (np.arange(2**units)[:, None] >> np.arange(units)) & 1
    else:
        rows = np.random.default_rng(0).integers(0, 2, (PERMUTATIONS + 1, units), dtype=np.int8)
        rows[0] = 0
    return np.array_split(rows, math.ceil(len(rows) / _ROUNDS_PER_CHUNK))


def _share_as_extreme(differences: Floats) -> float:
    return float(np.mean(~(np.abs(differences) < abs(differences[0]) - _ROUNDING)))


def _swap_groups(
    metric: AdditiveMetric, first: Outcomes, second: Outcomes, design: Design
) -> float:
    """Exchange the two models' answers on whole groups, and score both again."""
    unit, units = design.units(metric.most_units)
    pools = []
    for rows in design.pools:
        members, local = np.unique(unit[rows], return_inverse=True)
        a, b = (metric.statistics(side.take(rows), local, len(members)) for side in (first, second))
        differs = (a != b).any(axis=1)
        pools.append((members[differs], a.sum(axis=0), b.sum(axis=0), (b - a)[differs]))
    # Units on which the models agree change nothing, so they need no column.
    active = np.unique(np.concatenate([members for members, *_ in pools]))
    differences = []
    for swapped in _swaps(min(units, len(active))):
        by_pool = []
        for members, total_a, total_b, change in pools:
            moved = swapped[:, np.searchsorted(active, members)] @ change
            by_pool.append(
                metric.finish(total_a + moved, first) - metric.finish(total_b - moved, second)
            )
        differences.append(mean_of_defined(np.array(by_pool), axis=0))
    return _share_as_extreme(np.concatenate(differences))


def _flip_signs(difference: float, shares: Floats) -> float:
    """For ranks: two models' scores have different scales, so they can't be exchanged."""
    units = len(shares)
    influences = difference / units + shares * math.sqrt((units - 1) / units)
    return _share_as_extreme(
        np.concatenate([(1 - 2 * rows) @ influences for rows in _swaps(units)])
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for testing several pairs."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(
        np.take(p_values, order) * np.arange(len(order), 0, -1)
    )
    return [min(1.0, float(value)) for value in corrected]
