"""Answers for the tests of metrics, and scikit-learn's value of each metric."""

import warnings

import numpy as np
from hypothesis import strategies as st
from sklearn import metrics as sk

from affectbench.metrics.average_precision import MAP
from affectbench.metrics.base import NO_CLASS, Outcomes
from affectbench.metrics.classification import ACCURACY, BINS, ECE, MEAN_CLASS_ACCURACY, UAR, UF1

ALL_METRICS = (ACCURACY, UF1, UAR, MEAN_CLASS_ACCURACY, MAP, ECE)
random_generators = st.integers(0, 2**32).map(np.random.default_rng)


def answers(gold, predicted, classes=7, **fields):
    names = tuple(f"c{index}" for index in range(classes))
    return Outcomes(names, np.array(gold), np.array(predicted), **fields)


def right_where(correct):
    return answers(np.zeros(len(correct), int), np.where(correct, 0, 1), 2)


def random_answers(rng, gold, classes=4, **fields):
    """With tied scores and failed samples."""
    scores = rng.integers(0, 6, (len(gold), classes)) / 7
    scores[np.arange(len(gold)), gold] += rng.integers(0, 3, len(gold)) / 7
    failed = rng.random(len(gold)) < 0.15
    predicted = np.where(failed, NO_CLASS, scores.argmax(axis=1))
    confidence = np.where(failed, np.nan, scores.max(axis=1))
    scores[failed] = -np.inf
    return answers(gold, predicted, classes, scores=scores, confidence=confidence, **fields)


def oracle(key, outcomes):
    gold, predicted = outcomes.gold, outcomes.predicted
    every = range(len(outcomes.classes)) if outcomes.absent_classes == "zero" else None
    macro = {"average": "macro", "zero_division": 0}
    with warnings.catch_warnings(action="ignore"):
        if key == "accuracy":
            return sk.accuracy_score(gold, predicted)
        if key == "uf1":
            seen = sorted({*gold, *predicted} - {NO_CLASS})
            return sk.f1_score(gold, predicted, labels=every or seen, **macro)
        if key == "map":
            scores = np.maximum(outcomes.scores, -1e9)
            return np.mean([sk.average_precision_score(gold == c, scores[:, c]) for c in {*gold}])
        if key == "ece":
            return _calibration_error(outcomes)
        if every:
            return sk.recall_score(gold, predicted, labels=every, **macro)
        return sk.balanced_accuracy_score(gold, predicted)


def _calibration_error(outcomes):
    confidence, gaps = outcomes.confidence, []
    for index in range(BINS):
        above = confidence > index / BINS if index else confidence >= 0
        if (inside := above & (confidence <= (index + 1) / BINS)).any():
            gap = abs(confidence[inside].mean() - outcomes.correct[inside].mean())
            gaps += [gap] * inside.sum()
    return np.mean(gaps) if gaps else np.nan
