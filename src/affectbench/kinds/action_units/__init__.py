"""Any number of facial action units per sample."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import compress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.action_units import (
    Units,
    commonest_units,
    format_units,
    parse_units,
    unit_name,
    unit_number,
)
from affectbench.core.errors import InputError, some
from affectbench.core.kinds import CHECKED, AnswerKind, Roles
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.kinds.action_units import breakdowns, decisions, files
from affectbench.kinds.action_units import gold as unit_gold
from affectbench.kinds.labels import Labels, class_rules
from affectbench.predictions.columns import Question
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.score_columns import Family
from affectbench.scoring.answers import Answers, Decisions
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.journal import Prediction
from affectbench.store.record import ProtocolRecord

_LISTS = {"aus": ("aus", "action_units", "gold_aus"), "unknown_aus": ("unknown_aus",)}


class ActionUnits(AnswerKind):
    """Beside classes, the units are read out of the model's text alone."""

    task = "Action units"
    gold_roles: ClassVar[Roles] = {**Labels.gold_roles, **_LISTS}
    file_gold_roles: ClassVar[Roles] = {**Labels.file_gold_roles, **_LISTS}
    answer_roles: ClassVar[Roles] = Labels.answer_roles
    gives_probabilities = True
    objective = "affectbench.kinds.action_units.objective:UnitObjective"
    options = ("threshold", "absent_classes")

    def has_gold(self, gold: GoldTable) -> bool:
        return bool(gold.columns.keys() & {"gold", "aus"} or unit_gold.unit_columns(gold))

    def claim_columns(self, gold: GoldTable) -> None:
        unit_gold.claim_columns(gold, optional=gold.is_optional(self))

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        return unit_gold.read(gold, optional=gold.is_optional(self))

    def settle(
        self, benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str
    ) -> dict[str, Any] | None:
        cells = gold["aus"].drop_nulls().unique() if "aus" in gold.columns else ()
        found = tuple(sorted({number for cell in cells for number in parse_units(cell)}))
        units = found if benchmark.action_units is None else benchmark.action_units
        if benchmark.headline == "au_f1" and not units:
            raise InputError(
                f"{location}: no gold face has any action unit. Check the gold column."
            )
        texts_only = "aus" not in gold.columns and "reference" in gold.columns
        are_lists = benchmark.action_units is None and unit_gold.CODED not in gold.columns
        rules = {**CHECKED, "other_units_absent": are_lists}
        return {"action_units": units, **rules} if units and not texts_only else None

    def outputs(self, protocol: ProtocolRecord) -> tuple[str, ...]:
        return () if protocol.classes else tuple(map(unit_name, protocol.action_units))

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        return [name for name in names if unit_number(name)]

    def read_answer(
        self, answer: Any, own: Sequence[str], stored: Sequence[str]
    ) -> Prediction | None:
        """A set or a list of names is the units themselves; numbers in a row are their scores."""
        if isinstance(answer, Integral):
            raise ValueError("a single number")
        names = isinstance(answer, list | tuple) and all(isinstance(name, str) for name in answer)
        if not (names or isinstance(answer, str | Set)):
            return None
        try:
            listed = answer if isinstance(answer, str) else " ".join(map(str, answer))
            return Prediction(units=format_units(parse_units(listed)))
        except ValueError:
            raise ValueError(f"{answer!r:.60}") from None

    def baseline(self, targets: Sequence[Target], names: Sequence[str]) -> Any:
        scored = frozenset(filter(None, map(unit_number, names)))
        coded = filter(None, (target.action_units for target in targets))
        return format_units(commonest_units([units.present & scored for units in coded]))

    def item_gold(self, target: Target, protocol: ProtocolRecord) -> dict[str, Any]:
        """1 for present, 0 for absent, and NaN where the coders left it open."""
        scored = protocol.action_units
        units = target.action_units or Units(frozenset(), frozenset(scored))
        row = [np.nan if unit in units.unknown else unit in units.present for unit in scored]
        return {"action_units": np.array(row, np.float32)}

    def families(self, file: PredictionsFile, protocol: ProtocolRecord) -> list[Family]:
        return [] if protocol.classes else files.families(file)

    def read_file(self, file: PredictionsFile, protocol: ProtocolRecord) -> dict[str, pl.Series]:
        listed = "prediction" in file.columns and not protocol.classes
        return {"units": files.units(file)} if listed else {}

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterable[Question]:
        return (
            [files.question(file, truth, protocol)]
            if "aus" in truth and not protocol.classes
            else ()
        )

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        return decisions.decide(answers, *answers.scores(self), so_far)

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        units = joined.run.record.protocol.action_units
        return class_rules(joined) | {"action_units": ", ".join(map(str, units))}

    def must_match(self, joined: JoinedRun) -> dict[str, str]:
        return {"action units": some(joined.run.record.protocol.action_units, 40)}

    def departures(self, joined: JoinedRun) -> Iterator[str]:
        if joined.run.record.scoring.threshold is not None:
            yield "the threshold for action units is not the benchmark's"

    def breakdowns(self, joined: JoinedRun) -> dict[str, Any]:
        return breakdowns.by_unit(joined)

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return breakdowns.warnings(joined, result)

    def sample_columns(
        self, decisions: Decisions, protocol: ProtocolRecord
    ) -> dict[str, pl.Series]:
        distinct, which = np.unique(decisions.outcomes.au_predicted, axis=0, return_inverse=True)
        lists = pl.Series([format_units(compress(protocol.action_units, row)) for row in distinct])
        return {"predicted_aus" if protocol.classes else "prediction": lists.gather(which.ravel())}


ACTION_UNITS = ActionUnits()
