"""Benchmarks whose data sets come already split."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from affectbench.benchmarks.base import Arrangement
from affectbench.core.errors import InputError
from affectbench.core.folds import Fold
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record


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
            raise InputError(
                f"{dataset.location} has no '{self.test[0]}' split; it has {', '.join(present)}. "
                "Use a copy that keeps the official file names or the Usage column."
            )
        return Arrangement([fold])
