"""Benchmarks whose data sets come already split."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from affectbench.benchmarks.base import Arrange, Arrangement, Counts
from affectbench.core.errors import DataError, counted
from affectbench.core.folds import Fold
from affectbench.core.hashing import derived_seed
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record

OUR_SPLIT = "ours: a fifth of the images is tested, chosen by a hash of each file name"
# The usual numbering: the first fold tests the last part of the subjects.
_TESTED_PART = {"1": "part3", "2": "part2", "3": "part1"}


@dataclass(frozen=True)
class OfficialSplit:
    """One fold, filled from the named splits, without the classes in `without`."""

    test: tuple[str, ...] = ("test",)
    train: tuple[str, ...] = ("train",)
    validation: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        [dataset] = datasets

        def records_of(splits: Collection[str]) -> list[Record]:
            return [
                record
                for record in dataset.records
                if record.split in splits and record.target.label not in self.without
            ]

        fold = Fold("test", *map(records_of, (self.test, self.train, self.validation)))
        if not fold.test:
            present = sorted({record.split or "none" for record in dataset.records})
            raise DataError(
                f"{dataset.location} has no '{self.test[0]}' split; it has {', '.join(present)}. "
                "Use a copy that keeps the official file names or the Usage column."
            )
        return Arrangement([fold])


@dataclass(frozen=True)
class SubjectFolds:
    """The named ones of the conventional three folds. A record's split is its subject's part."""

    names: tuple[str, ...] = tuple(_TESTED_PART)

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        [dataset] = datasets
        folds = [
            Fold(
                name,
                test=[record for record in dataset.records if record.split == _TESTED_PART[name]],
                train=[record for record in dataset.records if record.split != _TESTED_PART[name]],
            )
            for name in self.names
        ]
        if not any(fold.test for fold in folds):
            raise DataError(
                f"{dataset.location} holds none of the subjects that fold {self.names[0]} tests. "
                "Use the complete labels."
            )
        return Arrangement([fold for fold in folds if fold.test])


def _in_our_test_set(record: Record) -> bool:
    """Decided by the name alone, so no other image's presence moves this one."""
    stem = record.id.rpartition("/")[2].partition(".")[0].removesuffix("_aligned")
    return derived_seed(0, stem) % 5 == 0


@dataclass(frozen=True)
class GivenSplitElseOurs:
    without: tuple[str, ...] = ()

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        [dataset] = datasets
        split = OfficialSplit(validation=("validation",), without=self.without)
        if any(record.split for record in dataset.records):
            unofficial = dataset.packaging.endswith("unofficial")
            described = "this copy's own split, which is unofficial" if unofficial else None
            return replace(split(datasets, options, trains), split=described)
        records = [
            replace(record, split="test" if _in_our_test_set(record) else "train")
            for record in dataset.records
        ]
        if not any(record.split == "test" for record in records):
            raise DataError(
                f"{dataset.location} has {counted(len(records), 'labelled image')}, and none falls "
                "into our test split. Use the complete data set."
            )
        return Arrangement(
            split([replace(dataset, records=records)], options, trains).folds,
            OUR_SPLIT,
            train_splits=(f"{dataset.name}:our_train",),
            test_splits=tuple(f"{dataset.name}:{part}" for part in ("our_test", "train", "test")),
        )


@dataclass(frozen=True)
class WithOwnCounts:
    """`arrange`, with other official `counts` for the copies in these `packagings`."""

    arrange: Arrange
    packagings: tuple[str, ...]
    counts: Mapping[str, Counts]

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        arrangement = self.arrange(datasets, options, trains)
        is_own = datasets[0].packaging.startswith(self.packagings)
        return replace(arrangement, counts=self.counts) if is_own else arrangement
