"""Valence and arousal: two continuous values per sample, on one scale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.errors import AmbiguousError
from affectbench.core.notices import Notice
from affectbench.kinds.base import AnswerKind, Answers, Gold, GoldTable, Roles, Rules, Scored
from affectbench.kinds.columns import refuse_numbers
from affectbench.kinds.values.checks import DEFAULT_SCALE, Scale, converted, find_notices
from affectbench.kinds.values.metrics import DIMENSIONS, ValueOutcomes

_ENOUGH_RATINGS = 8
_GOLD_WORDS = ("gold", "true", "y_true", "gt", "ground_truth", "actual", "target", "label")


def gold_headers(names: Sequence[str]) -> Roles:
    marked = {
        f"gold_{name}": tuple(h for w in _GOLD_WORDS for h in (f"{w}_{name}", f"{name}_{w}"))
        for name in names
    }
    return {**marked, **{name: (name,) for name in names}}


@dataclass(frozen=True)
class Values(AnswerKind[ValueOutcomes]):
    """A bare `valence` is the gold in a manifest, and the model's answer in a predictions file."""

    scale: Scale = DEFAULT_SCALE

    name = "values"
    names: ClassVar[tuple[str, ...]] = DIMENSIONS
    task = "Valence and arousal"
    gold_roles: ClassVar[Roles] = gold_headers(names)
    failure_counts = "as the scale's centre"
    options: ClassVar[tuple[str, ...]] = ("scale", "answer_scale")

    @property
    def origin(self) -> float:
        """What outcomes are measured from, and so what a failed sample counts as."""
        return sum(self.scale) / 2

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, (low, high), found = gold.table, gold.options.scale or self.scale, {}
        for name in self.outputs:
            if f"gold_{name}" in gold.columns and name not in gold.options.columns:
                gold.columns.pop(name, None)
            key = gold.columns.get(name) or gold.columns.get(f"gold_{name}")
            if key is None:
                raise table.lacks(name if gold.is_manifest else f"gold_{name}", "with the gold")
            table.filled(key)
            found[name] = values = table.numbers(key)
            problem = (
                f", outside {low:g} to {high:g}. If the ratings have another scale, declare it "
                "with --scale LOW,HIGH. If the value marks a sample without a rating, remove the "
                "row."
            )
            refuse_numbers(table, values, ~values.is_between(low, high), problem)
        return found

    def settle(self, gold: Gold) -> Self | None:
        valence, declared = gold.rows["valence"].drop_nulls().to_numpy(), gold.options.scale
        is_open = gold.own_data and not declared and self.scale == DEFAULT_SCALE
        if is_open and len(valence) >= _ENOUGH_RATINGS and valence.min() >= 0:
            raise AmbiguousError(
                f"{gold.location}: no gold valence is negative, so the ratings may run from 0 to "
                "1. Declare their range: --scale 0,1 or --scale=-1,1."
            )
        return replace(self, scale=declared or self.scale)

    def decide(self, answers: Answers) -> ValueOutcomes:
        centre, given = self.origin, answers.numbers(self.outputs)
        if (own := answers.options.answer_scale) and own != self.scale:
            given = converted(given, own, self.scale)
        both = answers.rows.select(self.outputs).to_numpy(), given
        gold, given = (np.where(np.isclose(v, centre, 1e-12, 0), 0.0, v - centre) for v in both)
        missing = np.isnan(given)
        asked = missing[:, np.isin(self.outputs, answers.names)]
        failed = np.asarray(missing.all(axis=1) | asked.any(axis=1))
        given[missing | failed[:, None]] = 0.0
        return ValueOutcomes(gold, given, failed=failed)

    def rules(self, scored: Scored[ValueOutcomes]) -> Rules:
        scales = {"scale": self.scale, "answer_scale": scored.run.record.scoring.answer_scale}
        choices = {name: "{:g} to {:g}".format(*ends) for name, ends in scales.items() if ends}
        return Rules(choices, {"scale": choices["scale"]})

    def checks(self, scored: Scored[ValueOutcomes]) -> Iterable[Notice]:
        return find_notices(scored, self.scale)

    def sample_columns(self, outcomes: ValueOutcomes) -> dict[str, pl.Series]:
        return super().sample_columns(replace(outcomes, predicted=outcomes.predicted + self.origin))
