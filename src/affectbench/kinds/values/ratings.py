"""Ratings on a bounded scale that are judged by their error, such as EMOTIC's three dimensions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.errors import AmbiguousError
from affectbench.core.notices import Notice
from affectbench.kinds.base import Gold, GoldTable, Roles, Scored
from affectbench.kinds.columns import AnswerTable, refuse_numbers
from affectbench.kinds.values import Values, gold_headers
from affectbench.kinds.values.checks import Scale
from affectbench.kinds.values.metrics import THREE_DIMENSIONS, ValueOutcomes

# An unbounded network overshoots a little. Beyond this share of the scale, it is on another one.
_OVERSHOOT = 0.1
_ENOUGH_SAMPLES = 30


@dataclass(frozen=True)
class Ratings(Values):
    """Good answers may all lie near one level, so only their range can show another scale."""

    def _is_off(self, answers: Any) -> Any:
        low, high = self.scale
        return abs(answers - (low + high) / 2) > (high - low) * (0.5 + _OVERSHOOT)

    @property
    def _remedy(self) -> str:
        return (
            "Name the scale of the answers with --answer-scale=LOW,HIGH, which is {:g},{:g} if it "
            "is the gold's."
        ).format(*self.scale)

    def answer_columns(self, file: AnswerTable) -> Sequence[str]:
        return [file.columns[name] for name in self.outputs if name in file.columns]

    def read_predictions(self, file: AnswerTable) -> None:
        answered = file.table.keep(file.text("failure").is_null())
        for key in () if file.scoring.answer_scale else self.answer_columns(file):
            values = answered.numbers(key)
            problem = ", outside {:g} to {:g}. Correct it. ".format(*self.scale) + self._remedy
            refuse_numbers(answered, values, self._is_off(values), problem)

    def breakdown(self, scored: Scored[ValueOutcomes]) -> dict[str, Any]:
        """No constant has a smaller absolute error than the median."""
        gold = scored.seeds[0].gold
        constant = ValueOutcomes(gold, np.broadcast_to(np.median(gold, axis=0), gold.shape))
        return {"floor": scored.floor("a constant answer", constant)}

    def checks(self, scored: Scored[ValueOutcomes]) -> Iterator[Notice]:
        record = scored.run.record
        for seed in (
            () if record.model.trained_here or record.scoring.answer_scale else scored.seeds
        ):
            answered = seed.take(np.logical_not(seed.failed))
            gold, given = answered.gold + self.origin, answered.predicted + self.origin
            varies = len(given) >= _ENOUGH_SAMPLES and np.ptp(given, axis=0).any()
            if self._is_off(given).any() or (varies and given.max() <= 1.25 and gold.max() > 2):
                raise AmbiguousError(
                    f"The answers of {record.model.name} run from {given.min():.3g} to "
                    f"{given.max():.3g}, and the gold from {gold.min():g} to {gold.max():g}. "
                    f"{self._remedy}"
                )
        yield from ()


@dataclass(frozen=True)
class Dimensions(Ratings):
    """Valence, arousal and dominance beside another kind. Gold and models give all, or none."""

    scale: Scale = (1.0, 10.0)

    name = "dimensions"
    task = ""
    names = THREE_DIMENSIONS
    gold_roles: ClassVar[Roles] = gold_headers(names)
    optional = True

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        if all(gold.columns.keys() & {name, f"gold_{name}"} for name in self.names):
            return super().read_gold(gold)
        for role in self.gold_roles:
            gold.columns.pop(role, None)
        return {}

    def settle(self, gold: Gold) -> Self | None:
        is_rated = self.names[0] in gold.rows
        return replace(self, scale=gold.options.scale or self.scale) if is_rated else None
