"""From a model's stored answers to outcomes, decided by each of the benchmark's answer kinds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import IdleOptionError
from affectbench.core.options import DataOptions, ScoringOptions
from affectbench.kinds.base import Answers, Kinds, each_text
from affectbench.kinds.catalog import BUILT_IN, as_kind, kinds_of
from affectbench.metrics.base import KindOutcomes
from affectbench.parsers import find_parser
from affectbench.store.journal import SCORES, VALUE, answer_columns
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
class Decisions:
    """Each kind's outcomes, and why a sample failed or else null. The model gave `output`."""

    by_kind: Mapping[str, KindOutcomes]
    failure: pl.Series
    detail: pl.Series
    output: str

    @property
    def outcomes(self) -> Any:
        """The first kind's, which are the classes where there are any."""
        return next(iter(self.by_kind.values()))


def failures_count(protocol: ProtocolRecord) -> str:
    """How a failed sample counts, as in "3 samples counted as wrong"."""
    return " and ".join(dict.fromkeys(k.failure_counts for k in kinds_of(protocol))) or "as wrong"


def decide_answers(
    rows: pl.DataFrame,
    kinds: Kinds,
    model: ModelRecord,
    options: ScoringOptions,
    *,
    checked: bool = True,
) -> Decisions:
    """`rows` has the gold columns beside a journal's, and `verdict` if a judge was asked."""
    parser = None
    if rows["answer"].count() or model.output == "text":
        parser = find_parser(options.parser or DEFAULT_PARSER)
        blank = each_text(rows["answer"], parser.text).fill_null("").str.strip_chars() == ""
        unanswered = pl.all_horizontal(blank, *(rows[c].is_null() for c in answer_columns(rows)))
        rows = rows.with_columns(
            detail=pl.coalesce("detail", pl.col("answer").str.slice(0, 200)),
            failure=pl.coalesce("failure", pl.when(unanswered).then(pl.lit("unparsed"))),
        )
    failure, detail, by_kind = rows["failure"], rows["detail"], dict[str, KindOutcomes]()
    for kind in (kind for kind in kinds if kind.name in model.outputs or not kind.optional):
        own = rows.with_columns(
            value=rows.get_column(VALUE + kind.name, default=None),
            scores=rows.get_column(SCORES + kind.name, default=None),
        )
        names, earlier = model.outputs.get(kind.name, ()), [*by_kind.values()]
        found = kind.decide(Answers(own, names, model, options, checked, parser, earlier))
        if len(failed := np.flatnonzero(found.failed)):
            causes = np.broadcast_to(found.cause, len(rows))[failed].tolist()
            failure = failure.fill_null(failure.clear(len(rows)).scatter(failed, causes))
            if found.detail is not None:
                told = pl.Series(found.detail[failed].tolist(), dtype=pl.String)
                detail = detail.clear(len(rows)).scatter(failed, told).fill_null(detail)
        by_kind[kind.name] = found
    output = next((one.output for one in by_kind.values() if one.output), "numbers")
    return Decisions(by_kind, failure, detail, "text" if parser else output)


def refuse_idle(
    protocol: ProtocolRecord,
    scoring: ScoringOptions,
    reading: DataOptions,
    predictions: pl.DataFrame | None = None,
) -> None:
    """Whoever gives an option that changes nothing expects another number than they get."""
    given = {k for k, value in (vars(scoring) | vars(reading)).items() if value is not None}
    idle = given & {name for kind in BUILT_IN for name in as_kind(kind).options}
    for name in sorted(idle - {name for kind in kinds_of(protocol) for name in kind.options}):
        raise IdleOptionError(
            f"{protocol.benchmark} has no use for --{name.replace('_', '-')}. Drop it."
        )
    if predictions is None:  # No model has run yet.
        return
    for name in sorted(given & {"threshold", "ap", "parser"}):
        read = ["answer"] if name == "parser" else answer_columns(predictions, SCORES)
        if not any(predictions[column].count() for column in read):
            what = "raw text" if name == "parser" else "scores"
            raise IdleOptionError(
                f"--{name} applies to {what}, and these answers have none. Drop it."
            )
