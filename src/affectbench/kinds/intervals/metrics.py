"""Which predicted intervals are hits, and the scores that pool the counts over videos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from affectbench.kinds.intervals.rows import TYPES, Interval
from affectbench.metrics.base import AdditiveMetric, Floats, Indices, KindOutcomes, ratio, thirds


@dataclass(frozen=True)
class IntervalOutcomes(KindOutcomes):
    """A row per video. `counts` holds its hits, predictions and golds.

    `by_type` has these three for each type, and `by_emotion` for each emotion among the hits.
    """

    predicted: Any
    counts: Floats
    by_type: Floats | None = None
    by_emotion: Floats | None = None


def hits(
    gold: Sequence[Interval], given: Sequence[Interval], *, by_type: bool, shared: bool
) -> list[tuple[Interval, Interval]]:
    """As many pairs as there can be, and of such sets the one that overlaps most.

    With `shared`, one prediction may stand in several pairs.
    """
    from scipy.optimize import linear_sum_assignment

    if not (gold and given):
        return []
    true, own = np.array([one[:2] for one in gold])[:, None], np.array([one[:2] for one in given])
    inner, outer = np.minimum(true, own), np.maximum(true, own)
    overlap = (inner[..., 1] - outer[..., 0] + 1) / (outer[..., 1] - inner[..., 0] + 1)
    fits = overlap >= 0.5
    if by_type:
        fits &= np.array([one.type for one in gold])[:, None] == [one.type for one in given]
    worth = fits * (len(gold) + overlap)
    best = (np.arange(len(gold)), worth.argmax(axis=1)) if shared else linear_sum_assignment(-worth)
    pairs = np.transpose(best).tolist()
    return [(gold[row], given[column]) for row, column in pairs if fits[row, column]]


def _sums(field: str, outcomes: IntervalOutcomes, unit: Indices, units: int) -> Floats:
    """The plain counts, and then those of `field`."""
    columns = (*outcomes.counts.T, *getattr(outcomes, field).T)
    return np.stack([np.bincount(unit, column, units) for column in columns], 1).astype(np.float64)


def _f1(counts: Floats) -> Floats:
    found, given, gold = thirds(counts)
    return ratio(2 * found, given + gold)


def _analysis_f1(sums: Floats) -> Floats:
    right, given, gold = thirds(sums[..., 3:])
    precision, recall = (np.nan_to_num(ratio(right, n)).mean(axis=-1) for n in (given, gold))
    return np.asarray(np.nan_to_num(ratio(2 * precision * recall, precision + recall)))


def _metric(
    key: str, label: str, definition: str, needs: str, finish: Callable[[Floats], Floats]
) -> AdditiveMetric:
    return AdditiveMetric(
        key=key,
        label=label,
        definition=definition,
        takes=IntervalOutcomes,
        needs=needs,
        statistics=partial(_sums, needs),
        finish=lambda sums, _: finish(sums),
        right_or_wrong=False,
    )


def _of_type(name: str) -> AdditiveMetric:
    return _metric(
        f"spot_f1_{name}",
        f"Spotting F1, {name}",
        f"the spotting F1 of the {name}-expressions alone",
        "by_type",
        lambda sums: _f1(sums[..., 3:])[..., TYPES.index(name)],
    )


SPOT_F1 = _metric(
    "spot_f1",
    "Spotting F1",
    "2 hits / (predictions + golds), where a hit has an intersection over union of 0.5 or more",
    "counts",
    lambda sums: _f1(sums[..., :3])[..., 0],
)
SPOT_F1_MICRO, SPOT_F1_MACRO = map(_of_type, TYPES)
ANALYSIS_F1 = _metric(
    "analysis_f1",
    "Analysis F1",
    "among the hits, the harmonic mean of the emotions' mean precision and mean recall",
    "by_emotion",
    _analysis_f1,
)
STRS = _metric(
    "strs",
    "STRS",
    "the spot-then-recognise score: the spotting F1 times the analysis F1",
    "by_emotion",
    lambda sums: _f1(sums[..., :3])[..., 0] * _analysis_f1(sums),
)
