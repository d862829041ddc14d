"""How strong each action unit is, from 0 for absent to 5."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.action_units import unit_name, unit_number
from affectbench.core.errors import TableError, some
from affectbench.core.notices import Notice
from affectbench.kinds.action_units import columns
from affectbench.kinds.base import Gold, GoldTable, Roles, Rules, Scored
from affectbench.kinds.columns import (
    AnswerTable,
    Family,
    Question,
    gold_marks,
    graded,
    refuse_numbers,
    scores_question,
)
from affectbench.kinds.values.checks import Scale
from affectbench.kinds.values.metrics import ValueOutcomes
from affectbench.kinds.values.ratings import Ratings
from affectbench.tables.table import Table

_ROUNDING = 0.0051


@dataclass(frozen=True)
class Intensities(Ratings):
    """`units` are those that are scored, or None where the gold names them."""

    scale: Scale = (0.0, 5.0)
    units: tuple[int, ...] | None = None

    name = "au-intensity"
    task = "Action units"
    names = ()
    gold_roles: ClassVar[Roles] = {}
    file_gold_roles: ClassVar[Roles] = {}
    answer_roles: ClassVar[Roles] = {}
    failure_counts = "as intensity 0"
    options = ("answer_scale",)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(map(unit_name, self.units or ()))

    @property
    def origin(self) -> float:
        return self.scale[0]

    def has_gold(self, gold: GoldTable) -> bool:
        return bool(_gold_columns(gold))

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, found = gold.table, _gold_columns(gold)
        for unit in (unit for unit in self.units or found or (6,) if unit not in found):
            raise TableError(
                f"{table.path} has no column such as {'gold_' * (not gold.is_manifest)}AU{unit} "
                f"with that unit's gold intensity. {table.list_columns()} Add it."
            )
        read = {unit_name(unit): found[unit] for unit in self.units or sorted(found)}
        gold.also_read["gold intensities"] = list(read.values())
        return {name: self._levels(table, key) for name, key in read.items()}

    def _levels(self, table: Table, key: str) -> pl.Series:
        table.filled(key)
        levels, (low, high) = table.numbers(key), self.scale
        problem = (
            f", and an intensity runs from {low:g} to {high:g}. Correct it. If it marks a face "
            "that was not coded, remove the row."
        )
        refuse_numbers(table, levels, ~levels.is_between(low, high), problem)
        return levels

    def settle(self, gold: Gold) -> Self:
        return replace(
            self, units=self.units or (*filter(None, map(unit_number, gold.rows.columns)),)
        )

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        return [name for name in names if unit_number(name)]

    def families(self, file: AnswerTable) -> list[Family]:
        return graded(file, columns.families(file))

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterator[Question]:
        for word, key in gold_marks(file.table).items():
            if (name := unit_name(unit_number(word) or 0)) in self.outputs:
                file.table.refuse(
                    (file.table.numbers(key) - truth[name]).abs() > _ROUNDING,
                    lambda row, name=name: (  # type: ignore[misc]
                        f"its gold for {name} is not that of {truth['id'][row]} in the data. Check "
                        "the ids. To go by the data's gold, remove the column."
                    ),
                )
        yield scores_question(file, self.outputs, truth.select(self.outputs).to_numpy())

    def answer_columns(self, file: AnswerTable) -> Sequence[str]:
        return [key for name, key in file.scores.columns.items() if name in self.outputs]

    def rules(self, scored: Scored[ValueOutcomes]) -> Rules:
        own, units = super().rules(scored), {"action_units": ", ".join(map(str, self.units or ()))}
        return Rules({**own.choices, **units}, units)

    def breakdown(self, scored: Scored[ValueOutcomes]) -> dict[str, Any]:
        """Pooled over the folds."""

        def figures(index: int) -> dict[str, float | None]:
            own = [ValueOutcomes(s.gold[:, [index]], s.predicted[:, [index]]) for s in scored.seeds]
            means = {m.key: float(np.mean([*map(m.value, own)])) for m in scored.metrics}
            return {key: None if np.isnan(mean) else mean for key, mean in means.items()}

        per_unit = {name: figures(index) for index, name in enumerate(self.outputs)}
        return {**super().breakdown(scored), "per_unit": per_unit}

    def checks(self, scored: Scored[ValueOutcomes]) -> Iterator[Notice]:
        yield from super().checks(scored)
        spreads = zip(self.outputs, np.ptp(scored.seeds[0].gold, axis=0), strict=True)
        if still := [name for name, spread in spreads if not spread]:
            message = (
                f"The gold of {some(still, 10)} never changes. Such a unit's ICC is 0, or is left "
                "out of the mean if the answers never change either."
            )
            yield Notice("absent-classes", message)
        if lacking := [n for n in self.outputs if n not in scored.run.record.model.classes]:
            message = f"The model has no output for {some(lacking, 10)}, which counts as 0."
            yield Notice("model-lacks-class", message)


def _gold_columns(gold: GoldTable) -> dict[int, str]:
    """`gold_AU6` is the gold anywhere, and a bare `AU6` only in a manifest."""
    return columns.unit_columns(replace(gold, is_manifest=False)) or columns.unit_columns(gold)
