"""How well the predicted class's probability matches how often it is right."""

import numpy as np

from affectbench.metrics.base import (
    AdditiveMetric,
    Floats,
    Indices,
    Outcomes,
    ratio,
    sum_by,
    thirds,
)

BINS = 15


def confidence_bins(outcomes: Outcomes, unit: Indices, units: int) -> Floats:
    """Per unit and bin: samples, summed confidence and hits. Failed samples are left out."""
    assert outcomes.confidence is not None
    known = ~np.isnan(outcomes.confidence)
    confidence = outcomes.confidence[known]
    column = np.clip(np.ceil(confidence * BINS).astype(np.int64) - 1, 0, BINS - 1)
    return np.hstack(
        [
            sum_by(unit[known], units, column, BINS, weights)
            for weights in (None, confidence, outcomes.correct[known])
        ]
    )


def _calibration_error(rows: Floats, outcomes: Outcomes) -> Floats:
    samples, confidence, hits = thirds(rows)
    return ratio(np.abs(confidence - hits).sum(axis=-1), samples.sum(axis=-1))


ECE = AdditiveMetric(
    key="ece",
    label="Calibration error",
    definition=f"the mean gap between confidence and accuracy over {BINS} bins of equal width",
    needs="confidence",
    higher_is_better=False,
    smooth=False,
    statistics=confidence_bins,
    finish=_calibration_error,
)
