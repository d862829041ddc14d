"""Valence and arousal: two continuous values per sample, on one scale."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.errors import InputError
from affectbench.core.kinds import CHECKED, AnswerKind, Roles
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.kinds.values.checks import DEFAULT_SCALE, find_notices, scale_doubt
from affectbench.kinds.values.metrics import DIMENSIONS
from affectbench.predictions.columns import Question, Rows
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.score_columns import is_number
from affectbench.scoring.answers import Answers, Decisions
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.record import ProtocolRecord

_ENOUGH_RATINGS = 8
_GOLD_WORDS = ("gold", "true", "y_true", "gt", "ground_truth", "actual", "target", "label")


def _headers(*patterns: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(pattern.format(name) for pattern in patterns) for name in DIMENSIONS}


def _scale(protocol: ProtocolRecord) -> tuple[float, float]:
    low, high = protocol.settings["scale"]
    return low, high


class Values(AnswerKind):
    """A bare `valence` is the gold in a manifest, and the model's answer in a predictions file."""

    names = DIMENSIONS
    file_gold_roles: ClassVar[Roles] = {
        f"gold_{name}": tuple(h for w in _GOLD_WORDS for h in (f"{w}_{name}", f"{name}_{w}"))
        for name in DIMENSIONS
    }
    task = "Valence and arousal"
    gold_roles: ClassVar[Roles] = {**file_gold_roles, **_headers("{}")}
    answer_roles: ClassVar[Roles] = _headers(
        "pred_{}", "predicted_{}", "{}_pred", "{}_predicted", "y_pred_{}", "{}", "prediction_{}"
    )
    failure_counts = "as the scale's centre"
    objective = "affectbench.kinds.values.objective:ValuesObjective"
    options = ("scale",)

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
        valence = gold["valence"].drop_nulls().to_numpy()
        undeclared = benchmark.own_data and not options.scale
        if undeclared and len(valence) >= _ENOUGH_RATINGS and valence.min() >= 0:
            raise InputError(
                f"{location}: no gold valence is negative, so the ratings may run from 0 to 1. "
                "Declare their range: --scale 0,1 or --scale=-1,1."
            )
        return {"scale": list(options.scale or DEFAULT_SCALE), **CHECKED}

    def baseline(self, targets: Sequence[Target], names: Sequence[str]) -> Any:
        return [float(np.mean([(t.values or {})[name] for t in targets])) for name in names]

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterator[Question]:
        for name in DIMENSIONS:
            words = rf".*(?:{name}|(?:^|_)(?:{name[:3]}|{name[0]})(?:_|$))"
            gold = _numbers(truth[name])
            yield Question(
                (name,),
                gold,
                is_number,
                _numbers,
                agree=_agree,
                header=re.compile(rf"^(?!.*(?:std|sd|var|err|conf|loss|acc)){words}"),
                doubt=partial(scale_doubt, gold, _scale(protocol)),
            )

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


def _numbers(cells: pl.Series) -> Rows:
    numbers = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.to_numpy()[:, None]


def _agree(first: Rows, second: Rows) -> Rows:
    """Up to the rounding of the coarser one, which may be a copy of the other."""
    whole = (d for d in range(4) for one in (first, second) if np.allclose(one, one.round(d)))
    return np.isclose(first, second, 0, 0.51 / 10 ** next(whole, 4), equal_nan=True)[:, 0]


VALUES = Values()
