"""Valence and arousal: two continuous values per sample, on one scale."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.kinds import AnswerKind, Roles
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.kinds.values.checks import DEFAULT_SCALE, find_notices
from affectbench.kinds.values.metrics import DIMENSIONS
from affectbench.kinds.values.sections import sections
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.rivals import Question, as_numbers
from affectbench.reporting.document import Block
from affectbench.scoring.answers import Answers, Decisions
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.record import ProtocolRecord


def _headers(*patterns: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(pattern.format(name) for pattern in patterns) for name in DIMENSIONS}


def _scale(protocol: ProtocolRecord) -> tuple[float, float]:
    low, high = protocol.settings["scale"]
    return low, high


class Values(AnswerKind):
    """A bare `valence` is the gold in a manifest, and the model's answer in a predictions file."""

    names = DIMENSIONS
    file_gold_roles: ClassVar[Roles] = {
        f"gold_{name}": headers
        for name, headers in _headers("gold_{}", "true_{}", "{}_gold", "{}_true").items()
    }
    task = "Valence and arousal"
    gold_roles: ClassVar[Roles] = {**file_gold_roles, **_headers("{}")}
    answer_roles: ClassVar[Roles] = _headers(
        "pred_{}", "predicted_{}", "{}_pred", "{}_predicted", "{}", "prediction_{}"
    )
    failure_counts = "as the scale's centre"
    objective = "affectbench.kinds.values.objective:ValuesObjective"

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, (low, high), found = gold.table, gold.options.scale or DEFAULT_SCALE, {}
        for name in DIMENSIONS:
            if f"gold_{name}" in gold.columns and name not in gold.options.columns:
                gold.columns.pop(name, None)
            key = gold.columns.get(name) or gold.columns.get(f"gold_{name}")
            if key is None:
                raise table.lacks(name if gold.is_manifest else f"gold_{name}", "with the gold")
            table.filled(key)
            found[name] = values = table.numbers(key)
            table.refuse(
                ~values.is_between(low, high),
                lambda row, values=values: (  # type: ignore[misc]
                    f"'{table.headers[values.name]}' holds {values[row]:g}, outside {low:g} to "
                    f"{high:g}. If the ratings have another scale, declare it with --scale "
                    "LOW,HIGH. If the value marks a sample without a rating, remove the row."
                ),
            )
        return found

    def settle(
        self, benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str
    ) -> dict[str, Any] | None:
        return {"scale": list(options.scale or DEFAULT_SCALE)}

    def baseline(self, targets: Sequence[Target], names: Sequence[str]) -> Any:
        return [float(np.mean([(t.values or {})[name] for t in targets])) for name in names]

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterator[Question]:
        for name in DIMENSIONS:
            header = re.compile(rf"^(?!.*(?:std|sd|var|err|conf)).*(?:{name}|(?:^|_){name[:3]}$)")
            gold = as_numbers(truth[name])
            yield Question(f"gold_{name}", (name,), gold, _is_number, as_numbers, header=header)

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        """The arrays hold distances from the scale's centre, so a failed sample is at 0."""
        centre = sum(_scale(answers.protocol)) / 2
        both = answers.rows.select(DIMENSIONS).to_numpy(), answers.numbers(DIMENSIONS)
        gold, given = (np.where(np.isclose(v, centre, 1e-12, 0), 0.0, v - centre) for v in both)
        failed = np.isnan(given.sum(axis=1))
        given[failed] = 0.0
        return so_far.adding(values_gold=gold, values_predicted=given).failing(failed)

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        return {"scale": "{:g} to {:g}".format(*_scale(joined.run.record.protocol))}

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return find_notices(joined, _scale(joined.run.record.protocol))

    def sample_columns(
        self, decisions: Decisions, protocol: ProtocolRecord
    ) -> dict[str, pl.Series]:
        given = decisions.outcomes.values_predicted + sum(_scale(protocol)) / 2
        answered = decisions.failure.is_null()
        return {
            f"predicted_{name}": pl.select(pl.when(answered).then(pl.Series(row))).to_series()
            for name, row in zip(DIMENSIONS, given.T, strict=True)
        }

    def sections(self, joined: JoinedRun, result: Result) -> dict[str, list[Block]]:
        return sections(joined, _scale(joined.run.record.protocol))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?", cell))


VALUES = Values()
