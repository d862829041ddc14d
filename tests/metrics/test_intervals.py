import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outcome_cases import ALL_METRICS, random_answers, random_generators, right_where
from scipy import stats

from affectbench.metrics.classification import ACCURACY, ECE
from affectbench.metrics.intervals import Design, estimate, jackknife, t_quantile

every_metric = pytest.mark.parametrize("metric", ALL_METRICS, ids=lambda metric: metric.key)


def one_test_set(group):
    return Design(np.zeros(len(group), int), np.asarray(group))


def brute_force_variance(score, group):
    left_out = np.array([score(group != name) for name in np.unique(group)])
    return (len(left_out) - 1) * left_out.var()


@given(st.floats(1, 30) | st.floats(30, 10_000))
def test_t_quantile_equals_scipy(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-7)


@every_metric
@settings(max_examples=10)
@given(rng=random_generators)
def test_jackknife_equals_scoring_again_without_each_group(metric, rng):
    gold, group = rng.integers(0, 4, 40), rng.integers(0, 7, 40) * 3
    seeds = [random_answers(rng, gold) for _ in range(2)]
    expected = brute_force_variance(
        lambda rows: np.mean([metric.value(outcomes.take(rows)) for outcomes in seeds]), group
    )
    assert np.sum(jackknife(metric, seeds, one_test_set(group)).shares ** 2) == pytest.approx(
        expected
    )


@every_metric
def test_fold_mean_adds_the_variances_within_folds(metric):
    rng = np.random.default_rng(1)
    outcomes, group = random_answers(rng, rng.integers(0, 4, 120)), rng.integers(0, 11, 120)
    folds = [(outcomes.take(group % 3 == f), group[group % 3 == f]) for f in range(3)]
    variances = [
        brute_force_variance(lambda rows, part=part: metric.value(part.take(rows)), members)
        for part, members in folds
    ]
    found = jackknife(metric, [outcomes], Design(group % 3 * 2, group, "fold-mean"))
    assert found.value == pytest.approx(np.mean([metric.value(part) for part, _ in folds]))
    assert np.sum(found.shares**2) == pytest.approx(sum(variances) / 9)


def test_folds_of_one_group_give_the_standard_error_of_their_mean():
    rng = np.random.default_rng(2)
    correct, group = rng.random(80) < 0.6, rng.integers(0, 8, 80)
    found = jackknife(ACCURACY, [right_where(correct)], Design(group, group, "fold-mean"))
    expected = stats.sem([correct[group == name].mean() for name in range(8)])
    assert (np.linalg.norm(found.shares), found.freedom) == pytest.approx((expected, 7))


def test_groups_that_are_in_every_fold_keep_their_degrees_of_freedom():
    rows = np.arange(100)
    design = Design(rows // 10, rows % 10, "fold-mean")
    assert jackknife(ACCURACY, [right_where(rows % 3 > 0)], design).freedom == 9


def test_unequal_groups_count_as_fewer():
    group = np.repeat(np.arange(5), [4, 1, 1, 1, 1])
    found = jackknife(ACCURACY, [right_where(group > 1)], one_test_set(group))
    assert found.freedom == pytest.approx(64 / 20 - 1)


def test_a_fold_without_any_confidence_is_left_out_of_calibration():
    rng, rows = np.random.default_rng(3), np.arange(60)
    outcomes = random_answers(rng, rng.integers(0, 4, 60))
    outcomes.confidence[:30] = np.nan
    found = estimate(ECE, [outcomes], Design(rows // 30, rows, "fold-mean"))
    assert found == estimate(ECE, [outcomes.take(rows >= 30)], one_test_set(rows[30:]))


@pytest.mark.parametrize(("right", "size"), [(2357, 3589), (0, 500), (500, 500), (19_000, 30_000)])
def test_ungrouped_accuracy_gets_wilsons_interval(right, size):
    rows = np.arange(size)
    found = estimate(ACCURACY, [right_where(rows < right)], one_test_set(rows))
    expected = stats.binomtest(right, size).proportion_ci(method="wilson")
    assert found.interval == pytest.approx(tuple(expected), abs=1e-4)


def test_a_perfect_score_on_twenty_samples_has_width():
    found = estimate(ACCURACY, [right_where([True] * 20)], one_test_set(np.arange(20)))
    assert found.interval == pytest.approx((20 / (20 + stats.t.ppf(0.975, 19) ** 2), 1))


def test_repeating_every_frame_does_not_narrow_the_interval():
    group = np.arange(100) // 10
    correct = np.arange(100) % 10 <= group
    once = estimate(ACCURACY, [right_where(correct)], one_test_set(group))
    often = estimate(ACCURACY, [right_where(correct.repeat(30))], one_test_set(group.repeat(30)))
    assert often.interval == pytest.approx(once.interval)


def test_one_unit_has_no_interval():
    assert estimate(ACCURACY, [right_where([True, False])], one_test_set([0, 0])).interval is None


@every_metric
@settings(max_examples=20)
@given(rng=random_generators, size=st.integers(2, 30), folds=st.integers(1, 6))
def test_interval_holds_the_value_and_stays_a_fraction(metric, rng, size, folds):
    design = Design(rng.integers(0, folds, size), np.arange(size) % 7, "fold-mean")
    found = estimate(metric, [random_answers(rng, rng.integers(0, 4, size))], design)
    if found:
        low, high = found.interval
        assert 0 <= low <= found.value <= high <= 1
        assert low < high


def test_seeds_give_their_mean_and_a_deviation_of_their_own():
    rows = np.arange(100)
    found = estimate(ACCURACY, [right_where(rows < n) for n in (50, 60, 70)], one_test_set(rows))
    assert (found.value, found.seed_sd) == pytest.approx((0.6, 0.1))
    assert found.by_seed == pytest.approx([0.5, 0.6, 0.7])


@pytest.mark.parametrize("top", [1, 100])
def test_a_negative_value_of_a_metric_that_declares_no_bottom_gets_a_t_interval(top):
    from scipy import stats

    from affectbench.extend import AdditiveMetric, ValueOutcomes

    values = np.random.default_rng(0).normal(-3.6, 2, 40)
    alone = np.arange(40)
    mean = AdditiveMetric(
        key="gain",
        label="Gain",
        definition="a mean",
        takes=ValueOutcomes,
        top=top,
        statistics=lambda o, unit, n: np.stack(
            [np.bincount(unit, w, n) for w in (o.predicted, None)], 1
        ),
        finish=lambda rows, _: rows[..., 0] / rows[..., 1],
    )
    found = estimate(mean, [ValueOutcomes(values, values)], Design(0 * alone, alone))
    assert found.interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), 1e-4)
