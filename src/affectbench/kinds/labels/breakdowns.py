"""A score taken apart by class and by confidence."""

import math
from typing import Any

import numpy as np

from affectbench.kinds.labels.decisions import decisions_of
from affectbench.metrics.average_precision import per_class_average_precision
from affectbench.metrics.base import Indices
from affectbench.metrics.calibration import confidence_bins
from affectbench.metrics.classification import confusion
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import ClassFigures, ReliabilityBin


def by_class(joined: JoinedRun) -> dict[str, Any]:
    seeds = joined.outcomes
    matrix = np.sum([confusion(outcomes) for outcomes in seeds], axis=0)
    whole = len(seeds) == 1 and matrix.sum() == len(seeds[0])
    return {
        "correct": int(np.trace(matrix)) if whole else None,
        "ties": sum(decisions.ties for decisions in decisions_of(joined)),
        "confusion": matrix.tolist(),
        "per_class": per_class(joined, matrix),
        "reliability": reliability(joined),
    }


def per_class(joined: JoinedRun, matrix: Indices) -> dict[str, ClassFigures]:
    seeds = joined.outcomes
    precisions = np.full(len(matrix), np.nan)
    if all(outcomes.scores is not None for outcomes in seeds):
        one_unit = np.zeros(joined.samples.height, np.int64)
        by_seed = [per_class_average_precision(o, one_unit, 1, joined.ap_form) for o in seeds]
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


def reliability(joined: JoinedRun) -> list[ReliabilityBin]:
    if any(outcomes.confidence is None for outcomes in joined.outcomes):
        return []
    one_unit = np.zeros(joined.samples.height, np.int64)
    totals = np.sum([confidence_bins(outcomes, one_unit, 1) for outcomes in joined.outcomes], 0)
    return [
        ReliabilityBin(int(samples), float(confidence / samples), float(hits / samples))
        for samples, confidence, hits in totals.reshape(3, -1).T
        if samples
    ]
