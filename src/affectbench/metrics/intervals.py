"""Intervals from a leave-one-group-out jackknife, of a score and of the gap between two slices.

docs/reference/statistics.md gives the formulas.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from affectbench.metrics.base import Cells, Floats, Indices, KindOutcomes, Metric, ratio

LEVEL = 0.95
_ROUNDING, _NO_SPREAD, _LARGEST_EXPONENT = 1e-9, 1e-20, 50


def codes(values: pl.Series) -> Indices:
    """Numbers from 0 in the order of the sorted values; null comes first."""
    return (values.fill_null("").rank("dense") - 1).cast(pl.Int64).to_numpy()


@dataclass(frozen=True)
class Design:
    """Each sample's fold and group, as codes, and how the folds make one figure."""

    fold: Indices
    group: Indices
    aggregation: str = "pooled"
    _cells: dict[int, Cells] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def _dense_group(self) -> Indices:
        return np.unique(self.group, return_inverse=True)[1]

    @cached_property
    def groups(self) -> int:
        return int(self._dense_group.max()) + 1

    def cells(self, most_units: int) -> Cells:
        """The unit is the group or, where there are too many, a random block of whole groups."""
        units = min(most_units, self.groups)
        if units not in self._cells:
            unit = self._dense_group
            if units < self.groups:
                unit = (np.random.default_rng(0).permutation(self.groups) % units)[unit]
            if self.aggregation == "fold-mean":
                pool = np.unique(self.fold, return_inverse=True)[1]
                keys, cell = np.unique(pool * units + unit, return_inverse=True)
            else:
                keys, cell = np.arange(units), unit
            self._cells[units] = Cells(cell, keys // units, keys % units)
        return self._cells[units]


@dataclass(frozen=True)
class Jackknife:
    """The value per seed, and for their mean each unit's share of the standard error."""

    by_seed: Floats
    shares: Floats
    freedom: float
    bias: float = 0.0

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())


def jackknife(metric: Metric, seeds: Sequence[KindOutcomes], design: Design) -> Jackknife:
    cells = design.cells(metric.most_units)
    units = int(cells.unit.max()) + 1
    scored = [metric.leave_cells_out(outcomes, cells) for outcomes in seeds]
    values = np.array([by_pool for by_pool, _ in scored])
    left_out = sum(by_cell for _, by_cell in scored) / np.float64(len(seeds))
    usable = ~np.isnan(values).any(axis=0)
    if not (pools := int(usable.sum())):
        return Jackknife(np.full(len(seeds), np.nan), np.zeros(units), 0)
    by_seed = values[:, usable].mean(axis=1)
    size, known = np.bincount(cells.pool)[cells.pool], ~np.isnan(left_out)
    centre = ratio(cells.totals(np.where(known, left_out, 0.0)), cells.totals(known.astype(float)))
    shares = (centre[cells.pool] - left_out) * np.sqrt((size - 1) / size) / pools
    if pools > 1:
        # Leaving out a fold's only group leaves out the fold.
        whole_fold = (values.mean(axis=0) - by_seed.mean()) / math.sqrt(pools * (pools - 1))
        shares = np.where(size == 1, whole_fold[cells.pool], shares)
    by_unit = np.bincount(cells.unit, np.where(np.isnan(shares), 0.0, shares)).astype(np.float64)
    # Folds add up their degrees of freedom, unless they share their groups.
    freedom = min(float(_freedom(cells)[usable].sum()), units - 1)
    bias = np.nan_to_num((np.bincount(cells.pool) - 1) * (centre - values.mean(axis=0)))
    return Jackknife(by_seed, by_unit, freedom, float(bias[usable].mean()))


def _freedom(cells: Cells) -> Floats:
    """Per pool. A few large units dominate the variance, so unequal ones count as fewer."""
    samples = np.bincount(cells.of_sample).astype(np.float64)
    return np.maximum(cells.totals(samples) ** 2 / cells.totals(samples**2) - 1, 1.0)


def t_quantile(freedom: float, level: float = LEVEL) -> float:
    """The t with P(|T| < t) = level."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def method(metric: Metric) -> str:
    """How `interval` treats this metric, in the words of a methods section."""
    bounds = math.isfinite(metric.bottom) + math.isfinite(metric.top)
    share = bounds == 2 and metric.bottom >= 0
    shape = "t interval on a log scale" if bounds == 1 else "t interval"
    return f"leave-one-out jackknife, {'Wilson interval with a t quantile' if share else shape}"


def interval(
    result: Jackknife, design: Design, metric: Metric, level: float = LEVEL
) -> tuple[float, float] | None:
    """For a share, Wilson's interval at the sample size that gives the jackknife's variance."""
    if result.freedom < 1:
        return None
    bottom, span = metric.bottom, metric.top - metric.bottom
    t = t_quantile(result.freedom, level)
    error = math.sqrt(np.sum(result.shares**2))
    value, variance = (result.value - bottom) / span, (error / span) ** 2
    if not (math.isfinite(span) and -_ROUNDING <= value <= 1 + _ROUNDING):
        return _open_interval(result.value, t * error, metric, design.groups)
    value = min(max(value - metric.biased * result.bias / span, 0), 1)
    if bottom < 0 and variance >= _NO_SPREAD:  # A correlation is no share: Wilson's covers less.
        middle = bottom + span * value if metric.biased else result.value
        low, high = max(bottom, middle - t * error), min(metric.top, middle + t * error)
        return min(result.value, low), max(result.value, high)
    if variance < _NO_SPREAD or not 0 < value < 1:
        # Without any spread the data can't show that a group is worth more than one sample.
        size = float(design.groups)
    else:
        size = value * (1 - value) / variance
        size = min(size, len(design.group)) if metric.right_or_wrong else size
    width = t**2 / size
    centre = (value + width / 2) / (1 + width)
    half = math.sqrt(width * value * (1 - value) + width**2 / 4) / (1 + width)
    low, high = bottom + span * max(0.0, centre - half), bottom + span * min(1.0, centre + half)
    return min(result.value, low), max(result.value, high)


def _open_interval(value: float, margin: float, metric: Metric, groups: int) -> tuple[float, float]:
    """A t interval: of the logarithm of the distance to a metric's one bound, else plain.

    A value outside the declared range shows that the declaration can't be used.
    """
    bounds = [bound for bound in (metric.bottom, metric.top) if math.isfinite(bound)]
    if len(bounds) != 1 or not metric.bottom < value < metric.top:
        return value - margin, value + margin
    distance = value - bounds[0]
    # A study that misses the few groups with large errors finds too small a value and spread.
    reach, skew = min(margin / abs(distance), _LARGEST_EXPONENT), 1 + groups**-0.5
    low, high = sorted(bounds[0] + distance * math.exp(reach * k) for k in (-(skew**-0.5), skew))
    return low, high


@dataclass(frozen=True)
class Estimate:
    """With several seeds `value` is their mean, and `seed_sd` is not part of the interval.

    `coverage` marks a partial score: how many samples it rests on, and of how many.
    """

    value: float
    interval: tuple[float, float] | None
    seed_sd: float | None = None
    by_seed: list[float] | None = None
    coverage: tuple[int, int] | None = None


@dataclass(frozen=True)
class Subset:
    """The metrics on part of the test set. `small` means too little data to rely on."""

    name: str
    samples: int
    groups: int | None
    small: bool
    metrics: dict[str, Estimate]


def estimate(metric: Metric, seeds: Sequence[KindOutcomes], design: Design) -> Estimate | None:
    """None where the metric doesn't apply or has nothing to score."""
    if not (seeds and all(map(metric.applies, seeds))):
        return None
    result = jackknife(metric, seeds, design)
    if math.isnan(result.value):
        return None
    bounds = interval(result, design, metric.suited_to(seeds[0]))
    coverage = None
    if metric.reports_coverage:
        known = np.array([~np.isnan(getattr(outcomes, metric.needs)) for outcomes in seeds])
        coverage = None if known.all() else (int(known.sum()), known.size)
    if len(seeds) == 1:
        return Estimate(result.value, bounds, coverage=coverage)
    return Estimate(
        result.value, bounds, float(result.by_seed.std(ddof=1)), result.by_seed.tolist(), coverage
    )


def gap_between(
    metric: Metric,
    seeds: Sequence[KindOutcomes],
    groups: Indices,
    sides: tuple[Indices, Indices],
    level: float,
) -> Estimate | None:
    """The first side's rows minus the second's, with Newcombe's interval from the sides' own.

    A plain t interval would find a gap whenever a small side happens to make no mistake.
    """
    if not metric.smooth:
        return None
    metric = metric.suited_to(seeds[0])
    cells = Design(np.zeros_like(groups), groups).cells(metric.most_units)
    values, margins, shares = [], [], list[Floats]()
    for rows in sides:
        units = cells.of_sample[rows]
        design = Design(np.zeros_like(units), units)
        scored = jackknife(metric, [outcomes.take(rows) for outcomes in seeds], design)
        if math.isnan(scored.value) or not (ends := interval(scored, design, metric, level)):
            return None
        values.append(scored.value)
        margins.append((scored.value - ends[0], ends[1] - scored.value))
        shares.append(np.bincount(np.unique(units), scored.shares, len(cells)).astype(np.float64))
    spread = float(np.linalg.norm(shares[0]) * np.linalg.norm(shares[1]))
    correlation = float(shares[0] @ shares[1]) / spread if spread else 0.0

    def margin(first: float, second: float) -> float:
        return math.sqrt(max(0, first**2 + second**2 - 2 * correlation * first * second))

    gap, (first, second) = values[0] - values[1], margins
    return Estimate(gap, (gap - margin(first[0], second[1]), gap + margin(first[1], second[0])))
