"""Facial-R1's own split where its files are given, and what stands in for it elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from affectbench.benchmarks.base import ALL, Arrange, Arrangement
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.errors import DataError, counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.facial_r1_lines import NO_TRAINING_FILE, PACKAGING

# The training and test samples that the paper counts.
PAPER_COUNTS = {
    "disfa": (52_392, 27_654),
    "bp4d": (100_813, 46_034),
    "raf-au": (3_479, 853),
    "fer2013": (28_709, 3_589),
    "affectnet": (287_618, 3_493),
    "raf-db": (12_271, 3_068),
    "faba": (6_060, 314),
    "fea-20k": (17_737, 1_688),
}
AUTHORS_SPLIT = "Facial-R1's own training and test files"
_OTHER_TEST_SET = Notice(
    "other-test-set",
    "The paper's figures are for its authors' own test file. To use it, point --data at it.",
    "note",
)


def paper_counts(dataset: str) -> dict[str, dict[str, int]]:
    train, test = PAPER_COUNTS[dataset]
    return {"train": {ALL: train}, "test": {ALL: test}}


@dataclass(frozen=True)
class AuthorsSplit(OfficialSplit):
    """The authors' test file, and for a model that trains, their training file."""

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        for notice in datasets[0].notices:
            if trains and notice.code == NO_TRAINING_FILE:
                raise DataError(notice.message)
        return super().__call__(datasets, options, trains)


@dataclass(frozen=True)
class AuthorsFilesElse:
    """The authors' split for their JSON Lines, and `otherwise` for any other packaging.

    With `other_test_set`, the paper's figures are only context there.
    """

    otherwise: Arrange
    other_test_set: bool = True
    without: tuple[str, ...] = ()
    asks_emotion: bool = True

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        [dataset] = datasets
        if dataset.packaging.startswith(PACKAGING):
            return self._authors_split(dataset, options, trains)
        arrangement = self.otherwise(datasets, options, trains)
        if not self.other_test_set:
            return arrangement
        return replace(arrangement, notices=(*arrangement.notices, _OTHER_TEST_SET))

    def _authors_split(self, dataset: Dataset, options: DataOptions, trains: bool) -> Arrangement:
        if self.asks_emotion:
            kept = [record for record in dataset.records if record.target.label]
        else:
            kept = [replace(r, target=replace(r.target, label=None)) for r in dataset.records]
        notices = []
        if unlabelled := len(dataset.records) - len(kept):
            message = f"Left out {counted(unlabelled, 'row')} without an emotion label."
            notices.append(Notice("not-annotated", message, "note"))
        split = AuthorsSplit(without=self.without)
        folds = split([replace(dataset, records=kept)], options, trains).folds
        return Arrangement(
            folds,
            AUTHORS_SPLIT,
            notices,
            train_splits=(f"{dataset.name}:train",),
            counts=paper_counts(dataset.name),
        )
