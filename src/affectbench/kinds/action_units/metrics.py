"""Metrics of a set of action units per sample. One that is unknown in the gold counts nowhere.

The arrays `au_gold`, `au_predicted` and `au_cited` (those that the text names) are samples × units.
`au_invented` counts the further units that a text cites.
"""

import numpy as np
from numpy.typing import NDArray

from affectbench.metrics.base import AdditiveMetric, Floats, Indices, Outcomes, ratio, thirds
from affectbench.metrics.classification import macro_f1

ABSENT, PRESENT, UNKNOWN = 0, 1, -1


def _counts(
    outcomes: Outcomes, named: NDArray[np.bool_] | None, unit: Indices, units: int
) -> Floats:
    """Per unit of resampling and action unit: hits, gold positives and predictions."""
    gold = outcomes.au_gold
    assert gold is not None
    assert named is not None
    tables = (named & (gold == PRESENT), gold == PRESENT, named & (gold != UNKNOWN))
    columns = [np.bincount(unit[marked], minlength=units) for table in tables for marked in table.T]
    return np.stack(columns, axis=1).astype(np.float64)


def au_counts(outcomes: Outcomes, unit: Indices, units: int) -> Floats:
    return _counts(outcomes, outcomes.au_predicted, unit, units)


def _citation_counts(outcomes: Outcomes, unit: Indices, units: int) -> Floats:
    counts = _counts(outcomes, outcomes.au_cited, unit, units)
    if outcomes.au_invented is not None:  # Only the sum of the citations is used.
        counts[:, -1] += np.bincount(unit, outcomes.au_invented, units)
    return counts


def _share_of_cited(counts: Floats, outcomes: Outcomes) -> Floats:
    hits, _, cited = thirds(counts)
    return ratio(hits.sum(axis=-1), cited.sum(axis=-1))


def _share_of_real(counts: Floats, outcomes: Outcomes) -> Floats:
    hits, gold, _ = thirds(counts)
    return ratio(hits.sum(axis=-1), gold.sum(axis=-1))


AU_F1 = AdditiveMetric(
    key="au_f1",
    label="AU F1",
    definition="the unweighted mean of F1 over the named action units",
    needs="au_predicted",
    right_or_wrong=False,
    statistics=au_counts,
    finish=macro_f1,
)
GROUNDING_PRECISION = AdditiveMetric(
    key="grounding_precision",
    label="Cited AUs that are real",
    definition="the share of the action units cited in the answers that the faces really have",
    needs="au_cited",
    right_or_wrong=False,
    statistics=_citation_counts,
    finish=_share_of_cited,
)
GROUNDING_RECALL = AdditiveMetric(
    key="grounding_recall",
    label="Real AUs that are cited",
    definition="the share of the faces' action units that the answers cite",
    needs="au_cited",
    right_or_wrong=False,
    statistics=_citation_counts,
    finish=_share_of_real,
)
