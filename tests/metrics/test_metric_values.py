import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outcome_cases import ALL_METRICS, answers, oracle, random_answers, random_generators
from sklearn.metrics import confusion_matrix

from affectbench.metrics import average_precision
from affectbench.metrics.average_precision import MAP, per_class_average_precision
from affectbench.metrics.classification import ECE, UF1, confusion
from affectbench.metrics.intervals import Design, estimate


@pytest.mark.parametrize("metric", ALL_METRICS, ids=lambda metric: metric.key)
@settings(max_examples=30)
@given(rng=random_generators, size=st.integers(1, 40), absent=st.sampled_from(["skip", "zero"]))
def test_value_equals_the_oracle(metric, rng, size, absent):
    outcomes = random_answers(rng, rng.integers(0, 3, size), absent_classes=absent)
    assert metric.value(outcomes) == pytest.approx(oracle(metric.key, outcomes), nan_ok=True)


@given(random_generators)
def test_confusion_keeps_failed_samples_in_a_last_column(rng):
    outcomes = random_answers(rng, rng.integers(0, 4, 30))
    expected = confusion_matrix(outcomes.gold, outcomes.predicted, labels=[0, 1, 2, 3, -1])
    assert confusion(outcomes).tolist() == expected[:4].tolist()


def test_average_precision_is_the_step_sum():
    positive = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4])
    outcomes = answers([1, 0, 1, 0, 0, 1], [1] * 6, 2, scores=np.c_[1 - positive, positive])
    by_class = per_class_average_precision(outcomes, np.zeros(6, int), 1)
    assert by_class[1, -1] == pytest.approx(0.722222, abs=1e-6)


def test_average_precision_carries_over_chunks_of_thresholds(monkeypatch):
    monkeypatch.setattr(average_precision, "_THRESHOLDS_PER_CHUNK", 2)
    rng = np.random.default_rng(0)
    outcomes, unit = random_answers(rng, rng.integers(0, 4, 90)), np.arange(90) % 3
    value, left_out = MAP.leave_one_out(outcomes, unit, 3)
    assert value == pytest.approx(oracle("map", outcomes))
    assert left_out == pytest.approx([oracle("map", outcomes.take(unit != u)) for u in range(3)])


@pytest.mark.parametrize(
    ("gold", "predicted", "classes", "over_present", "over_all"),
    [([0, 0, 1], [0, 0, 1], 7, 1.0, 0.2857), ([0, 1, 2, 4], [0, 1, 2, 1], 5, 0.6667, 0.5333)],
)
def test_absent_class_rules(gold, predicted, classes, over_present, over_all):
    for rule, expected in (("skip", over_present), ("zero", over_all)):
        outcomes = answers(gold, predicted, classes, absent_classes=rule)
        assert UF1.value(outcomes) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("aggregation", "expected"), [("fold-mean", 0.6667), ("pooled", 0.4444)])
def test_aggregation_over_folds(aggregation, expected):
    fold = np.array([0, 0, 0, 1, 1])
    found = estimate(UF1, [answers([0, 0, 0, 0, 1], [0] * 5)], Design(fold, fold, aggregation))
    assert found.value == pytest.approx(expected, abs=1e-4)


def test_calibration_leaves_failed_samples_out():
    confidence = np.array([0.9, 0.9, 0.5, 0.5, np.nan])
    outcomes = answers([0] * 5, [0, 1, 0, 1, -1], confidence=confidence)
    assert ECE.value(outcomes) == pytest.approx(0.2)
