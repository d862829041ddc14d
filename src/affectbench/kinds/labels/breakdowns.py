"""A score taken apart by class and by confidence."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from affectbench.kinds.base import Scored
from affectbench.kinds.labels.decisions import LabelOutcomes
from affectbench.metrics.average_precision import per_class_average_precision
from affectbench.metrics.base import Indices
from affectbench.metrics.classification import confidence_bins, confusion


@dataclass(frozen=True)
class ClassFigures:
    """Counts are summed over seeds. A ratio without a denominator is None."""

    gold: int
    predicted: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float | None
    average_precision: float | None


@dataclass(frozen=True)
class ReliabilityBin:
    samples: int
    confidence: float
    accuracy: float


def by_class(scored: Scored[LabelOutcomes]) -> dict[str, Any]:
    seeds = scored.seeds
    matrix = np.sum([confusion(outcomes) for outcomes in seeds], axis=0)
    whole = len(seeds) == 1 and matrix.sum() == len(seeds[0])
    return {
        "classes": seeds[0].classes,
        "correct": int(np.trace(matrix)) if whole else None,
        "ties": sum(outcomes.ties for outcomes in seeds),
        "confusion": matrix.tolist(),
        "per_class": per_class(scored, matrix),
        "reliability": reliability(scored),
    }


def per_class(scored: Scored[LabelOutcomes], matrix: Indices) -> dict[str, ClassFigures]:
    seeds = scored.seeds
    precisions = np.full(len(matrix), np.nan)
    if all(outcomes.scores is not None for outcomes in seeds):
        one_unit = np.zeros(scored.samples.height, np.int64)
        form = scored.run.record.scoring.ap or "step"
        by_seed = [per_class_average_precision(o, one_unit, 1, form) for o in seeds]
        precisions = np.mean(by_seed, axis=0)[:, -1]
    counts = (matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)[:-1])
    return dict(zip(seeds[0].classes, map(class_figures, *counts, precisions), strict=True))


def class_figures(
    hits: float, gold: float, predicted: float, precision: float = math.nan
) -> ClassFigures:
    hits, gold, predicted = int(hits), int(gold), int(predicted)
    return ClassFigures(
        gold=gold,
        predicted=predicted,
        correct=hits,
        precision=hits / predicted if predicted else None,
        recall=hits / gold if gold else None,
        f1=2 * hits / (gold + predicted) if gold + predicted else None,
        average_precision=None if math.isnan(precision) else float(precision),
    )


def reliability(scored: Scored[LabelOutcomes]) -> list[ReliabilityBin]:
    if any(outcomes.confidence is None for outcomes in scored.seeds):
        return []
    one_unit = np.zeros(scored.samples.height, np.int64)
    totals = np.sum([confidence_bins(outcomes, one_unit, 1) for outcomes in scored.seeds], 0)
    return [
        ReliabilityBin(int(samples), float(confidence / samples), float(hits / samples))
        for samples, confidence, hits in totals.reshape(3, -1).T
        if samples
    ]
