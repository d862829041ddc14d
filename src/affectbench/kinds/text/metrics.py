"""Metrics of a text per sample, alone and together with recognition."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from affectbench.kinds.action_units.metrics import AU_F1
from affectbench.metrics.base import AdditiveMetric, Floats, Indices, KindOutcomes, ratio
from affectbench.metrics.classification import ACCURACY


@dataclass(frozen=True)
class TextOutcomes(KindOutcomes):
    """Each text's ratings, NaN where it has none, beside the units or else the class it names."""

    rouge: Floats
    verdict: Floats | None = None
    recognition: KindOutcomes | None = None


def _sum_and_count(values: Floats | None, unit: Indices, units: int) -> Floats:
    """NaN, a verdict that failed, is neither added nor counted."""
    assert values is not None
    known = ~np.isnan(values)
    columns = [np.bincount(unit[known], weights, units) for weights in (values[known], None)]
    return np.stack(columns, axis=1).astype(np.float64)


def _mean(rows: Floats, outcomes: TextOutcomes) -> Floats:
    return ratio(rows[..., 0], rows[..., 1])


def _recognition(outcomes: TextOutcomes) -> AdditiveMetric | None:
    return next((m for m in (AU_F1, ACCURACY) if isinstance(outcomes.recognition, m.takes)), None)


def _text_and_recognition(outcomes: TextOutcomes, unit: Indices, units: int) -> Floats:
    text, metric = _sum_and_count(outcomes.rouge, unit, units), _recognition(outcomes)
    return (
        np.hstack([text, metric.statistics(outcomes.recognition, unit, units)]) if metric else text
    )


def _added(rows: Floats, outcomes: TextOutcomes) -> Floats:
    metric = _recognition(outcomes)
    return _mean(rows, outcomes) + (
        metric.finish(rows[..., 2:], outcomes.recognition) if metric else np.nan
    )


_of_texts = partial(AdditiveMetric, takes=TextOutcomes, needs="rouge", right_or_wrong=False)
ROUGE_L = _of_texts(
    key="rouge_l",
    label="ROUGE-L",
    definition="the mean F of the longest common subsequence of answer and reference",
    statistics=lambda outcomes, unit, units: _sum_and_count(outcomes.rouge, unit, units),
    finish=_mean,
)
SEGE = _of_texts(
    key="sege",
    label="SEGE",
    definition="half of ROUGE-L plus half of AU F1, or of accuracy where no units are scored",
    statistics=_text_and_recognition,
    finish=lambda rows, outcomes: _added(rows, outcomes) / 2,
)
REGE = _of_texts(
    key="rege",
    label="REGE (0 to 200)",
    definition="ROUGE-L plus AU F1, or accuracy where no units are scored, each in percent",
    top=200,
    statistics=_text_and_recognition,
    finish=lambda rows, outcomes: 100 * _added(rows, outcomes),
)
JUDGE = _of_texts(
    key="judge",
    label="Judge (up to 10)",
    definition="a language model's mean rating of how well answer and reference agree",
    needs="verdict",
    reports_coverage=True,
    top=10,
    statistics=lambda outcomes, unit, units: _sum_and_count(outcomes.verdict, unit, units),
    finish=_mean,
)
