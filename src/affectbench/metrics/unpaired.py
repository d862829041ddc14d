"""The gap between one model's scores on two sets of samples, which may share their groups."""

import math
from collections.abc import Sequence

import numpy as np

from affectbench.metrics.base import Floats, Indices, Metric, Outcomes
from affectbench.metrics.intervals import Design, Estimate, interval, jackknife


def gap_between(
    metric: Metric,
    seeds: Sequence[Outcomes],
    groups: Indices,
    sides: tuple[Indices, Indices],
    level: float,
) -> Estimate | None:
    """The first side's rows minus the second's, with Newcombe's interval from the sides' own.

    A plain t interval would find a gap whenever a small side happens to make no mistake.
    """
    if not metric.smooth:
        return None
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
