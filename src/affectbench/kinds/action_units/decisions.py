"""From what a model said to the action units that it holds to be present."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import format_units, parse_units, unit_name
from affectbench.core.errors import AmbiguousError, DamagedError, IdleOptionError, OptionError
from affectbench.kinds.action_units.metrics import UNKNOWN, UnitOutcomes
from affectbench.kinds.base import Answers, each_text, in_order, score_matrix
from affectbench.metrics.base import Floats

DEFAULT_THRESHOLD = 0.5


def unit_table(lists: pl.Series, units: Sequence[int]) -> NDArray[np.bool_]:
    """Samples × units: whether each sample's list names the unit."""
    lists = lists.fill_null("none")
    distinct = lists.unique().sort()
    try:
        table = np.array([[n in named for n in units] for named in map(parse_units, distinct)])
    except ValueError as error:
        raise DamagedError(f"The run's files are damaged: {error} Run it again.") from None
    rows: NDArray[np.bool_] = table[distinct.search_sorted(lists).to_numpy()]
    return rows


def decide(
    answers: Answers, units: Sequence[int], *, from_text: bool, others_absent: bool
) -> UnitOutcomes:
    """A failed sample names no unit, so each of its gold units is a false negative."""
    rows, cited, invented = answers.rows, None, None
    listed, coded = rows["value"].cast(pl.String), rows["aus"].is_not_null().to_numpy()
    scored = rows["scores"].is_not_null() & (not from_text)
    gold = unit_table(rows["aus"], units).astype(np.int8)
    gold[~coded] = UNKNOWN
    if "unknown_aus" in rows.columns:
        gold[unit_table(rows["unknown_aus"], units)] = UNKNOWN
    if parser := answers.parser:

        def cited_in(text: str) -> str | None:
            return None if (found := parser.units(text)) is None else format_units(found)

        # A stated prediction counts before what the text says.
        named = each_text(rows["answer"], cited_in)
        listed, cited = (
            listed.zip_with(listed.is_not_null() | scored, named),
            unit_table(named, units),
        )
        invented = _invented(named, rows, units) if others_absent else None
    predicted, answered = unit_table(listed, units), listed.is_not_null().to_numpy()
    output = None if from_text else "action units"
    if scored.any():
        matrix = score_matrix(rows["scores"], len(answers.names))
        threshold, are_logits = _threshold(matrix, answers)
        matrix = (1 + np.tanh(matrix / 2)) / 2 if are_logits else matrix  # The sigmoid.
        above = in_order(matrix, answers.names, [unit_name(unit) for unit in units]) >= threshold
        predicted = np.where(answered[:, None], predicted, above)
        output = f"AU scores, present from {threshold:g}"
    return UnitOutcomes(
        gold,
        predicted,
        cited,
        invented,
        answers.options.absent_classes or "skip",
        failed=coded & ~answered & ~scored.to_numpy(),
        cause="no_units" if from_text or "reference" in rows.columns else "unparsed",
        output=output,
    )


def _invented(cited: pl.Series, rows: pl.DataFrame, units: Sequence[int]) -> NDArray[np.int64]:
    """How many units each text cites that no gold face has, and that its coders looked for."""
    named = {unit for cell in cited.drop_nulls().unique() for unit in parse_units(cell)}
    table = unit_table(cited, others := sorted(named - set(units))).astype(bool)
    if "unknown_aus" in rows.columns:
        table &= ~unit_table(rows["unknown_aus"], others).astype(bool)
    counts: NDArray[np.int64] = table.sum(axis=1) * rows["aus"].is_not_null().to_numpy()
    return counts


def _threshold(scores: Floats, answers: Answers) -> tuple[float, bool]:
    """The threshold, and whether the scores need a sigmoid before they meet it."""
    own, logits = answers.options.threshold, answers.model.output == "logits"
    if logits and not answers.checked:
        return own or 0.0, False
    given = scores[np.isfinite(scores)]
    within = given.min() >= 0 and given.max() <= 1
    if own is None and not (logits or within):
        raise AmbiguousError(
            f"The AU scores of {answers.model.name} run from {given.min():g} to {given.max():g}, "
            "so they are no probabilities. Head logits as in AU1_logit, or say from which score a "
            "unit is present with --threshold."
        )
    if own is not None and answers.checked:
        if (logits or within) and not 0 < own < 1:
            raise OptionError(
                f"--threshold is a probability, also for logits, and can't be {own:g}."
            )
        if np.isin(given, (0, 1)).all() or answers.rows["value"].count():
            raise IdleOptionError(
                "--threshold has no effect, as these answers name their units. Drop it."
            )
    return DEFAULT_THRESHOLD if own is None else own, logits and not within
