"""Valence and arousal: two continuous values per sample, on one scale."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.errors import counted
from affectbench.core.kinds import AnswerKind, Roles
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.kinds.values.metrics import DIMENSIONS
from affectbench.kinds.values.sections import sections
from affectbench.reporting.document import Block
from affectbench.scoring.answers import Answers, Decisions
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.predictions_file import PredictionsFile
from affectbench.scoring.result import Result
from affectbench.scoring.rivals import Question, Rows
from affectbench.store.record import ProtocolRecord

DEFAULT_SCALE = (-1.0, 1.0)
# An unbounded network overshoots a little. Beyond this share of the scale, it is on another one.
_OVERSHOOT = 0.25
_SUSPICIOUS_GAIN = 0.2
_FEWEST_SAMPLES_TO_JUDGE = 30


def _headers(*patterns: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(pattern.format(name) for pattern in patterns) for name in DIMENSIONS}


def _scale(protocol: ProtocolRecord) -> tuple[float, float]:
    low, high = protocol.settings["scale"]
    return low, high


def _as_numbers(cells: pl.Series) -> Rows:
    numbers = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.round(4).fill_null(np.inf).to_numpy()[:, None]


class Values(AnswerKind):
    """A bare `valence` is the gold in a manifest, and the model's answer in a predictions file."""

    names = DIMENSIONS
    file_gold_roles: ClassVar[Roles] = {
        f"gold_{name}": headers
        for name, headers in _headers("gold_{}", "true_{}", "{}_gold", "{}_true").items()
    }
    gold_roles: ClassVar[Roles] = {**file_gold_roles, **_headers("{}")}
    answer_roles: ClassVar[Roles] = _headers("pred_{}", "predicted_{}", "{}_pred", "{}")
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
            gold = _as_numbers(truth[name])
            yield Question(f"gold_{name}", (name,), gold, _is_number, _as_numbers, header=header)

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        """The arrays hold distances from the scale's centre, so a failed sample is at 0."""
        centre = sum(_scale(answers.protocol)) / 2
        gold = answers.rows.select(DIMENSIONS).to_numpy() - centre
        given = answers.numbers(DIMENSIONS) - centre
        failed = np.isnan(given.sum(axis=1))
        given[failed] = 0.0
        return so_far.adding(values_gold=gold, values_predicted=given).failing(failed)

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        return {"scale": "{:g} to {:g}".format(*_scale(joined.run.record.protocol))}

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return [*_other_scale(joined), *_exchanged(joined)]

    def sections(self, joined: JoinedRun, result: Result) -> dict[str, list[Block]]:
        return sections(joined, _scale(joined.run.record.protocol))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?", cell))


def _other_scale(joined: JoinedRun) -> Iterator[Notice]:
    """Answers far outside the scale, or only in its upper half while the gold fills it."""
    (low, high), outcomes = _scale(joined.run.record.protocol), joined.outcomes[0]
    given, gold = (2 * v / (high - low) for v in (outcomes.values_predicted, outcomes.values_gold))
    if beyond := int((np.abs(given) > 1 + 2 * _OVERSHOOT).any(axis=1).sum()):
        problem = f"The answers for {counted(beyond, 'sample')} lie far outside"
    elif (
        len(gold) >= _FEWEST_SAMPLES_TO_JUDGE
        and given.min() >= 0
        and np.ptp(given, axis=0).min() > _OVERSHOOT
        and np.mean(gold < 0) > _OVERSHOOT
    ):
        problem = "Every answer lies in the upper half of"
    else:
        return
    yield Notice(
        "other-scale",
        f"{problem} the scale, {low:g} to {high:g}. Answers are scored as they are: if the model "
        "uses another scale, convert them to the gold's.",
    )


def _exchanged(joined: JoinedRun) -> Iterator[Notice]:
    given, gold = joined.outcomes[0].values_predicted, joined.outcomes[0].values_gold
    both = np.hstack([given, gold])
    if len(gold) < _FEWEST_SAMPLES_TO_JUDGE or not np.ptp(both, axis=0).all():
        return
    fit = np.corrcoef(both.T)[:2, 2:]
    declared, crossed = np.trace(fit) / 2, np.trace(fit[::-1]) / 2
    if crossed > max(declared, 0) + max(_SUSPICIOUS_GAIN, 3 / np.sqrt(len(gold))):
        yield Notice(
            "class-order",
            f"Exchanging the model's valence and arousal would raise their mean correlation with "
            f"the gold from {declared:.2f} to {crossed:.2f}. Check the order of its outputs; the "
            "score uses the declared one.",
        )


VALUES = Values()
