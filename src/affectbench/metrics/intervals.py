"""Intervals from a leave-one-group-out jackknife. docs/statistics.md gives the formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from affectbench.metrics.base import Floats, Indices, Metric, Outcomes, mean_of_defined

LEVEL = 0.95
METHOD = "leave-one-out jackknife, Wilson interval with a t quantile"


@dataclass(frozen=True)
class Design:
    """Each sample's fold and group, as codes, and how the folds make one figure."""

    fold: Indices
    group: Indices
    aggregation: str = "pooled"

    @cached_property
    def _dense_group(self) -> Indices:
        return np.unique(self.group, return_inverse=True)[1]

    @property
    def groups(self) -> int:
        return int(self._dense_group.max()) + 1

    @cached_property
    def pools(self) -> list[Indices]:
        """The sets of rows that are scored apart and then averaged."""
        return (
            rows_by(self.fold) if self.aggregation == "fold-mean" else [np.arange(len(self.fold))]
        )

    def units(self, most: int) -> tuple[Indices, int]:
        """Each sample's unit of resampling: its group, or a random block of whole groups."""
        if self.groups <= most:
            return self._dense_group, self.groups
        block = np.random.default_rng(0).permutation(self.groups) % most
        return block[self._dense_group], most


def rows_by(codes: Indices) -> list[Indices]:
    """The rows of each distinct code, in the codes' order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


@dataclass(frozen=True)
class Jackknife:
    """The value per seed, and for their mean each unit's share of the standard error."""

    by_seed: Floats
    shares: Floats
    freedom: int

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())


def jackknife(metric: Metric, seeds: Sequence[Outcomes], design: Design) -> Jackknife:
    unit, units = design.units(metric.most_units)
    pools = []
    for rows in design.pools:
        members, local = np.unique(unit[rows], return_inverse=True)
        whole = len(rows) == len(unit)
        scored = [
            metric.leave_one_out(outcomes if whole else outcomes.take(rows), local, len(members))
            for outcomes in seeds
        ]
        values = np.array([value for value, _ in scored])
        if not np.isnan(values).any():
            pools.append((members, values, np.mean([left for _, left in scored], axis=0)))
    if not pools:
        return Jackknife(np.full(len(seeds), np.nan), np.zeros(units), 0)
    by_seed = np.mean([values for _, values, _ in pools], axis=0)
    shares, count = np.zeros(units), len(pools)
    for members, values, left_out in pools:
        if (size := len(members)) > 1:
            spread = np.nan_to_num(mean_of_defined(left_out) - left_out)
            shares[members] += spread * math.sqrt((size - 1) / size) / count
        elif count > 1:
            # Leaving out a fold's only group leaves out the fold.
            shares[members] += (values.mean() - by_seed.mean()) / math.sqrt(count * (count - 1))
    centred_pools = sum(len(members) > 1 for members, _, _ in pools)
    return Jackknife(by_seed, shares, max(units - max(centred_pools, 1), min(units - 1, 1)))


def t_quantile(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + LEVEL) / 2))


def interval(result: Jackknife, design: Design) -> tuple[float, float] | None:
    """Wilson's interval at the sample size that would give the jackknife's variance."""
    if result.freedom < 1:
        return None
    value, variance = result.value, float(np.sum(result.shares**2))
    if variance < 1e-20 or not 0 < value < 1:
        # Without any spread the data can't show that a group is worth more than one sample.
        size = float(design.groups)
    else:
        size = min(value * (1 - value) / variance, len(design.group))
    width = t_quantile(result.freedom) ** 2 / size
    centre = (value + width / 2) / (1 + width)
    half = math.sqrt(width * value * (1 - value) + width**2 / 4) / (1 + width)
    return max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))


@dataclass(frozen=True)
class Estimate:
    """With several seeds `value` is their mean, and `seed_sd` is not part of the interval."""

    value: float
    interval: tuple[float, float] | None
    seed_sd: float | None = None
    by_seed: list[float] | None = None


def estimate(metric: Metric, seeds: Sequence[Outcomes], design: Design) -> Estimate | None:
    """None where the metric doesn't apply or has nothing to score."""
    if not all(metric.applies(outcomes) for outcomes in seeds):
        return None
    result = jackknife(metric, seeds, design)
    if math.isnan(result.value):
        return None
    bounds = interval(result, design)
    if len(seeds) == 1:
        return Estimate(result.value, bounds)
    return Estimate(
        result.value, bounds, float(result.by_seed.std(ddof=1)), result.by_seed.tolist()
    )
