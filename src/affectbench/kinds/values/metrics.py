"""Agreement of continuous values with their gold. Every moment has the divisor n."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from affectbench.metrics.base import (
    AdditiveMetric,
    Floats,
    Indices,
    KindOutcomes,
    mean_of_defined,
    ratio,
)

DIMENSIONS = ("valence", "arousal")
THREE_DIMENSIONS = (*DIMENSIONS, "dominance")
# A variance below this is the rounding error of a constant.
_NO_SPREAD = 1e-12


@dataclass(frozen=True)
class ValueOutcomes(KindOutcomes):
    """Samples × dimensions, as distances from the kind's origin, so a failed sample is at 0."""

    gold: Floats
    predicted: Floats


def _sums(outcomes: ValueOutcomes, unit: Indices, units: int) -> Floats:
    """Per unit: 1, x, y, x², y², xy, equal signs and |x − y|, each summed for every dimension."""
    x, y = outcomes.predicted, outcomes.gold
    same_side = np.sign(x) == np.sign(y)
    terms = np.hstack([np.ones_like(x), x, y, x * x, y * y, x * y, same_side, np.abs(x - y)])
    return np.stack([np.bincount(unit, term, units) for term in terms.T], axis=1).astype(np.float64)


class _Moments:
    """Of the prediction x and the gold y, with the dimensions along the last axis."""

    def __init__(self, sums: Floats) -> None:
        count, *others = np.split(sums, 8, axis=-1)
        x, y, xx, yy, xy, self.equal_signs, self.error = (ratio(total, count) for total in others)
        self.shift, self.covariance = x - y, xy - x * y
        self.variances = [np.where(v < _NO_SPREAD, 0.0, v) for v in (xx - x * x, yy - y * y)]
        self.covariance[self.variances[0] * self.variances[1] == 0] = 0.0
        self.squared_error = np.maximum(xx - 2 * xy + yy, 0.0)

    def ccc(self) -> Floats:
        return ratio(2 * self.covariance, sum(self.variances) + self.shift**2).clip(-1, 1)

    def icc(self) -> Floats:
        return ratio(2 * self.covariance, self.variances[0] + self.variances[1]).clip(-1, 1)

    def pearson(self) -> Floats:
        return ratio(self.covariance, np.sqrt(self.variances[0] * self.variances[1])).clip(-1, 1)


def _metric(
    key: str, label: str, value: Callable[[_Moments], Floats], **more: Any
) -> AdditiveMetric:
    return AdditiveMetric(
        key=key,
        label=label,
        takes=ValueOutcomes,
        statistics=_sums,
        finish=lambda sums, _: value(_Moments(sums)),
        right_or_wrong=False,
        **more,
    )


def _per_dimension(
    key: str,
    label: str,
    value: Callable[[_Moments], Floats],
    names: Sequence[str] = DIMENSIONS,
    **more: Any,
) -> list[AdditiveMetric]:
    def one(index: int, name: str) -> AdditiveMetric:
        return _metric(f"{key}_{name}", f"{label}, {name}", lambda m: value(m)[..., index], **more)

    return [one(*entry) for entry in enumerate(names)]


CCC = _metric(
    "ccc",
    "CCC",
    lambda moments: moments.ccc().mean(axis=-1),
    definition="the mean of the concordance correlations of valence and of arousal",
    bottom=-1.0,
)
CCC_VALENCE, CCC_AROUSAL = _per_dimension(
    "ccc",
    "CCC",
    _Moments.ccc,
    definition="Lin's concordance correlation: 2 cov / (both variances + the means' squared gap)",
    bottom=-1.0,
)
RMSE_VALENCE, RMSE_AROUSAL = _per_dimension(
    "rmse",
    "RMSE",
    lambda moments: np.sqrt(moments.squared_error),
    definition="the root of the mean squared error, in the units of the scale",
    top=math.inf,
    higher_is_better=False,
)
PEARSON_VALENCE, PEARSON_AROUSAL = _per_dimension(
    "pearson", "Pearson's r", _Moments.pearson, definition="Pearson's correlation", bottom=-1.0
)
SAGR_VALENCE, SAGR_AROUSAL = _per_dimension(
    "sagr",
    "SAGR",
    lambda moments: moments.equal_signs,
    definition="the share of answers on the same side of the scale's centre as the gold",
)
ICC = _metric(
    "icc",
    "ICC",
    lambda moments: mean_of_defined(moments.icc()),
    definition="the mean over action units of ICC(3,1): 2 cov / (the sum of both variances)",
    bottom=-1.0,
    biased=True,
)
_ERROR: dict[str, Any] = {
    "definition": "the mean absolute error, in the units of the scale",
    "top": math.inf,
    "higher_is_better": False,
}
MAE = _metric("mae", "MAE", lambda moments: moments.error.mean(axis=-1), **_ERROR)
MAE_VALENCE, MAE_AROUSAL, MAE_DOMINANCE = _per_dimension(
    "mae", "MAE", lambda moments: moments.error, THREE_DIMENSIONS, **_ERROR
)
