from fractions import Fraction

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from hypothesis import given
from hypothesis import strategies as st
from outcome_cases import answers, random_answers, random_generators
from prediction_files import notice, scored
from sklearn import metrics as sk

from affectbench.metrics import average_precision
from affectbench.metrics.average_precision import MAP, per_class_average_precision

LABELS, SCORES = [1, 0, 1, 0, 0, 1], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
KNOWN = {"step": 0.722222, "11-point": 0.727273, "trapezoid": 0.677778}


def oracle(form, positive, scores):
    scores = np.maximum(scores, -1e9)
    if form == "step":
        return sk.average_precision_score(positive, scores)
    precision, recall, _ = sk.precision_recall_curve(positive, scores)
    if form == "trapezoid":
        return sk.auc(recall, precision)
    # The curve's last point, precision 1 at recall 0, belongs to no threshold.
    exact = [Fraction(value).limit_denominator(1000) for value in recall[:-1]]
    points = list(zip(precision[:-1], exact, strict=True))
    return np.mean([max(p for p, r in points if r >= Fraction(k, 10)) for k in range(11)])


def mean_oracle(form, outcomes):
    gold = outcomes.gold
    return np.mean([oracle(form, gold == c, outcomes.scores[:, c]) for c in {*gold}])


@pytest.mark.parametrize("form", KNOWN)
def test_the_known_value_of_each_form(form):
    scores = np.array([[1 - score, score] for score in SCORES])
    outcomes = answers(LABELS, [1] * 6, 2, scores=scores)
    by_class = per_class_average_precision(outcomes, np.zeros(6, int), 1, form)
    assert by_class[1, -1] == pytest.approx(KNOWN[form], abs=1e-6)


@pytest.mark.parametrize("form", KNOWN)
@given(rng=random_generators, size=st.integers(1, 45), chunk=st.sampled_from([1, 3, 2048]))
def test_each_form_matches_scikit_learn_with_ties_and_failures(form, rng, size, chunk):
    outcomes = random_answers(rng, rng.integers(0, 3, size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(average_precision, "_THRESHOLDS_PER_CHUNK", chunk)
        assert MAP.in_form(form).value(outcomes) == pytest.approx(mean_oracle(form, outcomes))


@pytest.mark.parametrize("form", KNOWN)
@pytest.mark.parametrize("seed", range(6))
def test_leaving_a_group_out_is_scoring_without_it(form, seed, monkeypatch):
    monkeypatch.setattr(average_precision, "_THRESHOLDS_PER_CHUNK", 2)
    rng = np.random.default_rng(seed)
    outcomes, unit = random_answers(rng, rng.integers(0, 4, 18)), np.arange(18) % 4
    _, left_out = MAP.in_form(form).leave_one_out(outcomes, unit, 4)
    expected = [mean_oracle(form, outcomes.take(unit != one)) for one in range(4)]
    assert left_out == pytest.approx(expected)


def test_a_recall_of_exactly_three_tenths_reaches_that_point():
    gold = [0] * 3 + [1] * 10 + [0] * 7
    scores = np.tile(np.linspace(1, 0, 20)[:, None], 2)
    by_class = per_class_average_precision(
        answers(gold, gold, 2, scores=scores), np.zeros(20, int), 1, "11-point"
    )
    assert by_class[0, -1] == pytest.approx((4 * 1 + 7 * 0.5) / 11)


COLUMNS = {
    "gold": ["anger" if label else "fear" for label in LABELS],
    "anger": SCORES,
    "fear": [round(1 - score, 1) for score in SCORES],
}


@pytest.mark.parametrize(
    ("form", "named"),
    [("step", "step sum"), ("11-point", "11-point interpolation"), ("trapezoid", "trapezoid")],
)
def test_the_flag_chooses_the_form_and_the_run_keeps_it(tmp_path, form, named):
    result = scored(tmp_path, "--ap", form, **COLUMNS)
    assert result["choices"]["average_precision"] == named
    by_class = [figures["average_precision"] for figures in result["per_class"].values()]
    assert by_class[0] == pytest.approx(KNOWN[form], abs=1e-6)
    found = result["metrics"]["map"]
    assert found["value"] == pytest.approx(np.mean(by_class))
    assert found["interval"][0] < found["value"] < found["interval"][1]
    again = cli_json("score", "custom/emotion", tmp_path / "model")
    assert again["metrics"]["map"] == found
    assert "no-map" not in codes(result)


def test_the_default_is_the_step_sum_and_other_names_are_refused(tmp_path):
    assert scored(tmp_path, **COLUMNS)["choices"]["average_precision"] == "step sum"
    message = refusal("score", "custom/emotion", tmp_path / "model", "--ap", "voc")
    assert "step, 11-point, trapezoid" in message


def test_runs_under_different_forms_are_not_compared(tmp_path):
    scored(tmp_path, name="a", **COLUMNS)
    scored(tmp_path, "--ap", "trapezoid", name="b", **COLUMNS)
    assert "average precision (step; trapezoid)" in refusal(
        "compare", tmp_path / "a", tmp_path / "b"
    )


def test_a_model_without_scores_is_told_why_it_has_no_map(tmp_path):
    gold = ["anger", "sadness", "neutral"]
    result = scored(tmp_path, benchmark="emersk/groupwalk", gold=gold, prediction=gold)
    assert "map" not in result["metrics"]
    assert "only name a class" in notice(result, "no-map")
    assert "There is no mAP" in cli("score", "emersk/groupwalk", tmp_path / "model").stdout
    again = "score", "emersk/groupwalk", tmp_path / "model"
    assert "--ap applies to scores" in refusal(*again, "--ap", "step")
