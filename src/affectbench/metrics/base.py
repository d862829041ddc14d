"""What a metric is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import ModelError, did_you_mean

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

NO_CLASS = -1


@dataclass(frozen=True, kw_only=True)
class KindOutcomes:
    """What one answer kind has decided. A subclass adds arrays with a row per sample.

    It calls the model's answers `predicted`. `failed` marks the samples without a usable one, which
    are tallied under `cause`, with any `detail`. `output` says what the model gave.
    """

    failed: NDArray[np.bool_] | bool = False
    cause: str | NDArray[np.str_] = "unparsed"
    detail: NDArray[np.object_] | None = None
    output: str | None = None

    def __len__(self) -> int:
        return next(len(one) for one in vars(self).values() if isinstance(one, np.ndarray))

    def take(self, rows: NDArray[Any]) -> Self:
        own: dict[str, Any] = {
            name: value.take(rows) if isinstance(value, KindOutcomes) else value[rows]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | KindOutcomes)
        }
        return replace(self, **own)

    @property
    def answers(self) -> list[NDArray[Any]]:
        return [value for name, value in vars(self).items() if name == "predicted"]


@dataclass(frozen=True)
class Outcomes(KindOutcomes):
    """One class per sample beside the gold, as positions in `classes`.

    A failed sample has NO_CLASS as prediction, -inf as scores and NaN as confidence. A sample
    without a gold class has NO_CLASS there too, and counts in no class metric.
    """

    classes: tuple[str, ...]
    gold: Indices
    predicted: Indices
    scores: Floats | None = None
    confidence: Floats | None = None
    absent_classes: str = "skip"

    @property
    def positives(self) -> NDArray[np.bool_]:
        return np.equal.outer(self.gold, np.arange(len(self.classes)))

    @property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self.gold, self.predicted) & np.not_equal(self.gold, NO_CLASS)


@dataclass(frozen=True)
class Cells:
    """The samples by pool (a set that is scored apart) and unit of resampling, in that order.

    `of_sample` is each sample's cell; `pool` and `unit` have an entry per cell.
    """

    of_sample: Indices
    pool: Indices
    unit: Indices

    def __len__(self) -> int:
        return len(self.pool)

    @cached_property
    def starts(self) -> Indices:
        """Each pool's first cell."""
        return np.flatnonzero(np.diff(self.pool, prepend=-1))

    def totals(self, rows: Floats) -> Floats:
        """From a row per cell to a row per pool."""
        return np.add.reduceat(rows, self.starts)


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A score from `bottom` to `top`, either of which may be infinite.

    It `takes` one kind's outcomes, and doesn't apply where their field `needs` is None. It is shown
    times `scale`, which by default is 100 for a fraction and else 1. With `reports_coverage`, a NaN
    in `needs` marks the score as partial.

    Beyond `most_units`, groups are resampled in that many random blocks, to bound the cost.
    If a sample is just `right_or_wrong`, no interval is narrower than for independent samples.
    The jackknife can't bound a gap between two scores that are not `smooth` in their statistics.
    If it is `biased` on few groups, its interval is moved by the jackknife's estimate of that.
    """

    key: str
    label: str
    definition: str
    takes: type[KindOutcomes] = Outcomes
    needs: str = "predicted"
    higher_is_better: bool = True
    most_units: int = 10_000
    top: float = 1.0
    right_or_wrong: bool = True
    bottom: float = 0.0
    scale: float | None = None
    reports_coverage: bool = False
    smooth: bool = True
    biased: bool = False

    def __post_init__(self) -> None:
        if self.needs not in (known := [field.name for field in fields(self.takes)]):
            raise ModelError(
                f"The metric {self.key} needs '{self.needs}', and {self.takes.__name__} has no "
                f"such field.{did_you_mean(self.needs, known)} Correct its `needs` or `takes`."
            )

    @property
    def factor(self) -> float:
        """What a value is multiplied by wherever it is shown."""
        return self.scale or (100 if (self.bottom, self.top) == (0, 1) else 1)

    def applies(self, outcomes: KindOutcomes) -> bool:
        return isinstance(outcomes, self.takes) and getattr(outcomes, self.needs) is not None

    def suited_to(self, outcomes: KindOutcomes) -> Self:
        """For a metric whose interval depends on the kind that it takes."""
        return self

    @abstractmethod
    def leave_one_out(self, outcomes: Any, unit: Indices, units: int) -> tuple[float, Floats]:
        """The value, and the value without each unit. NaN where nothing is left to score."""

    def leave_cells_out(self, outcomes: Any, cells: Cells) -> tuple[Floats, Floats]:
        """Each pool's value, and for each cell its pool's value without it."""
        if len(cells.starts) == 1:
            value, left_out = self.leave_one_out(outcomes, cells.of_sample, len(cells))
            return np.array([value]), left_out
        rows_by_pool, sizes = rows_by(cells.pool[cells.of_sample]), np.bincount(cells.pool)
        scored = [
            self.leave_one_out(outcomes.take(rows), cells.of_sample[rows] - start, int(size))
            for rows, start, size in zip(rows_by_pool, cells.starts, sizes, strict=True)
        ]
        return np.array([value for value, _ in scored]), np.hstack([left for _, left in scored])

    def value(self, outcomes: Any) -> float:
        return self.leave_one_out(outcomes, np.zeros(len(outcomes), np.int64), 1)[0]

    def has_value(self, seeds: Sequence[KindOutcomes]) -> bool:
        return not any(np.isnan(self.value(outcomes)) for outcomes in seeds)


@dataclass(frozen=True, kw_only=True)
class AdditiveMetric(Metric):
    """Statistics that add up over samples, and a function that finishes their sum.

    `statistics(outcomes, unit, units)` gives a row per unit; `finish(rows, outcomes)` a value
    per row, along the last axis. Resampling is then arithmetic on a small matrix.
    """

    statistics: Callable[[Any, Indices, int], Floats]
    finish: Callable[[Floats, Any], Floats]

    def leave_one_out(self, outcomes: Any, unit: Indices, units: int) -> tuple[float, Floats]:
        rows = self.statistics(outcomes, unit, units)
        total = rows.sum(axis=0, keepdims=True)
        return float(self.finish(total, outcomes)[0]), self.finish(total - rows, outcomes)

    def leave_cells_out(self, outcomes: Any, cells: Cells) -> tuple[Floats, Floats]:
        rows = self.statistics(outcomes, cells.of_sample, len(cells))
        totals = cells.totals(rows)
        return self.finish(totals, outcomes), self.finish(totals[cells.pool] - rows, outcomes)


def rows_by(codes: Indices) -> list[Indices]:
    """The rows of each distinct code, in the codes' order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def sum_by(unit: Indices, units: int, column: Indices, columns: int, weights: Any = None) -> Floats:
    """A units × columns table that adds each sample's weight to its cell."""
    cells = np.bincount(unit * columns + column, weights, minlength=units * columns)
    return cells.reshape(units, columns).astype(np.float64)


def thirds(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Three tables that were stored side by side."""
    width = rows.shape[-1] // 3
    return rows[..., :width], rows[..., width : 2 * width], rows[..., 2 * width :]


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where the denominator is zero."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


def mean_of_defined(values: Floats, axis: int = -1) -> Floats:
    """The mean without the NaNs, and NaN where there is nothing else."""
    defined = ~np.isnan(values)
    return ratio(np.where(defined, values, 0.0).sum(axis=axis), defined.sum(axis=axis))
