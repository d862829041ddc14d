"""The declaration of a benchmark."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affectbench.core import registry
from affectbench.core.clips import ClipFormat
from affectbench.core.folds import Fold
from affectbench.core.image_spec import GRAY_48, ImageSpec
from affectbench.core.names import BenchmarkName
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.published import Published, PublishedTable
from affectbench.core.records import Dataset
from affectbench.kinds.action_units import ActionUnits
from affectbench.kinds.base import AnswerKind, Kinds
from affectbench.kinds.catalog import as_kind
from affectbench.kinds.labels import Labels
from affectbench.kinds.text import Text
from affectbench.preprocess.clips import with_sampled_clips
from affectbench.preprocess.faces import with_faces
from affectbench.scoring.joined import JoinedRun
from affectbench.store.record import Domains

CLASS_METRICS = ("accuracy", "uf1", "uar", "mean_class_accuracy", "map", "ece")
UNIT_METRICS = ("au_f1", "grounding_precision", "grounding_recall")
TEXT_METRICS = ("rouge_l", "sege", "rege", "judge")
VALUE_METRICS = (
    "ccc",
    *(f"{k}_{name}" for k in ("ccc", "rmse", "pearson", "sagr") for name in ("valence", "arousal")),
)
Counts = Mapping[str, int]
ALL = "all"
OWN_DATA = "Your own data"
OWN_OPTIONS = ("sampling", "fold_file")


@dataclass(frozen=True)
class Arrangement:
    """The folds. A benchmark whose split depends on the data also describes it here.

    `counts` replaces the benchmark's official counts, for a packaging that has its own. `whole` is
    the size of the test set of which the folds hold only a part, so that the result is partial.
    """

    folds: Sequence[Fold]
    split: str | None = None
    notices: Sequence[Notice] = ()
    train_splits: tuple[str, ...] = ()
    test_splits: tuple[str, ...] = ()
    counts: Mapping[str, Counts] | None = None
    domains: Domains | None = None
    whole: int = 0


# From the data sets, the user's options and whether a model will train, to the folds.
Arrange = Callable[[Sequence[Dataset], DataOptions, bool], Arrangement]
# From a data set as it was read to one with the inputs that models get. It decodes nothing.
Prepare = Callable[[Dataset, DataOptions], Dataset]
# Writes one seed's answers to a file. It returns the ids that had no answer, and its warnings.
Submit = Callable[[JoinedRun, int, Path], tuple[list[str], list[Notice]]]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A frozen protocol. Any change that can move a score needs a new `version`.

    `classes` is None where the gold names them; their order breaks ties. `counts` holds the
    official samples of `train`, `validation` and `test`: per class, or under ALL. `train_splits`
    and `test_splits` are spelled as in a model's `trained_on`, with all their usual names. Of
    several variants of one id, the first is the default.

    `kinds` are what it asks of a model. `classes`, `action_units` and `rouge` are short for
    `Labels`, `ActionUnits` and `Text` with that setting, and otherwise show those of `kinds`.
    `parser` names the parser with which the paper's authors read a model's text.

    `own_options` names those of OWN_OPTIONS that it reads. `on_request` names inputs that are
    costly to make, and go only to a model that lists them in its `inputs`.

    Those of `datasets` that are in `training_only` are read only for a model that trains. A
    benchmark with `parts`, the ids of others, has no samples of its own: its score is the
    unweighted mean of their values of its `headline`. `part_titles` head their columns in a
    report, and `paper_table` gives the paper's own table for a backbone.

    With `own_data` the data is the user's, who may split it anew. `domains` makes a protocol
    cross-domain. `subjects_overlap` marks every score, and reports set it against the benchmark
    that it `pairs_with`, which keeps subjects apart. `clips` says how clips are prepared; a
    `prepare` given with it runs first. `submission` writes the file that a challenge takes.
    `citation` is the protocol's paper, given as a `Reader` gives its own.

    `same_as` holds the full names of benchmarks with this very protocol, whose runs compare with
    its own. With `also_answered_only`, the score without unanswered samples stands beside the
    real one. `task` heads it in `list`, and follows from the other fields if it is empty.
    """

    id: str
    version: int = 1
    variant: str | None = None
    title: str
    datasets: tuple[str, ...]
    training_only: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = ()
    action_units: tuple[int, ...] | None = ()
    rouge: str | None = None
    split: str
    arrange: Arrange
    prepare: Prepare = with_faces
    own_options: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ()
    counts: Mapping[str, Counts] = field(default_factory=dict)
    train_splits: tuple[str, ...] = ()
    test_splits: tuple[str, ...] = ()
    input: ImageSpec = GRAY_48
    visible_metadata: tuple[str, ...] = ()
    metrics: tuple[str, ...] = CLASS_METRICS
    headline: str = "accuracy"
    aggregation: str = "pooled"
    paper: str | None = None
    citation: str | None = None
    published: tuple[Published, ...] = ()
    departures: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    parser: str | None = None
    kinds: tuple[AnswerKind[Any] | str, ...] = ()
    own_data: bool = False
    domains: Domains | None = None
    subjects_overlap: bool = False
    pairs_with: str | None = None
    clips: ClipFormat | None = None
    submission: Submit | None = None
    part_titles: tuple[str, ...] = ()
    paper_table: Callable[[str], PublishedTable] | None = None
    same_as: tuple[str, ...] = ()
    also_answered_only: bool = False
    task: str = ""

    def __str__(self) -> str:
        return self.full_name

    def __post_init__(self) -> None:
        if self.kinds and not any(isinstance(kind, str) for kind in self.kinds):
            settings = {name: one for kind in self.kinds for name, one in vars(kind).items()}
            for name in ("classes", "action_units", "rouge"):
                object.__setattr__(self, name, settings.get(name, getattr(Benchmark, name)))

    @property
    def answer_kinds(self) -> Kinds:
        short: dict[object, AnswerKind[Any] | None] = {
            Labels.name: Labels(self.classes) if self.classes != () else None,
            ActionUnits.name: ActionUnits(self.action_units) if self.action_units != () else None,
            Text.name: Text(self.rouge) if self.rouge else None,
        }
        named = [
            (isinstance(kind, str) and short.get(kind)) or as_kind(kind) for kind in self.kinds
        ]
        return named or [*filter(None, short.values())]

    @property
    def has_plain_clips(self) -> bool:
        """Whether its samples are clips in which no frame matters more than another."""
        return bool(self.clips and not self.clips.apex)

    @property
    def task_name(self) -> str:
        if self.task or self.own_data:
            return self.task or OWN_DATA
        if self.domains:
            return "Emotion across domains"
        if self.clips:
            return "Micro-expressions" if self.clips.apex else "Emotion in video clips"
        return self.answer_kinds[-1].task or self.answer_kinds[-1].name

    @property
    def parts_share_data(self) -> bool:
        """Whether two parts of this mean are tested on one data set, and so are not independent."""
        entries = (registry.load("benchmarks", part) for part in self.parts)
        parts = (entry[0] if isinstance(entry, tuple) else entry for entry in entries)
        tested = [name for p in parts for name in p.datasets if name not in p.training_only]
        return len(set(tested)) < len(tested)

    @property
    def name(self) -> BenchmarkName:
        return BenchmarkName(self.id, self.variant or "", str(self.version))

    @property
    def full_name(self) -> str:
        return str(self.name)

    def prepared(self, dataset: Dataset, options: DataOptions) -> Dataset:
        """The data set with the lazy inputs that models get."""
        if not self.clips or self.prepare is not with_faces:
            dataset = self.prepare(dataset, options)
        return with_sampled_clips(dataset, options, self.clips) if self.clips else dataset


def add_counts(classes: Sequence[str], *parts: Counts) -> dict[str, int]:
    return {name: sum(part[name] for part in parts) for name in classes}
