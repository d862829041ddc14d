import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from affectbench.core.errors import InputError
from affectbench.kinds.labels.decisions import decide
from affectbench.metrics.base import NO_CLASS

CLASSES = ("anger", "fear")
WITH_NEUTRAL = ("neutral", "fear", "anger")


def decided(rows, model_classes=CLASSES, **options):
    """A row is a list of scores, a class name, or a dict of journal columns."""
    kinds = {list: "scores", str: "value"}
    rows = [row if isinstance(row, dict) else {kinds[type(row)]: row} for row in rows]
    frame = pl.DataFrame(
        rows, schema={"value": pl.String, "scores": pl.List(pl.Float64)}
    ).with_columns(gold=pl.lit("anger"))
    return decide(frame, CLASSES, model_classes, **options)


def causes(found):
    return [c if failed else None for c, failed in zip(found.cause, found.failed, strict=True)]


def test_scores_are_read_by_class_name():
    found = decided([[0.8, 0.2], [0.3, 0.7]], ("fear", "anger"))
    assert found.predicted.tolist() == [1, 0]
    assert found.scores.tolist() == [[0.2, 0.8], [0.7, 0.3]]


def test_masking_is_the_default_and_shares_out_the_extra_classes_probability():
    found = decided([[0.6, 0.1, 0.3]], WITH_NEUTRAL)
    assert (found.extra_classes, found.predicted[0], found.top_choice[0]) == ("mask", 0, 0)
    assert found.confidence == pytest.approx([0.75])


def test_an_extra_class_counted_wrong_is_a_confident_miss():
    found = decided([[0.6, 0.1, 0.3], [0.2, 0.1, 0.7]], WITH_NEUTRAL, extra_classes="wrong")
    assert found.predicted.tolist() == [NO_CLASS, 0]
    assert causes(found) == ["outside_classes", None]
    assert found.detail.tolist() == ["neutral", None]
    assert found.confidence == pytest.approx([0.6, 0.7])


def test_a_named_extra_class_is_masked_but_an_unknown_name_stays_wrong():
    rows = [{"value": name, "scores": [0.6, 0.3, 0.1]} for name in ("neutral", "pain")]
    found = decided(rows, WITH_NEUTRAL)
    assert found.predicted.tolist() == [1, NO_CLASS]
    assert found.detail.tolist() == [None, "pain"]


def test_names_alone_cannot_be_masked():
    assert decided(["neutral", "fear"], WITH_NEUTRAL).predicted.tolist() == [NO_CLASS, 1]
    with pytest.raises(InputError, match="--extra-classes wrong"):
        decided(["neutral", "fear"], WITH_NEUTRAL, extra_classes="mask")


@pytest.mark.parametrize("policy", ["mask", "wrong"])
def test_a_tie_goes_to_the_benchmarks_first_class_and_is_tallied(policy):
    found = decided([[0.2, 0.4, 0.4], [0.2, 0.5, 0.3]], WITH_NEUTRAL, extra_classes=policy)
    assert (found.predicted.tolist(), found.ties) == ([0, 1], 1)


def test_a_failed_sample_is_wrong_ranks_last_and_has_no_confidence():
    found = decided([[0.9, 0.1], {"failure": "no_face"}, {"id": "empty"}])
    assert found.predicted.tolist() == [0, NO_CLASS, NO_CLASS]
    assert causes(found) == [None, "unparsed", "unparsed"]
    assert np.isneginf(found.scores[1:]).all()
    assert np.isnan(found.confidence).tolist() == [False, True, True]
    assert found.ties == 0


def test_a_model_that_only_failed_has_no_scores():
    found = decided([{"failure": "unreadable"}] * 2)
    assert found.predicted.tolist() == [NO_CLASS] * 2
    assert found.scores is None


@pytest.mark.parametrize(("policy", "competing"), [("mask", [2, 1]), ("wrong", [2, 1, 0])])
def test_logits_become_probabilities_among_the_competing_classes(policy, competing):
    logits = np.array([[3.0, -1.0, 2.0], [1000.0, 1001.0, 999.0]])
    found = decided(logits.tolist(), WITH_NEUTRAL, output="logits", extra_classes=policy)
    assert found.scores == pytest.approx(softmax(logits[:, competing], axis=1)[:, :2])


def test_declared_logits_that_are_probabilities_are_read_as_such():
    found = decided([[0.9, 0.1], [0.3, 0.7]], output="logits")
    assert (found.output, found.confidence.tolist()) == ("probabilities", [0.9, 0.7])


def test_scores_of_unknown_scale_rank_only_if_declared_and_give_no_confidence():
    assert decided([[-3.0, -5.0], [2.0, 7.0]]).scores is None
    found = decided([[-3.0, -5.0], [2.0, 7.0]], output="scores")
    assert (found.output, found.confidence) == ("scores", None)
    assert found.scores.tolist() == [[-3, -5], [2, 7]]


def test_rounded_probabilities_count_as_such_and_keep_their_ties():
    found = decided([[0.67, 0.34], [0.67, 0.32]])
    assert found.output == "probabilities"
    assert found.scores[:, 0].tolist() == [0.67, 0.67]


def test_a_stated_prediction_overrules_the_scores_and_is_tallied():
    found = decided([{"value": "fear", "scores": [0.9, 0.1]}, {"value": "fear", "scores": [0, 1]}])
    assert (found.predicted.tolist(), found.overruled_scores) == ([1, 1], 1)
    assert found.confidence == pytest.approx([0.1, 1])


def test_some_rows_without_scores_leave_nothing_to_rank():
    found = decided([[0.1, 0.9], "anger"])
    assert (found.predicted.tolist(), found.scores) == ([1, 0], None)


def test_a_class_that_the_model_lacks_is_never_answered():
    found = decided([[-2.0, -9.0]], ("neutral", "fear"))
    assert found.predicted.tolist() == [1]
