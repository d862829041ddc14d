"""From a model's stored answers to outcomes, decided by each of the benchmark's answer kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.kinds import AnswerKind, outputs_by_kind
from affectbench.core.options import ScoringOptions
from affectbench.metrics.base import NO_CLASS, Floats, Outcomes
from affectbench.parsers import Parser, find_parser
from affectbench.store.journal import ANSWER_COLUMNS
from affectbench.store.record import ModelRecord, ProtocolRecord

DEFAULT_PARSER = "default"
FAILURES = {
    "unreadable": "unreadable input",
    "no_face": "no face found",
    "unparsed": "no usable answer",
    "outside_classes": "answer outside the classes",
    "no_units": "no action unit named",
    "no_stream": "no usable stream",
}


@dataclass(frozen=True)
class Answers:
    """`rows` has a sample's gold beside its stored answer. `parser` is set if some are text."""

    rows: pl.DataFrame
    protocol: ProtocolRecord
    model: ModelRecord
    options: ScoringOptions
    parser: Parser | None = None

    def scores(self, kind: AnswerKind) -> tuple[tuple[str, ...], pl.Series]:
        """The model's outputs of this kind, and each sample's list of numbers for them."""
        return scores_of(kind, self.rows["scores"], self.model.classes, self.protocol)

    def numbers(self, names: Sequence[str]) -> Floats:
        """Samples × names, with NaN where the model gave no number."""
        given = score_matrix(self.rows["scores"], len(self.model.classes))
        found = in_order(given, self.model.classes, names)
        return np.where(np.isfinite(found), found, np.nan)


@dataclass(frozen=True)
class Decisions:
    """The outcomes, and why a sample failed or else null. `output` says what the model gave."""

    outcomes: Outcomes
    failure: pl.Series
    detail: pl.Series
    output: str = "numbers"

    def adding(self, **arrays: NDArray[Any]) -> Self:
        """With further arrays for the metrics, each with a row per sample."""
        outcomes = replace(self.outcomes, arrays={**self.outcomes.arrays, **arrays})
        return replace(self, outcomes=outcomes)

    def failing(self, failed: pl.Series | NDArray[np.bool_], kind: str = "unparsed") -> Self:
        """With these samples tallied as `kind`, unless they have failed already."""
        failure = pl.coalesce(self.failure, pl.when(pl.Series(failed)).then(pl.lit(kind)))
        return replace(self, failure=pl.select(failure=failure).to_series())


def failures_count(protocol: ProtocolRecord) -> str:
    """How a failed sample counts, as in "3 samples counted as wrong"."""
    return (
        " and ".join(dict.fromkeys(k.failure_counts for k in protocol.answer_kinds)) or "as wrong"
    )


def scores_of(
    kind: AnswerKind, scores: pl.Series, names: tuple[str, ...], protocol: ProtocolRecord
) -> tuple[tuple[str, ...], pl.Series]:
    """One kind's part of a model's outputs, such as the classes before valence and arousal."""
    asked, own = kind.outputs(protocol), outputs_by_kind(names).get(kind, ())
    positions = [index for index, name in enumerate(names) if name in asked or index in own]
    if len(positions) == len(names):
        return names, scores
    part = scores.list.gather(positions) if positions else scores.clear(len(scores))
    return tuple(names[index] for index in positions), part


def score_matrix(scores: pl.Series, width: int) -> Floats:
    """Samples × outputs, with -inf where there is no score."""
    present = scores.is_not_null().to_numpy()
    matrix = np.full((len(scores), width), -np.inf)
    if present.any():
        values = scores.drop_nulls().list.to_array(width).to_numpy()
        matrix[present] = np.where(np.isnan(values), -np.inf, values)
    return matrix


def in_order(scores: Floats, order: Sequence[str], wanted: Sequence[str]) -> Floats:
    columns = np.full((len(scores), len(wanted)), -np.inf)
    for index, name in enumerate(wanted):
        if name in order:
            columns[:, index] = scores[:, order.index(name)]
    return columns


def each_text(cells: pl.Series, read: Callable[[str], str | None]) -> pl.Series:
    """What `read` makes of each cell, called once per distinct text."""
    once = cache(read)
    return pl.Series([once(cell) if cell else None for cell in cells], dtype=pl.String)


def decide_answers(
    rows: pl.DataFrame, protocol: ProtocolRecord, model: ModelRecord, options: ScoringOptions
) -> Decisions:
    """`rows` has the gold columns beside a journal's, and `verdict` if a judge was asked."""
    parser = None
    if rows["answer"].is_not_null().any() or model.output == "text":
        parser = find_parser(options.parser or DEFAULT_PARSER)
        blank = each_text(rows["answer"], parser.text).fill_null("").str.strip_chars() == ""
        unanswered = pl.all_horizontal(blank, pl.col(*ANSWER_COLUMNS).is_null())
        rows = rows.with_columns(
            detail=pl.coalesce("detail", pl.col("answer").str.slice(0, 200)),
            failure=pl.coalesce("failure", pl.when(unanswered).then(pl.lit("unparsed"))),
        )
    none = np.full(rows.height, NO_CLASS)
    outcomes = Outcomes((), none, none, absent_classes=options.absent_classes or "skip")
    decisions = Decisions(outcomes, rows["failure"], rows["detail"])
    for kind in protocol.answer_kinds:
        decisions = kind.decide(Answers(rows, protocol, model, options, parser), decisions)
    return replace(decisions, output="text") if parser else decisions
