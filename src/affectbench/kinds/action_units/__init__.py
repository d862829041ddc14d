"""Any number of facial action units per sample."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.action_units import (
    Units,
    commonest_units,
    format_units,
    parse_units,
    unit_name,
    unit_number,
)
from affectbench.core.errors import TableError, some
from affectbench.core.notices import Notice
from affectbench.core.records import Target
from affectbench.kinds.action_units import columns, decisions
from affectbench.kinds.action_units.metrics import AU_F1, PRESENT, UNKNOWN, UnitOutcomes, au_counts
from affectbench.kinds.base import AnswerKind, Answers, Gold, GoldTable, Roles, Rules, Scored
from affectbench.kinds.columns import AnswerTable, Family, Question
from affectbench.kinds.labels import Labels, class_rules
from affectbench.kinds.labels.breakdowns import class_figures
from affectbench.kinds.labels.checks import ABSENT_RULES
from affectbench.metrics.base import thirds
from affectbench.metrics.intervals import Subset

_LISTS = {"aus": ("aus", "action_units", "gold_aus"), "unknown_aus": ("unknown_aus",)}


@dataclass(frozen=True)
class ActionUnits(AnswerKind[UnitOutcomes]):
    """`action_units` are those that are scored, or None where the gold names them.

    Beside classes, they are read `from_text` alone. `other_units_absent` holds for gold in lists.
    """

    action_units: tuple[int, ...] | None = None
    from_text: bool = False
    other_units_absent: bool = False

    name = "action-units"
    task = "Action units"
    gold_roles: ClassVar[Roles] = {**Labels.gold_roles, **_LISTS}
    file_gold_roles: ClassVar[Roles] = {**Labels.file_gold_roles, **_LISTS}
    answer_roles: ClassVar[Roles] = Labels.answer_roles
    gives_probabilities = True
    options = ("threshold", "absent_classes")

    @property
    def _units(self) -> tuple[int, ...]:
        return self.action_units or ()

    @property
    def outputs(self) -> tuple[str, ...]:
        return () if self.from_text else tuple(map(unit_name, self._units))

    def has_gold(self, gold: GoldTable) -> bool:
        return bool(gold.columns.keys() & {"gold", "aus"} or columns.unit_columns(gold))

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        return columns.read_gold(gold, optional=gold.is_optional(self))

    def settle(self, gold: Gold) -> Self | None:
        cells = gold.rows["aus"].drop_nulls().unique() if "aus" in gold.rows else ()
        units = self.action_units or tuple(sorted({n for cell in cells for n in parse_units(cell)}))
        if gold.headline == AU_F1.key and not units:
            raise TableError(
                f"{gold.location}: no gold face has any action unit. Check the gold column."
            )
        if not units or ("aus" not in gold.rows and "reference" in gold.rows):
            return None
        are_lists = not self.action_units and columns.CODED not in gold.rows
        return type(self)(units, any(kind.outputs for kind in gold.earlier), are_lists)

    def item_gold(self, target: Target) -> dict[str, Any]:
        """1 for present, 0 for absent, and NaN where the coders left it open."""
        units = target.action_units or Units(frozenset(), frozenset(self._units))
        row = [np.nan if unit in units.unknown else unit in units.present for unit in self._units]
        return {"action_units": np.array(row, np.float32)}

    def baseline(self, targets: Sequence[Target]) -> Any:
        coded = filter(None, (target.action_units for target in targets))
        return format_units(commonest_units([units.present & {*self._units} for units in coded]))

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        return [name for name in names if unit_number(name)]

    def from_model(self, answer: Any, own: Sequence[str], stored: Sequence[str]) -> str | None:
        """A set or a list of names is the units themselves; numbers in a row are their scores."""
        if isinstance(answer, Integral):
            raise ValueError("a single number")
        names = isinstance(answer, list | tuple) and all(isinstance(name, str) for name in answer)
        if not (names or isinstance(answer, str | Set)):
            return None
        try:
            listed = answer if isinstance(answer, str) else " ".join(map(str, answer))
            return format_units(parse_units(listed))
        except ValueError:
            raise ValueError(f"{answer!r:.60}") from None

    def read_predictions(self, file: AnswerTable) -> pl.Series | None:
        return columns.units(file) if "prediction" in file.columns and self.outputs else None

    def families(self, file: AnswerTable) -> list[Family]:
        return columns.families(file) if self.outputs else []

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterable[Question]:
        return (
            [columns.question(file, truth, self._units)] if "aus" in truth and self.outputs else ()
        )

    def decide(self, answers: Answers) -> UnitOutcomes:
        return decisions.decide(
            answers, self._units, from_text=self.from_text, others_absent=self.other_units_absent
        )

    def rules(self, scored: Scored[UnitOutcomes]) -> Rules:
        options, units = scored.run.record.scoring, ", ".join(map(str, self._units))
        moved = options.threshold is not None
        return Rules(
            class_rules(options.absent_classes) | {"action_units": units},
            {"action units": units},
            ["the threshold for action units is not the benchmark's"] * moved,
        )

    def breakdown(self, scored: Scored[UnitOutcomes]) -> dict[str, Any]:
        """The counts are pooled over the folds. `unknown_aus` are left out of them."""
        one_unit = np.zeros(len(scored.samples), np.int64)
        counts = np.sum([au_counts(outcomes, one_unit, 1)[0] for outcomes in scored.seeds], axis=0)
        figures = map(class_figures, *thirds(counts))
        return {
            "per_au": dict(zip(map(unit_name, self._units), figures, strict=True)),
            "unknown_aus": self._counted(scored, UNKNOWN),
            "floor": self._floor(scored),
        }

    def _counted(self, scored: Scored[UnitOutcomes], code: int) -> dict[str, int]:
        counts = zip(self._units, (scored.seeds[0].gold == code).sum(axis=0).tolist(), strict=True)
        return {unit_name(unit): count for unit, count in counts if count}

    def _floor(self, scored: Scored[UnitOutcomes]) -> Subset:
        """Always naming the test set's commonest units, as many as a face has on average."""
        outcomes, units = scored.seeds[0], self._units
        coded = outcomes.gold[scored.samples["aus"].is_not_null().to_numpy()] == PRESENT
        commonest = commonest_units([frozenset(compress(units, face)) for face in coded.tolist()])
        always = np.broadcast_to([unit in commonest for unit in units], outcomes.gold.shape)
        constant = replace(outcomes, predicted=always, cited=always, invented=None)
        return scored.floor("always AU" + "+".join(map(str, sorted(commonest))), constant)

    def checks(self, scored: Scored[UnitOutcomes]) -> Iterator[Notice]:
        record, present = scored.run.record, self._counted(scored, PRESENT)
        if unknown := self._counted(scored, UNKNOWN):
            listed = some(f"{name} {count:,}" for name, count in unknown.items())
            message = f"Samples whose gold is unknown are left out of that unit's counts: {listed}."
            yield Notice("unknown-aus", message, "note")
        if absent := [name for name in map(unit_name, self._units) if name not in present]:
            message = (
                f"No test sample has {some(absent, 10)}. In AU F1 such a unit is "
                f"{ABSENT_RULES[scored.seeds[0].absent_classes]}, or is 0 if the model names it."
            )
            yield Notice("absent-classes", message)
        lacking = [name for name in self.outputs if name not in record.model.classes]
        if lacking and record.model.classes:
            yield Notice("model-lacks-class", f"The model can never answer {some(lacking, 10)}.")
        if record.scoring.threshold is not None:
            message = (
                f"Units count as present from {record.scoring.threshold:g}. The score holds only "
                "if that threshold was chosen without the test set."
            )
            yield Notice("own-threshold", message, "note")
        floor = self._floor(scored)
        if (least := floor.metrics.get(AU_F1.key)) and scored.value(AU_F1) <= least.value:
            message = (
                f"The model's AU F1 is no better than naming {floor.name}, which gives "
                f"{least.value:.1%}."
            )
            yield Notice("no-better-than-majority", message)

    def sample_columns(self, outcomes: UnitOutcomes) -> dict[str, pl.Series]:
        distinct, which = np.unique(outcomes.predicted, axis=0, return_inverse=True)
        lists = pl.Series([format_units(compress(self._units, row)) for row in distinct])
        return {"predicted_aus" if self.from_text else "prediction": lists.gather(which.ravel())}
