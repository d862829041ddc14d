"""Mean average precision as the step sum. It depends on ranks, so it is not additive."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectbench.metrics.base import (
    Floats,
    Indices,
    Metric,
    Outcomes,
    mean_of_defined,
    ratio,
    sum_by,
)

_THRESHOLDS_PER_CHUNK = 2048


def _average_precision(
    scores: Floats, positive: NDArray[np.bool_], unit: Indices, units: int
) -> Floats:
    """One class's AP without each unit; the extra last entry leaves nothing out.

    Only the positives' scores are thresholds at which recall steps. Tied samples enter together.
    """
    order = np.argsort(-scores)
    descending, positive, unit = -scores[order], positive[order], unit[order]
    ends = np.searchsorted(descending, np.unique(descending[positive]), side="right")
    area, hits, seen = np.zeros((3, units + 1))
    start = 0
    for first in range(0, len(ends), _THRESHOLDS_PER_CHUNK):
        chunk = ends[first : first + _THRESHOLDS_PER_CHUNK]
        span = slice(start, chunk[-1])
        step = np.repeat(np.arange(len(chunk)), np.diff(chunk, prepend=start))
        new_hits, new_seen = (
            (own := sum_by(step, len(chunk), unit[span], units + 1, weights)).sum(axis=1)[:, None]
            - own
            for weights in (positive[span], None)
        )
        hits_so_far, seen_so_far = hits + new_hits.cumsum(axis=0), seen + new_seen.cumsum(axis=0)
        area += (new_hits * hits_so_far / np.maximum(seen_so_far, 1)).sum(axis=0)
        hits, seen, start = hits_so_far[-1], seen_so_far[-1], chunk[-1]
    return ratio(area, hits)


def per_class_average_precision(outcomes: Outcomes, unit: Indices, units: int) -> Floats:
    """Classes × (units + 1). NaN for a class without positives."""
    assert outcomes.scores is not None
    return np.stack(
        [
            _average_precision(scores, outcomes.gold == index, unit, units)
            for index, scores in enumerate(outcomes.scores.T)
        ]
    )


@dataclass(frozen=True, kw_only=True)
class MeanAveragePrecision(Metric):
    def leave_one_out(self, outcomes: Outcomes, unit: Indices, units: int) -> tuple[float, Floats]:
        values = mean_of_defined(per_class_average_precision(outcomes, unit, units), axis=0)
        return float(values[-1]), values[:-1]


MAP = MeanAveragePrecision(
    key="map",
    label="mAP",
    definition="the mean, over classes with gold samples, of average precision as the step sum",
    needs="scores",
    most_units=200,
)
