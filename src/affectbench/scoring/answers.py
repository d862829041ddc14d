"""Deciding every kind of answer that a benchmark asks for: a class, action units, a text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import format_units, parse_units, unit_name
from affectbench.core.errors import InputError
from affectbench.core.options import ScoringOptions
from affectbench.metrics.action_units import UNKNOWN
from affectbench.metrics.base import NO_CLASS, Outcomes
from affectbench.scoring.decisions import Decisions, decide, in_order, score_matrix
from affectbench.store.record import ModelRecord, ProtocolRecord

DEFAULT_PARSER = "default"
DEFAULT_THRESHOLD = 0.5


def decide_answers(
    rows: pl.DataFrame, protocol: ProtocolRecord, model: ModelRecord, options: ScoringOptions
) -> Decisions:
    """`rows` has the gold columns beside a journal's, and `verdict` if a judge was asked."""
    has_text = bool(rows["answer"].is_not_null().any()) or model.output == "text"
    if has_text:
        rows = _parsed(rows, protocol, options.parser or DEFAULT_PARSER)
    if protocol.classes:
        decisions = decide(
            rows,
            protocol.classes,
            model.classes,
            output=model.output,
            extra_classes=options.extra_classes,
            absent_classes=options.absent_classes,
        )
    else:
        decisions = _without_classes(rows, options)
    if protocol.action_units:
        decisions = _with_units(decisions, rows, protocol.action_units, model, options)
    found: dict[str, Any] = {}
    if protocol.rouge:
        from affectbench.metrics.rouge import rouge_l

        texts = (rows[name].fill_null("").to_list() for name in ("reference", "answer"))
        found["rouge"] = rouge_l(next(texts), next(texts), options.rouge or protocol.rouge)
        found["rouge"][rows["reference"].is_null().to_numpy()] = np.nan
    if "verdict" in rows.columns:
        found["verdict"] = rows["verdict"].cast(pl.Float64).to_numpy()
    outcomes = replace(decisions.outcomes, **found)
    return replace(decisions, outcomes=outcomes, output="text" if has_text else decisions.output)


def _parsed(rows: pl.DataFrame, protocol: ProtocolRecord, name: str) -> pl.DataFrame:
    """A stated prediction counts before what the text says. `cited` is the text's alone."""
    from affectbench.parsers import find_parser

    parser = find_parser(name)

    @cache
    def read(text: str | None) -> tuple[str | None, str | None]:
        units = parser.units(text) if text and protocol.action_units else None
        label = parser.label(text, protocol.classes) if text and protocol.classes else None
        return label, None if units is None else format_units(units)

    labels, cited = zip(*map(read, rows["answer"]), strict=True)
    written = pl.Series([text and parser.text(text) for text in rows["answer"]], dtype=pl.String)
    rows = rows.with_columns(
        detail=pl.coalesce("detail", pl.col("answer").str.slice(0, 200)), answer=written
    )
    blank = pl.col("answer").fill_null("").str.strip_chars() == ""
    unanswered = blank & pl.all_horizontal(pl.col("label", "units", "scores").is_null())
    return rows.with_columns(cited=pl.Series(cited, dtype=pl.String)).with_columns(
        label=pl.coalesce(
            "label", pl.when(pl.col("scores").is_null()).then(pl.Series(labels, dtype=pl.String))
        ),
        units=pl.coalesce("units", pl.when(pl.col("scores").is_null()).then("cited")),
        failure=pl.coalesce("failure", pl.when(unanswered).then(pl.lit("unparsed"))),
    )


def _without_classes(rows: pl.DataFrame, options: ScoringOptions) -> Decisions:
    none = np.full(rows.height, NO_CLASS)
    outcomes = Outcomes((), none, none, absent_classes=options.absent_classes or "skip")
    return Decisions(outcomes, rows["failure"], rows["detail"], none, 0, 0, "action units", "wrong")


def unit_table(lists: pl.Series, units: Sequence[int]) -> NDArray[np.bool_]:
    """Samples × units: whether each sample's list names the unit."""
    lists = lists.fill_null("none")
    distinct = lists.unique().sort()
    table = np.array([[unit in named for unit in units] for named in map(parse_units, distinct)])
    rows: NDArray[np.bool_] = table[distinct.search_sorted(lists).to_numpy()]
    return rows


def _with_units(
    decisions: Decisions,
    rows: pl.DataFrame,
    units: tuple[int, ...],
    model: ModelRecord,
    options: ScoringOptions,
) -> Decisions:
    """A failed sample names no unit, so each of its gold units is a false negative."""
    coded = rows["aus"].is_not_null()
    gold = unit_table(rows["aus"], units).astype(np.int8)
    gold[~coded.to_numpy()] = UNKNOWN
    if "unknown_aus" in rows.columns:
        gold[unit_table(rows["unknown_aus"], units)] = UNKNOWN
    predicted, answered = unit_table(rows["units"], units), rows["units"].is_not_null()
    output = decisions.output
    if not decisions.outcomes.classes and (scored := rows["scores"].is_not_null()).any():
        scores = score_matrix(rows["scores"], len(model.classes))
        threshold = _threshold(scores, model, options)
        above = in_order(scores, model.classes, [unit_name(unit) for unit in units]) >= threshold
        predicted = np.where(answered.to_numpy()[:, None], predicted, above)
        answered, output = answered | scored, f"AU scores, present from {threshold:g}"
    cited = unit_table(rows["cited"], units) if "cited" in rows.columns else None
    silent = "no_units" if decisions.outcomes.classes or "reference" in rows.columns else "unparsed"
    failure = pl.select(
        failure=pl.coalesce(decisions.failure, pl.when(coded & ~answered).then(pl.lit(silent)))
    ).to_series()
    outcomes = replace(decisions.outcomes, au_gold=gold, au_predicted=predicted, au_cited=cited)
    return replace(decisions, outcomes=outcomes, failure=failure, output=output)


def _threshold(scores: NDArray[Any], model: ModelRecord, options: ScoringOptions) -> float:
    if options.threshold is not None:
        return options.threshold
    if model.output == "logits":
        return 0.0
    given = scores[np.isfinite(scores)]
    if given.min() < 0 or given.max() > 1:
        raise InputError(
            f"The AU scores of {model.name} run from {given.min():g} to {given.max():g}, so they "
            "are no probabilities. Say from which score a unit is present with --threshold."
        )
    return DEFAULT_THRESHOLD
