"""An answer kind: what a benchmark asks of a model, such as a class or two continuous values.

Shared code loops over a benchmark's kinds. docs/guides/plug-ins.md shows how to add one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl

from affectbench.core.errors import ModelError
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, ScoringOptions
from affectbench.core.records import Record, Target
from affectbench.kinds.columns import AnswerTable, Family, Question, number_question
from affectbench.metrics.base import Floats, KindOutcomes, Metric
from affectbench.metrics.intervals import Design, Subset, estimate, jackknife
from affectbench.parsers import Parser
from affectbench.store.record import ModelRecord
from affectbench.store.run_folder import StoredRun
from affectbench.tables.table import Table

Roles = Mapping[str, Sequence[str]]
Decided = TypeVar("Decided", bound=KindOutcomes)
_ANSWERS = "pred_{}", "predicted_{}", "{}_pred", "{}_predicted", "y_pred_{}", "{}", "prediction_{}"


@dataclass(frozen=True)
class GoldTable:
    """A manifest, or a predictions file with gold. `columns` maps its roles to its columns.

    `classes` are the benchmark's, or None where the gold names them. A kind adds to `notices`,
    and to `also_read` any columns that it read without a role.
    """

    table: Table
    columns: dict[str, str]
    kinds: "Kinds"
    options: DataOptions
    classes: Collection[str] | None = None
    is_manifest: bool = False
    notices: list[Notice] = field(default_factory=list)
    also_read: dict[str, list[str]] = field(default_factory=dict)

    @property
    def required(self) -> "Kinds":
        """The kinds whose gold every row must have."""
        return [kind for kind in self.kinds if kind.gold_suffices] or self.kinds

    def is_optional(self, kind: "AnswerKind[Any]") -> bool:
        return kind not in self.required

    def has_gold(self) -> bool:
        return any(kind.has_gold(self) for kind in self.required)

    def read(self) -> pl.DataFrame:
        found = {"gold": pl.repeat(None, len(self.table), dtype=pl.String, eager=True)}
        # Later kinds first, as they may claim a column that an earlier one would take too.
        for kind in (*self.required, *filter(self.is_optional, reversed(self.kinds))):
            found |= kind.read_gold(self)
        return pl.DataFrame(found)


@dataclass(frozen=True)
class Gold:
    """All of a benchmark's gold, read at `location`. `earlier` are the kinds settled so far."""

    rows: pl.DataFrame
    location: str
    options: DataOptions
    benchmark: str
    headline: str
    own_data: bool
    earlier: "Kinds"


@dataclass(frozen=True)
class Answers:
    """One seed's stored answers of one kind.

    `rows` has each sample's gold, its stated `value`, its `scores` for `names`, and any raw text
    as `answer`. `parser` is set if there is such text. `earlier` holds the other kinds' outcomes.
    """

    rows: pl.DataFrame
    names: tuple[str, ...]
    model: ModelRecord
    options: ScoringOptions
    checked: bool = True
    parser: Parser | None = None
    earlier: Sequence[KindOutcomes] = ()

    def numbers(self, names: Sequence[str]) -> Floats:
        """Samples × names, with NaN where the model gave no number."""
        found = in_order(score_matrix(self.rows["scores"], len(self.names)), self.names, names)
        return np.where(np.isfinite(found), found, np.nan)


@dataclass(frozen=True)
class Scored(Generic[Decided]):
    """A run as one kind sees it: its outcomes per seed, and the metrics that take them.

    `seeds_under` gives the outcomes under other options.
    """

    run: StoredRun
    samples: pl.DataFrame
    design: Design
    metrics: Sequence[Metric]
    seeds: Sequence[Decided]
    seeds_under: Callable[[ScoringOptions], Sequence[Decided]]

    def value(self, metric: Metric, seeds: Sequence[Decided] = ()) -> float:
        return jackknife(metric, seeds or self.seeds, self.design).value

    def floor(self, name: str, constant: Decided) -> Subset:
        """The score of one answer for all samples, which a breakdown gives as its `floor`."""
        found = {metric.key: estimate(metric, [constant], self.design) for metric in self.metrics}
        return Subset(name, len(constant), None, False, {key: e for key, e in found.items() if e})


@dataclass(frozen=True)
class Rules:
    """How a kind scored a run. `choices` are those that move the score.

    Two runs compare only if they agree in `must_match`, by default the choices, where both have
    it. `departures` say why published figures are not comparable, and a comparison adds `remarks`.
    """

    choices: Mapping[str, str] = field(default_factory=dict)
    must_match: Mapping[str, str] | None = None
    departures: Sequence[str] = ()
    remarks: Sequence[Notice] = ()
    by_metric: Mapping[str, str] = field(default_factory=dict)  # Departures for one metric alone.


@dataclass(frozen=True)
class AnswerKind(ABC, Generic[Decided]):
    """One kind of answer. Its fields are its settings, which a run stores as JSON.

    A new kind sets `name`, `names` and `gold_roles`, and defines `read_gold` and `decide`.
    """

    # Its entry point in `affectbench.kinds`, and its heading in `list`.
    name: ClassVar[str]
    task: ClassVar[str] = ""
    # What a model lists in its `classes` for the numbers that it gives.
    names: ClassVar[tuple[str, ...]] = ()
    # Each role's usual headers, for the gold in a manifest.
    gold_roles: ClassVar[Roles] = {}
    # Whether its numbers can be probabilities.
    gives_probabilities: ClassVar[bool] = False
    # Whether its gold is enough for a sample, so that the other kinds' gold may be absent.
    gold_suffices: ClassVar[bool] = False
    # Whether a model may have none of its outputs, which leaves it unscored.
    optional: ClassVar[bool] = False
    # Whether a predictions file has any number of rows for a sample. See `gather`.
    several_rows: ClassVar[bool] = False
    # The options that mean something only to it, and to other kinds that list them.
    options: ClassVar[tuple[str, ...]] = ()
    # How a failed sample counts. It continues "3 samples counted".
    failure_counts: ClassVar[str] = "as wrong"

    @property
    def file_gold_roles(self) -> Roles:
        """The same for the gold in a predictions file, where an answer's header is no gold's."""
        taken = {header for headers in self.answer_roles.values() for header in headers}
        return {
            role: [header for header in headers if header not in taken]
            for role, headers in self.gold_roles.items()
            if role not in self.answer_roles
        }

    @property
    def answer_roles(self) -> Roles:
        """The same for a model's answer. A role that is one of `names` holds that number."""
        return {name: [pattern.format(name) for pattern in _ANSWERS] for name in self.names}

    @property
    def outputs(self) -> tuple[str, ...]:
        """The numbers that a network has to give. A stated answer goes by the kind's name."""
        return (self.name,) if self.is_stated else self.names

    @property
    def is_stated(self) -> bool:
        """Whether a model's answer is only ever what `from_model` makes of it, and no numbers."""
        own = type(self)
        has_numbers = self.names or own.outputs is not AnswerKind.outputs
        return not has_numbers and own.from_model is not AnswerKind.from_model

    def has_gold(self, gold: GoldTable) -> bool:
        return not gold.columns.keys().isdisjoint(self.gold_roles)

    @abstractmethod
    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        """The gold of each row, by the name of its column in a run folder."""

    def settle(self, gold: Gold) -> Self | None:
        """With the settings that the gold decides. None leaves the kind unscored."""
        return self

    def item_gold(self, target: Target) -> dict[str, Any]:
        """A sample's gold as a training loop of the user's gets it, ready to be collated."""
        return {name: (target.values or {})[name] for name in self.outputs}

    def baseline(self, targets: Sequence[Target]) -> Any:
        """The constant answer that `majority` gives after seeing these targets."""
        if self.is_stated:
            raise ModelError(f"The kind {self.name} has no `baseline`. Choose another model.")
        return [float(np.mean([(t.values or {})[name] for t in targets])) for name in self.outputs]

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        """Those of a model's outputs that are of this kind."""
        own = self.outputs if self.is_stated else self.names
        return own if set(own) <= set(names) else ()

    def from_model(self, answer: Any, own: Sequence[str], stored: Sequence[str]) -> Any:
        """An answer that is no row of numbers as JSON, else None. ValueError names a bad one."""
        return None

    def read_predictions(self, file: AnswerTable) -> pl.Series | None:
        """The same for each row of a predictions file."""
        return None

    def gather(self, file: AnswerTable, records: Sequence[Record]) -> tuple[pl.Series, list[Any]]:
        """With `several_rows`: the id of each row's record, and the row's part of the answer."""
        raise NotImplementedError

    def joined(self, parts: Sequence[Any]) -> str:
        """A sample's parts, or none, as the JSON that `read_predictions` finds under `value`."""
        raise NotImplementedError

    def families(self, file: AnswerTable) -> list[Family]:
        """The sets of columns that could hold its scores, where no role names them."""
        return []

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterable[Question]:
        """How to tell by their content which of a file's columns could be the prediction."""
        return [number_question(truth[name]) for name in self.names if name in truth]

    @abstractmethod
    def decide(self, answers: Answers) -> Decided:
        """The outcomes that its metrics take."""

    def rules(self, scored: Scored[Decided]) -> Rules:
        return Rules()

    def breakdown(self, scored: Scored[Decided]) -> dict[str, Any]:
        """Further figures for the result."""
        return {}

    def checks(self, scored: Scored[Decided]) -> Iterable[Notice]:
        return ()

    def sample_columns(self, outcomes: Decided) -> dict[str, pl.Series]:
        """What was decided for each sample, as columns of the table of samples."""
        given = np.asarray(getattr(outcomes, "predicted", ()))
        if self.is_stated or given.size != len(outcomes) * len(self.outputs):
            return {}
        rows = np.where(outcomes.failed, np.nan, given.reshape(len(outcomes), -1).T)
        return {
            f"predicted_{name}": pl.Series(row).fill_nan(None)
            for name, row in zip(self.outputs, rows, strict=True)
        }


Kinds = Sequence[AnswerKind[Any]]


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
