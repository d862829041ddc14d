"""Metrics of one predicted class per sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from affectbench.metrics.base import (
    NO_CLASS,
    AdditiveMetric,
    Floats,
    Indices,
    Outcomes,
    mean_of_defined,
    ratio,
    sum_by,
    thirds,
)

BINS = 15  # Of confidence.


def class_counts(outcomes: Outcomes, unit: Indices, units: int) -> Floats:
    """Per unit and class: hits, gold samples and predictions, side by side."""
    classes = len(outcomes.classes)
    gold, labelled = np.maximum(outcomes.gold, 0), outcomes.gold != NO_CLASS
    answered = labelled & (outcomes.predicted != NO_CLASS)
    return np.hstack(
        [
            sum_by(unit, units, gold, classes, outcomes.correct),
            sum_by(unit, units, gold, classes, labelled),
            sum_by(unit, units, np.maximum(outcomes.predicted, 0), classes, answered),
        ]
    )


def confusion(outcomes: Outcomes) -> Indices:
    """Rows are gold classes. The extra last column holds samples without a valid answer."""
    classes = len(outcomes.classes)
    column = np.where(outcomes.predicted == NO_CLASS, classes, outcomes.predicted)
    labelled = outcomes.gold != NO_CLASS
    return sum_by(outcomes.gold[labelled], classes, column[labelled], classes + 1).astype(np.int64)


def _macro(per_class: Floats, gold: Floats, outcomes: Outcomes) -> Floats:
    if outcomes.absent_classes == "zero":
        per_class = np.where(gold.sum(axis=-1, keepdims=True) > 0, np.nan_to_num(per_class), np.nan)
    return mean_of_defined(per_class)


def micro_recall(counts: Floats, outcomes: Any) -> Floats:
    hits, gold, _ = thirds(counts)
    return ratio(hits.sum(axis=-1), gold.sum(axis=-1))


def macro_f1(counts: Floats, outcomes: Any) -> Floats:
    hits, gold, predicted = thirds(counts)
    return _macro(ratio(2 * hits, gold + predicted), gold, outcomes)


def _macro_recall(counts: Floats, outcomes: Outcomes) -> Floats:
    hits, gold, _ = thirds(counts)
    return _macro(ratio(hits, gold), gold, outcomes)


ACCURACY = AdditiveMetric(
    key="accuracy",
    label="Accuracy",
    definition="correct samples over all samples",
    statistics=class_counts,
    finish=micro_recall,
)
UF1 = AdditiveMetric(
    key="uf1",
    label="UF1",
    definition="the unweighted mean of the classes' F1",
    statistics=class_counts,
    finish=macro_f1,
)
UAR = AdditiveMetric(
    key="uar",
    label="UAR",
    definition="the unweighted mean of the classes' recall",
    statistics=class_counts,
    finish=_macro_recall,
)
MEAN_CLASS_ACCURACY = replace(
    UAR,
    key="mean_class_accuracy",
    label="Mean class accuracy",
    definition="the same formula as UAR, under the name that some papers use",
)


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
