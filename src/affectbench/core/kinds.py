"""Answer kinds: what a benchmark asks of a model, such as a class or two continuous values.

Shared code loops over a benchmark's kinds and names none. Built-in kinds are found through entry
points, as a plug-in's are. docs/guides/plug-ins.md shows how to add one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from affectbench.core import registry

if TYPE_CHECKING:
    import polars as pl

    from affectbench.benchmarks.base import Benchmark
    from affectbench.core.notices import Notice
    from affectbench.core.options import DataOptions
    from affectbench.core.records import Target
    from affectbench.datasets.gold import GoldTable
    from affectbench.predictions.columns import Question
    from affectbench.predictions.file import PredictionsFile
    from affectbench.predictions.score_columns import Family
    from affectbench.scoring.answers import Answers, Decisions
    from affectbench.scoring.joined import JoinedRun
    from affectbench.scoring.result import Result
    from affectbench.store.journal import Prediction
    from affectbench.store.record import ProtocolRecord

Roles = Mapping[str, Sequence[str]]
# A kind's `settle` stores this with a run. Runs without it keep the figures of the first release,
# which took all numbers at face value.
CHECKED = {"checked_numbers": True}


def is_checked(protocol: ProtocolRecord) -> bool:
    return CHECKED.items() <= protocol.settings.items()


class AnswerKind:
    """One kind of answer, from its gold to its part of a report.

    A new kind sets its roles and `names`, and defines `read_gold` and `decide`. The rest is
    optional.
    """

    # Each role's usual headers: for the gold in a manifest, and for the gold and the model's
    # answer in a predictions file. A role that is one of `names` holds that output's number.
    gold_roles: ClassVar[Roles] = {}
    file_gold_roles: ClassVar[Roles] = {}
    answer_roles: ClassVar[Roles] = {}
    # What a model lists in its `classes` for the numbers that it gives.
    names: ClassVar[tuple[str, ...]] = ()
    # Whether it has every output that no other kind knows by name, as classes do.
    takes_rest: ClassVar[bool] = False
    # Whether those numbers can be probabilities.
    gives_probabilities: ClassVar[bool] = False
    # Whether its gold is enough for a sample, so that the other kinds' gold may be absent.
    gold_suffices: ClassVar[bool] = False
    # The options that mean something only to it, and to other kinds that list them.
    options: ClassVar[tuple[str, ...]] = ()
    # What `list` calls the task of a benchmark whose last kind it is.
    task: ClassVar[str] = ""
    # How a failed sample counts. It continues "3 samples counted".
    failure_counts: ClassVar[str] = "as wrong"
    # The `module:Class` of the Objective with which a network learns it.
    objective: ClassVar[str | None] = None

    def has_gold(self, gold: GoldTable) -> bool:
        """Whether a table has the columns that `read_gold` needs."""
        return not gold.columns.keys().isdisjoint(self.gold_roles)

    def claim_columns(self, gold: GoldTable) -> None:
        """Change `gold.columns` before any kind reads, where a header can mean two kinds."""

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        """The gold of each row, by the name of its column in a run folder."""
        return {}

    def settle(
        self, benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str
    ) -> dict[str, Any] | None:
        """What the protocol records of this kind, given all gold. None leaves the kind unscored."""
        return {}

    def check_gold(self, benchmark: Benchmark, gold: pl.DataFrame) -> Iterable[Notice]:
        return ()

    def outputs(self, protocol: ProtocolRecord) -> tuple[str, ...]:
        """The numbers that a network has to give under this protocol."""
        return self.names

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        """Those of a model's outputs that are of this kind, on any benchmark."""
        return self.names if set(self.names) <= set(names) else ()

    def read_answer(
        self, answer: Any, own: Sequence[str], stored: Sequence[str]
    ) -> Prediction | None:
        """A model's answer that is no row of numbers, else None. ValueError describes a bad one."""
        return None

    def baseline(self, targets: Sequence[Target], names: Sequence[str]) -> Any:
        """The constant answer that `majority` gives after seeing these targets."""
        return None

    def item_gold(self, target: Target, protocol: ProtocolRecord) -> dict[str, Any]:
        """A sample's gold as a training loop of the user's gets it, ready to be collated."""
        return {name: (target.values or {})[name] for name in self.names}

    def families(self, file: PredictionsFile, protocol: ProtocolRecord) -> list[Family]:
        """The sets of columns that could hold its scores, where no role names them."""
        return []

    def read_file(self, file: PredictionsFile, protocol: ProtocolRecord) -> dict[str, pl.Series]:
        """A file's answers that are neither numbers nor raw text, as columns of a journal."""
        return {}

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterable[Question]:
        """How to tell by their content which of a file's columns could be the prediction."""
        return ()

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        """`so_far` with this kind's outcomes and failures added."""
        return so_far

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        """Its choices that move the score, for the result."""
        return {}

    def must_match(self, joined: JoinedRun) -> dict[str, str]:
        """What two runs must share to be compared, where both have it."""
        return self.choices(joined)

    def remarks(self, joined: JoinedRun, model: str) -> Iterable[Notice]:
        """What a comparison says about this run."""
        return ()

    def departures(self, joined: JoinedRun) -> Iterable[str]:
        """Why this run can't stand beside the published figures."""
        return ()

    def breakdowns(self, joined: JoinedRun) -> dict[str, Any]:
        """Fields of the Result. Any other key goes into its `details`."""
        return {}

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return ()

    def sample_columns(
        self, decisions: Decisions, protocol: ProtocolRecord
    ) -> dict[str, pl.Series]:
        """What was decided for each sample, as columns of the table of samples."""
        return {}


Kinds = Sequence[AnswerKind]


@cache
def find_kinds(names: tuple[str, ...]) -> tuple[AnswerKind, ...]:
    return tuple(registry.load("kinds", name) for name in names)


def all_kinds() -> tuple[AnswerKind, ...]:
    return find_kinds(tuple(registry.names("kinds")))


def outputs_by_kind(names: Sequence[str]) -> dict[AnswerKind, list[int]]:
    """The positions of each kind's outputs among a model's."""
    [rest] = (kind for kind in all_kinds() if kind.takes_rest)
    owners = {name: kind for kind in all_kinds() for name in kind.own_outputs(names)}
    found: dict[AnswerKind, list[int]] = {}
    for position, name in enumerate(names):
        found.setdefault(owners.get(name, rest), []).append(position)
    return found


def kinds_of_outputs(names: Sequence[str]) -> tuple[str, ...]:
    """The kinds that a model's outputs are of, by their entry points."""
    found = outputs_by_kind(names)
    return tuple(name for name in registry.names("kinds") if registry.load("kinds", name) in found)
