"""A benchmark together with the user's data: its classes and folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.benchmarks.base import ALL, OWN_OPTIONS, Benchmark, Counts
from affectbench.benchmarks.locating import DataPaths, read_dataset
from affectbench.core.action_units import unit_name
from affectbench.core.errors import InputError, some
from affectbench.core.folds import Fold
from affectbench.core.hashing import seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record
from affectbench.datasets.labels import found_classes
from affectbench.datasets.metadata import join_metadata
from affectbench.datasets.spelling import alike_classes, alike_names
from affectbench.store.record import ProtocolRecord


@dataclass(frozen=True)
class Task:
    """`samples` counts the whole test set, also after `limited`."""

    benchmark: Benchmark
    datasets: Sequence[Dataset]
    classes: tuple[str, ...]
    folds: Sequence[Fold]
    split: str
    samples: int
    train_splits: tuple[str, ...]
    test_splits: tuple[str, ...]
    options: DataOptions
    notices: tuple[Notice, ...]
    limit: int | None = None
    action_units: tuple[int, ...] = ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """What a model that gives no text has a score for: the classes, else the action units."""
        return self.classes or tuple(map(unit_name, self.action_units))

    @property
    def test(self) -> list[Record]:
        return [record for fold in self.folds for record in fold.test]

    @property
    def packaging(self) -> str:
        return ", ".join(dataset.packaging for dataset in self.datasets)

    def limited(self, limit: int | None) -> "Task":
        """A seeded sample of the test set. A smaller limit picks a subset of a larger one."""
        if limit is not None and limit < 1:
            raise InputError("--limit must be 1 or more.")
        if limit is None or limit >= self.samples:
            return self
        chosen = set(seeded_order((record.id for record in self.test), 0, "limit")[:limit])
        folds = [replace(f, test=[r for r in f.test if r.id in chosen]) for f in self.folds]
        return replace(self, folds=[fold for fold in folds if fold.test], limit=limit)

    def protocol(self) -> ProtocolRecord:
        declared = protocol_of(self.benchmark, self.classes, self.action_units, self.samples)
        return replace(declared, split=self.split, test_splits=self.test_splits, limit=self.limit)


def protocol_of(
    benchmark: Benchmark, classes: tuple[str, ...], units: tuple[int, ...], samples: int
) -> ProtocolRecord:
    return ProtocolRecord(
        benchmark=benchmark.full_name,
        classes=classes,
        split=benchmark.split,
        samples=samples,
        metrics=benchmark.metrics,
        headline=benchmark.headline,
        aggregation=benchmark.aggregation,
        published=benchmark.published,
        test_splits=benchmark.test_splits,
        action_units=units,
        rouge=benchmark.rouge,
        parser=benchmark.parser,
    )


def load_task(benchmark: Benchmark, data: DataPaths, options: DataOptions, *, trains: bool) -> Task:
    if benchmark.parts:
        raise InputError(
            f"{benchmark.id} is a mean over benchmarks. Name one: {', '.join(benchmark.parts)}."
        )
    if not benchmark.takes_own_data and (options.scheme or options.split_seed):
        raise InputError(
            f"{benchmark.id} has a fixed split. To split the data anew, use a custom/ benchmark."
        )
    for name in OWN_OPTIONS:
        if getattr(options, name) and name not in benchmark.own_options:
            raise InputError(f"{benchmark.id} has no use for --{name.replace('_', '-')}. Drop it.")
    needed = [name for name in benchmark.datasets if trains or name not in benchmark.training_only]
    datasets = [read_dataset(name, data, options) for name in needed]
    notices: list[Notice] = []
    if options.metadata:
        records, joined = join_metadata(datasets[0].records, Path(options.metadata), options)
        datasets[0] = replace(datasets[0], records=records)
        notices += joined
    datasets = [benchmark.prepare(dataset, options) for dataset in datasets]
    notices += [notice for dataset in datasets for notice in dataset.notices]
    arrangement = benchmark.arrange(datasets, options, trains)
    folds = arrangement.folds
    classes = _classes(benchmark, folds, datasets[0].location)
    if benchmark.takes_own_data:
        records = [record for dataset in datasets for record in dataset.records]
        notices += alike_names("group", (record.group for record in records))
        notices += alike_names("fold", (record.fold for record in records))
        if benchmark.classes is None:
            notices += alike_classes(record.target.label for record in records)
    parts = ("test", "train", "validation") if trains else ("test",)
    counts = benchmark.counts if arrangement.counts is None else arrangement.counts
    for part in parts:
        labels = [record.target.label or "" for fold in folds for record in getattr(fold, part)]
        if part in counts and labels:
            notices += count_notices(part, Counter(labels), counts[part])
    units = benchmark.action_units
    if units is None:
        coded = (record.target.action_units for record in datasets[0].records)
        units = tuple(sorted({number for found in coded if found for number in found.present}))
    refuse_nothing_to_score(benchmark, units, datasets[0].location)
    return Task(
        benchmark=benchmark,
        datasets=datasets,
        classes=classes,
        folds=folds,
        split=arrangement.split or benchmark.split,
        samples=sum(len(fold.test) for fold in folds),
        train_splits=arrangement.train_splits or benchmark.train_splits,
        test_splits=arrangement.test_splits or benchmark.test_splits,
        options=options,
        notices=(*notices, *arrangement.notices),
        action_units=units,
    )


def refuse_nothing_to_score(benchmark: Benchmark, units: Sequence[int], location: object) -> None:
    if benchmark.headline == "au_f1" and not units:
        raise InputError(f"{location}: no gold face has any action unit. Check the gold column.")


def _classes(benchmark: Benchmark, folds: Sequence[Fold], location: str) -> tuple[str, ...]:
    # Every record of a cross-validation is in some fold's test set, or in the first fold.
    used = [*folds[0].train, *folds[0].validation, *(r for fold in folds for r in fold.test)]
    labels = {record.target.label for record in used if record.target.label}
    if benchmark.classes is None:
        return found_classes(labels, location)
    if benchmark.classes and (unknown := labels - set(benchmark.classes)):
        example = next(record for record in used if record.target.label in unknown)
        raise InputError(
            f"{location}: {example.id} has the label '{example.target.label}', which is not a "
            f"class of {benchmark.id} ({', '.join(benchmark.classes)}). Rename or remove it, or "
            "use custom/emotion."
        )
    return benchmark.classes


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
        f"{sum(official.values()):,}: {some(differences, 8)}."
    )
    return [Notice("count-differs", message)]
