import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outcome_cases import (
    ALL_METRICS,
    answers,
    random_answers,
    random_generators,
    right_where,
)
from scipy import stats

from affectbench.metrics.average_precision import MAP
from affectbench.metrics.classification import ACCURACY, UAR, UF1
from affectbench.metrics.intervals import Design
from affectbench.metrics.paired import holm, paired_difference


def one_test_set(group):
    return Design(np.zeros(len(group), int), group)


@given(wins=st.integers(1, 40), losses=st.integers(0, 40), agreed=st.integers(2, 40))
def test_ungrouped_accuracy_gets_mcnemars_exact_test(wins, losses, agreed):
    a, b = (np.repeat(row, [wins, losses, agreed]) for row in ([1, 0, 1], [0, 1, 1]))
    design = one_test_set(np.arange(len(a)))
    found = paired_difference(ACCURACY, [right_where(a)], [right_where(b)], design)
    assert found.test == "exact McNemar test"
    assert found.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    expected = np.clip(stats.ttest_rel(a, b).confidence_interval(), -1, 1)
    if (expected.prod() > 0) == (found.p_value <= 0.05):
        assert found.interval == pytest.approx(expected, abs=1e-6)
    assert (np.prod(found.interval) > 0) == (found.p_value <= 0.05)


@pytest.mark.parametrize("aggregation", ["pooled", "fold-mean"])
@pytest.mark.parametrize("metric", [ACCURACY, UF1, UAR], ids=lambda metric: metric.key)
def test_permutation_test_equals_scipys_on_whole_groups(metric, aggregation):
    rng = np.random.default_rng(4)
    gold, group = rng.integers(0, 4, 70), rng.integers(0, 7, 70)
    a, b = random_answers(rng, gold), random_answers(rng, gold)
    fold = group % 2
    pools = [fold == 0, fold == 1] if aggregation == "fold-mean" else [fold >= 0]

    def score(source):
        mixed = answers(gold, np.where(source[group] == 0, a.predicted, b.predicted), 4)
        return np.mean([metric.value(mixed.take(rows)) for rows in pools])

    expected = stats.permutation_test(
        (np.zeros(7), np.ones(7)), lambda x, y: score(x) - score(y), permutation_type="samples"
    )
    found = paired_difference(metric, [a], [b], Design(fold, group, aggregation))
    assert found.test == "permutation test"
    assert (found.difference, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))


def test_random_permutations_approach_the_exact_p_value():
    a = np.repeat([1, 0], [26, 14]).repeat(2)
    design = one_test_set(np.arange(80) // 2)
    found = paired_difference(ACCURACY, [right_where(a)], [right_where(1 - a)], design)
    assert found.p_value == pytest.approx(stats.binomtest(26, 40).pvalue, abs=0.01)


@pytest.mark.parametrize("metric", ALL_METRICS, ids=lambda metric: metric.key)
@pytest.mark.parametrize("groups", [8, 60])
def test_a_model_does_not_differ_from_itself(metric, groups):
    rng = np.random.default_rng(5)
    same = [random_answers(rng, rng.integers(0, 4, 60))]
    found = paired_difference(metric, same, same, one_test_set(np.arange(60) % groups))
    assert (found.difference, found.p_value) == (0, 1)
    assert found.interval[0] < 0 < found.interval[1] if metric.smooth else not found.interval


@given(rng=random_generators, metric=st.sampled_from(ALL_METRICS), seeds=st.integers(1, 2))
def test_exchanging_the_models_only_changes_the_sign(rng, metric, seeds):
    gold, design = rng.integers(0, 4, 40), one_test_set(np.arange(40) % 8)
    a, b = [random_answers(rng, gold) for _ in range(seeds)], [random_answers(rng, gold)]
    there, back = paired_difference(metric, a, b, design), paired_difference(metric, b, a, design)
    assert there.p_value == pytest.approx(back.p_value)
    if metric.smooth:
        assert there.interval == pytest.approx([-bound for bound in reversed(back.interval)])


def test_ranks_are_compared_whatever_the_scale_of_the_scores():
    rng = np.random.default_rng(6)
    gold, design = rng.integers(0, 4, 300), one_test_set(np.arange(300) % 12)
    weak = random_answers(rng, gold)
    rescaled = answers(gold, weak.predicted, 4, scores=100 * weak.scores + 5)
    strong = answers(gold, gold, 4, scores=np.eye(4)[gold])
    assert paired_difference(MAP, [weak], [rescaled], design).p_value == 1
    assert paired_difference(MAP, [weak], [strong], design).p_value < 0.001


def test_where_only_the_seeds_vary_the_test_is_welchs():
    position, group = np.arange(200) % 20, np.arange(200) // 20
    a, b = [12, 16, 17], [9, 10, 13, 11]
    seeds = ([right_where(position < right) for right in side] for side in (a, b))
    found = paired_difference(ACCURACY, *seeds, one_test_set(group))
    expected = stats.ttest_ind(np.divide(a, 20), np.divide(b, 20), equal_var=False)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_seeds_with_equal_scores_all_count():
    rows = np.arange(40)
    seeds, other = [right_where(rows < 20), right_where(rows >= 20)], [right_where(rows < 14)]
    found = [
        paired_difference(ACCURACY, order, other, one_test_set(rows)).p_value
        for order in (seeds, seeds[::-1])
    ]
    assert found[0] == pytest.approx(found[1])


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []
