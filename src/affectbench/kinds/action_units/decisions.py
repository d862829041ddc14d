"""From what a model said to the action units that it holds to be present."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import format_units, parse_units, unit_name
from affectbench.core.errors import InputError
from affectbench.kinds.action_units.metrics import UNKNOWN
from affectbench.metrics.base import Floats
from affectbench.scoring.answers import Answers, Decisions, each_text, in_order, score_matrix

DEFAULT_THRESHOLD = 0.5


def unit_table(lists: pl.Series, units: Sequence[int]) -> NDArray[np.bool_]:
    """Samples × units: whether each sample's list names the unit."""
    lists = lists.fill_null("none")
    distinct = lists.unique().sort()
    table = np.array([[unit in named for unit in units] for named in map(parse_units, distinct)])
    rows: NDArray[np.bool_] = table[distinct.search_sorted(lists).to_numpy()]
    return rows


def decide(
    answers: Answers, names: tuple[str, ...], scores: pl.Series, so_far: Decisions
) -> Decisions:
    """A failed sample names no unit, so each of its gold units is a false negative."""
    rows, units, listed = answers.rows, answers.protocol.action_units, answers.rows["units"]
    coded, has_classes = rows["aus"].is_not_null(), bool(answers.protocol.classes)
    gold = unit_table(rows["aus"], units).astype(np.int8)
    gold[~coded.to_numpy()] = UNKNOWN
    if "unknown_aus" in rows.columns:
        gold[unit_table(rows["unknown_aus"], units)] = UNKNOWN
    if parser := answers.parser:

        def cited_in(text: str) -> str | None:
            return None if (found := parser.units(text)) is None else format_units(found)

        # A stated prediction counts before what the text says.
        cited = each_text(rows["answer"], cited_in)
        listed = listed.zip_with(listed.is_not_null() | rows["scores"].is_not_null(), cited)
        so_far = so_far.adding(au_cited=unit_table(cited, units))
    predicted, answered = unit_table(listed, units), listed.is_not_null()
    output = so_far.output if has_classes else "action units"
    if not has_classes and (scored := scores.is_not_null()).any():
        matrix = score_matrix(scores, len(names))
        threshold = _threshold(matrix, answers)
        above = in_order(matrix, names, [unit_name(unit) for unit in units]) >= threshold
        predicted = np.where(answered.to_numpy()[:, None], predicted, above)
        answered, output = answered | scored, f"AU scores, present from {threshold:g}"
    silent = "no_units" if has_classes or "reference" in rows.columns else "unparsed"
    decided = so_far.adding(au_gold=gold, au_predicted=predicted).failing(coded & ~answered, silent)
    return replace(decided, output=output)


def _threshold(scores: Floats, answers: Answers) -> float:
    if answers.options.threshold is not None:
        return answers.options.threshold
    if answers.model.output == "logits":
        return 0.0
    given = scores[np.isfinite(scores)]
    if given.min() < 0 or given.max() > 1:
        raise InputError(
            f"The AU scores of {answers.model.name} run from {given.min():g} to {given.max():g}, "
            "so they are no probabilities. Say from which score a unit is present with --threshold."
        )
    return DEFAULT_THRESHOLD
