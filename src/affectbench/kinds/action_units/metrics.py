"""Metrics of a set of action units per sample. One that is unknown in the gold counts nowhere."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from affectbench.metrics.base import AdditiveMetric, Floats, Indices, KindOutcomes, ratio, thirds
from affectbench.metrics.classification import macro_f1, micro_recall

ABSENT, PRESENT, UNKNOWN = 0, 1, -1


@dataclass(frozen=True)
class UnitOutcomes(KindOutcomes):
    """Samples × units. The text names those `cited`, and `invented` counts further ones."""

    gold: NDArray[np.int8]
    predicted: NDArray[np.bool_]
    cited: NDArray[np.bool_] | None = None
    invented: NDArray[np.int64] | None = None
    absent_classes: str = "skip"


def _counts(
    outcomes: UnitOutcomes, named: NDArray[np.bool_] | None, unit: Indices, units: int
) -> Floats:
    """Per unit of resampling and action unit: hits, gold positives and predictions."""
    gold = outcomes.gold
    assert named is not None
    tables = (named & (gold == PRESENT), gold == PRESENT, named & (gold != UNKNOWN))
    columns = [np.bincount(unit[marked], minlength=units) for table in tables for marked in table.T]
    return np.stack(columns, axis=1).astype(np.float64)


def au_counts(outcomes: UnitOutcomes, unit: Indices, units: int) -> Floats:
    return _counts(outcomes, outcomes.predicted, unit, units)


def _citation_counts(outcomes: UnitOutcomes, unit: Indices, units: int) -> Floats:
    counts = _counts(outcomes, outcomes.cited, unit, units)
    if outcomes.invented is not None:  # Only the sum of the citations is used.
        counts[:, -1] += np.bincount(unit, outcomes.invented, units)
    return counts


def _share_of_cited(counts: Floats, outcomes: UnitOutcomes) -> Floats:
    hits, _, cited = thirds(counts)
    return ratio(hits.sum(axis=-1), cited.sum(axis=-1))


_of_units = partial(AdditiveMetric, takes=UnitOutcomes, right_or_wrong=False)
_of_citations = partial(_of_units, needs="cited", statistics=_citation_counts)
AU_F1 = _of_units(
    key="au_f1",
    label="AU F1",
    definition="the unweighted mean of F1 over the named action units",
    statistics=au_counts,
    finish=macro_f1,
)
GROUNDING_PRECISION = _of_citations(
    key="grounding_precision",
    label="Cited AUs that are real",
    definition="the share of the action units cited in the answers that the faces really have",
    finish=_share_of_cited,
)
GROUNDING_RECALL = _of_citations(
    key="grounding_recall",
    label="Real AUs that are cited",
    definition="the share of the faces' action units that the answers cite",
    finish=micro_recall,
)
