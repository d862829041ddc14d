"""A benchmark together with the user's data: its classes and folds."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import polars as pl

from affectbench.auditing.near_copies import with_copies_joined
from affectbench.benchmarks.base import ALL, OWN_OPTIONS, Arrangement, Benchmark, Counts
from affectbench.benchmarks.locating import DataPaths, read_dataset
from affectbench.benchmarks.validation import on_validation
from affectbench.core import registry
from affectbench.core.errors import (
    IdleOptionError,
    LeakError,
    ModelError,
    OptionError,
    require_choice,
    some,
)
from affectbench.core.folds import VALIDATION_SHARE, Fold
from affectbench.core.hashing import seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import AGGREGATIONS, VALIDATION, DataOptions
from affectbench.core.perturbing import Perturbation
from affectbench.core.records import Dataset, Record
from affectbench.datasets.gold import gold_frame
from affectbench.datasets.reader import ROOT_UNUSED
from affectbench.datasets.subjects import join_metadata, names_people, refuse_alike, with_subjects
from affectbench.datasets.subset_lists import with_subsets
from affectbench.kinds.base import AnswerKind, Gold, Kinds
from affectbench.kinds.catalog import kinds_of
from affectbench.metrics.catalog import find_metric, scale_of
from affectbench.store.record import ProtocolRecord
from affectbench.tables.table import NO_COLUMN


@dataclass(frozen=True)
class Task:
    """`declared` is the protocol with what the gold settled, such as its classes.

    `lacks_subjects` says that we parted training from scored samples without knowing the people.
    """

    benchmark: Benchmark
    datasets: Sequence[Dataset]
    declared: ProtocolRecord
    folds: Sequence[Fold]
    split: str
    train_splits: tuple[str, ...]
    test_splits: tuple[str, ...]
    options: DataOptions
    notices: tuple[Notice, ...]
    limit: int | None = None
    lacks_subjects: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        return self.declared.classes

    @property
    def samples(self) -> int:
        """The size of the whole test set, also after `limited`."""
        return self.declared.samples

    @property
    def kinds(self) -> Kinds:
        return kinds_of(self.declared)

    @property
    def outputs(self) -> tuple[str, ...]:
        """What a model that writes no text gives a number for."""
        return tuple(name for kind in self.kinds for name in kind.outputs)

    @property
    def test(self) -> list[Record]:
        return [record for fold in self.folds for record in fold.test]

    @property
    def packaging(self) -> str:
        return ", ".join(dataset.packaging for dataset in self.datasets)

    def require_subjects(self) -> None:
        """For whatever trains on these folds."""
        if self.lacks_subjects:
            first = self.datasets[0].records[0]
            raise LeakError(
                f"{self.datasets[0].location} names no people, so our split could put one person "
                "on both sides, and the score would be far too high. Add a 'subject' column, or "
                f"give --subjects REGEX, whose first group is the person in a path such as "
                f"'{first.path or first.id}'. If no person appears twice, say --subjects none."
            )

    def limited(self, limit: int | None) -> "Task":
        """A seeded sample of the test set. A smaller limit picks a subset of a larger one."""
        if limit is not None and limit < 1:
            raise OptionError("--limit must be 1 or more.")
        if limit is None or limit >= len(self.test):
            return self
        chosen = set(seeded_order((record.id for record in self.test), 0, "limit")[:limit])
        folds = [replace(f, test=[r for r in f.test if r.id in chosen]) for f in self.folds]
        return replace(self, folds=[fold for fold in folds if fold.test], limit=limit)

    @cached_property
    def perturbation(self) -> Perturbation | None:
        return self.options.perturbation

    def read_with(self, options: DataOptions) -> "Task":
        """For options that differ in their perturbation alone."""
        declared = replace(self.declared, perturbation=str(options.perturbation or "") or None)
        own = replace(self.options, perturb=options.perturb)
        return replace(self, options=own, declared=declared)

    def protocol(self) -> ProtocolRecord:
        return replace(
            self.declared, split=self.split, test_splits=self.test_splits, limit=self.limit
        )


def protocol_of(
    benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str, samples: int
) -> ProtocolRecord:
    """The protocol as each answer kind settles it on all the gold."""
    require_choice(f"The headline of {benchmark.id}", benchmark.headline, benchmark.metrics)
    require_choice(f"The aggregation of {benchmark.id}", benchmark.aggregation, AGGREGATIONS)
    kinds: list[AnswerKind[Any]] = []
    found = Gold(
        gold, location, options, benchmark.id, benchmark.headline, benchmark.own_data, kinds
    )
    for kind in benchmark.answer_kinds:
        registry.load("kinds", kind.name)  # A stored run finds it by that name.
        kinds += filter(None, [kind.settle(found)])
    return ProtocolRecord(
        benchmark=benchmark.full_name,
        split=benchmark.split,
        samples=samples,
        metrics=benchmark.metrics,
        headline=benchmark.headline,
        aggregation=benchmark.aggregation,
        published=benchmark.published,
        test_splits=benchmark.test_splits,
        parser=benchmark.parser,
        domains=benchmark.domains,
        subjects_overlap=benchmark.subjects_overlap,
        pairs_with=benchmark.pairs_with,
        same_as=benchmark.same_as,
        also_answered_only=benchmark.also_answered_only,
        kinds=json.loads(json.dumps({kind.name: asdict(kind) for kind in kinds})),
        on=options.scored_split,
        perturbation=str(options.perturbation or "") or None,
        scales={key: scale_of(find_metric(key)) for key in benchmark.metrics},
    )


def load_task(
    benchmark: Benchmark,
    data: DataPaths,
    options: DataOptions,
    *,
    trains: bool,
    read: Callable[[str, DataPaths, DataOptions], Dataset] = read_dataset,
    validation_share: float = VALIDATION_SHARE,
) -> Task:
    """`validation_share` is what `--on validation` scores where there is no such split."""
    trains = trains or options.on == VALIDATION
    if benchmark.parts:
        raise OptionError(
            f"{benchmark.id} is a mean over benchmarks. Name one: {', '.join(benchmark.parts)}."
        )
    if not benchmark.own_data and (options.scheme or options.split_seed):
        raise OptionError(
            f"{benchmark.id} has a fixed split. To split the data anew, use a custom/ benchmark."
        )
    for name in OWN_OPTIONS:
        if getattr(options, name) and name not in benchmark.own_options:
            raise IdleOptionError(
                f"{benchmark.id} has no use for --{name.replace('_', '-')}. Drop it."
            )
    needed = [name for name in benchmark.datasets if trains or name not in benchmark.training_only]
    datasets = [read(name, data, options) for name in needed]
    datasets = [dataset.with_training() if trains else dataset for dataset in datasets]
    unused = [n for dataset in datasets for n in dataset.notices if n.code == ROOT_UNUSED]
    if len(unused) == len(datasets):
        raise OptionError(f"{unused[0].message} Drop it.")
    datasets[0], notices, lacks_subjects = _with_groups(benchmark, datasets[0], options, trains)
    datasets = [benchmark.prepared(dataset, options) for dataset in datasets]
    notices += [notice for dataset in datasets for notice in dataset.notices]
    arrangement = benchmark.arrange(datasets, options, trains)
    if not isinstance(arrangement, Arrangement):
        raise ModelError(f"The `arrange` of {benchmark.id} must return Arrangement(folds).")
    whole = arrangement = replace(
        arrangement,
        split=arrangement.split or benchmark.split,
        train_splits=arrangement.train_splits or benchmark.train_splits,
        test_splits=arrangement.test_splits or benchmark.test_splits,
    )
    if options.on == VALIDATION:
        arrangement = on_validation(whole, datasets, validation_share, options.split_seed)
    folds = whole.folds
    # Every record of a cross-validation is in some fold's test set, or in the first fold.
    tested = [record for fold in folds for record in fold.test]
    used = list({id(r): r for r in (*folds[0].train, *folds[0].validation, *tested)}.values())
    ids = pl.Series([record.id for record in used], dtype=pl.String)
    gold = gold_frame([record.target for record in used]).with_columns(id=ids)
    size = max(arrangement.whole, sum(len(fold.test) for fold in arrangement.folds))
    declared = protocol_of(benchmark, gold, options, datasets[0].location, size)
    parts = ("test", "train", "validation") if trains else ("test",)
    counts = benchmark.counts if arrangement.counts is None else arrangement.counts
    for part in parts:
        labels = [record.target.label or "" for fold in folds for record in getattr(fold, part)]
        if part in counts and labels:
            notices += count_notices(part, Counter(labels), counts[part])
    scored, found = with_subsets([r for fold in arrangement.folds for r in fold.test], options)
    marked = iter(scored)
    return Task(
        benchmark=benchmark,
        datasets=datasets,
        declared=replace(declared, domains=arrangement.domains or benchmark.domains),
        folds=[replace(f, test=[*islice(marked, len(f.test))]) for f in arrangement.folds],
        split=str(arrangement.split),
        train_splits=arrangement.train_splits,
        test_splits=arrangement.test_splits,
        options=options,
        notices=(*notices, *found, *arrangement.notices),
        lacks_subjects=lacks_subjects,
    )


def _with_groups(
    benchmark: Benchmark, dataset: Dataset, options: DataOptions, trains: bool
) -> tuple[Dataset, list[Notice], bool]:
    """With all that a split of ours must keep together, and whether that leaves people unknown."""
    records, notices = join_metadata(dataset.records, options)
    given = {record.split or record.fold for record in records} - {None}
    if options.subjects and not benchmark.own_data and (given or names_people(records)):
        raise IdleOptionError(f"{benchmark.id} has no use for --subjects with this data. Drop it.")
    records = with_subjects(records, options)
    if not benchmark.own_data:
        return replace(dataset, records=records), notices, False
    people = names_people(records) or options.columns.get("group", NO_COLUMN) != NO_COLUMN
    refuse_alike("group", (record.group for record in records if people), dataset.location)
    refuse_alike("fold", (record.fold for record in records), dataset.location)
    ours = options.scheme not in ("given", "all") if options.scheme else trains and not given
    ours |= options.on == VALIDATION and "validation" not in given
    if ours := ours and not benchmark.domains:
        records, found = with_copies_joined(records, people=people)
        notices += found
    return replace(dataset, records=records), notices, ours and not (people or options.subjects)


def count_notices(part: str, found: Counts, official: Counts) -> list[Notice]:
    if ALL in official:
        found = {ALL: sum(found.values())}
    differences = [
        f"{name} {found.get(name, 0):,} instead of {count:,}"
        for name, count in official.items()
        if found.get(name, 0) != count
    ]
    if not differences:
        return []
    message = (
        f"The {part} split has {sum(found.values()):,} samples and the official one "
        f"{sum(official.values()):,}{'' if ALL in official else f': {some(differences, 8)}'}."
    )
    return [Notice("count-differs", message)]
