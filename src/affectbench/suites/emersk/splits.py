"""Our splits for EMERSK's data sets. The paper's own are unknown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from affectbench.benchmarks.base import Arrange, Arrangement
from affectbench.benchmarks.custom import arrange_own_data
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.errors import DataError, counted, some
from affectbench.core.folds import Fold, count_units, k_folds, leave_one_group_out
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record
from affectbench.datasets.subjects import names_people
from affectbench.suites.emersk.caer_s import LISTED_IN

_SEED = 0


def _given(dataset: Dataset, options: DataOptions, trains: bool) -> Arrangement | None:
    is_split = any(record.split or record.fold for record in dataset.records)
    return arrange_own_data([dataset], options, trains) if is_split else None


def _at_most(count: int, records: Sequence[Record], location: str) -> list[Fold]:
    if count_units(records) < 2:
        raise DataError(f"{location} holds one subject or video, and folds need two. Add others.")
    return k_folds(records, min(count, count_units(records)), _SEED)


@dataclass(frozen=True)
class GroupFolds:
    """A split that comes with the data, else `count` folds that keep each `unit` together.

    With `partly_known`, samples without a group are what the release is like, and no fault.
    """

    count: int
    unit: str
    partly_known: bool = False

    def __call__(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        [dataset] = datasets
        if given := _given(dataset, options, trains):
            return given
        records = dataset.records
        folds = _at_most(self.count, records, dataset.location)
        # Without a column for it, a manifest's rows are grouped by their file.
        by_file = self.unit == "subject"
        alone = [r.id for r in records if not r.group or (by_file and not names_people([r]))]
        unit = self.unit if not alone else "file" if len(alone) == len(records) else None
        split = f"ours: {len(folds)} folds by {unit or f'{self.unit} where known, else by file'}"
        if not alone:
            return Arrangement(folds, split)
        message = (
            f"No {self.unit} is known for {len(alone):,} of {counted(len(records), 'sample')} "
            f"({some(alone, 3)}), so one {self.unit} may be on both sides of a fold."
        )
        notice = Notice("groups-unknown", message, "note")
        if self.partly_known:
            return Arrangement(folds, split.replace("by file", "by sample"), [notice])
        if trains and not options.subjects:
            raise DataError(
                f"{message} Give a manifest with a '{self.unit}' column, --subjects REGEX to find "
                f"it in each path, or --subjects none if no {self.unit} appears twice."
            )
        return Arrangement(folds, split, [notice])


def listing_classes(
    arrange: Arrange, datasets: Sequence[Dataset], options: DataOptions, trains: bool
) -> Arrangement:
    """For a benchmark that takes its classes from the user's copy."""
    arrangement = arrange(datasets, options, trains)
    sizes = Counter(record.target.label or "" for record in datasets[0].records)
    listed = ", ".join(f"{name} ({size:,})" for name, size in sorted(sizes.items()))
    message = f"The classes are those of this copy: {listed}."
    notices = (*arrangement.notices, Notice("classes-from-data", message, "note"))
    return replace(arrangement, notices=notices)


def _with_actors(dataset: Dataset) -> list[Record]:
    if unknown := [r.id for r in dataset.records if r.group in (None, r.path)]:
        raise DataError(
            f"{dataset.location} names no actor for {some(unknown, 3)}. Start each file name with "
            "the actor's two digits, or give a manifest with a 'subject' column."
        )
    if count_units(dataset.records) < 2:
        raise DataError(f"{dataset.location} holds one actor, and folds need two. Add others.")
    return dataset.records


def leave_one_actor_out(
    datasets: Sequence[Dataset], options: DataOptions, trains: bool
) -> Arrangement:
    [dataset] = datasets
    return Arrangement(leave_one_group_out(_with_actors(dataset)))


def overlapping_actors(
    datasets: Sequence[Dataset], options: DataOptions, trains: bool
) -> Arrangement:
    """As many folds as actors, so that a model trains on as much as when leaving one out."""
    [dataset] = datasets
    records = _with_actors(dataset)
    arrangement = _given(dataset, options, trains)
    if not arrangement:
        by_file = [replace(record, group=record.path or record.id) for record in records]
        original = {record.id: record for record in records}
        folds = [
            Fold(fold.name, *([original[r.id] for r in part] for part in (fold.test, fold.train)))
            for fold in _at_most(count_units(records), by_file, dataset.location)
        ]
        arrangement = Arrangement(folds, f"ours: {len(folds)} folds by file, subjects overlap")
    return replace(arrangement, notices=(*arrangement.notices, _why_higher(arrangement.folds)))


def _why_higher(folds: Sequence[Fold]) -> Notice:
    seen: Counter[str] = Counter()
    for fold in folds:
        portrayals = {(record.group, record.target.label) for record in fold.train}
        actors = {actor for actor, _ in portrayals}
        for record in fold.test:
            seen["all"] += 1
            seen["actor"] += record.group in actors
            seen["portrayal"] += (record.group, record.target.label) in portrayals
    return Notice(
        "overlap",
        f"Subjects overlap: {seen['actor']:,} of {counted(seen['all'], 'test sample')} show an "
        f"actor who is in the training data, {seen['portrayal']:,} with the same emotion. A model "
        "can score by learning each actor's own style, which is of no use on new people.",
    )


def listed_split(datasets: Sequence[Dataset], options: DataOptions, trains: bool) -> Arrangement:
    """CAER-S as the add-on lists divide it."""
    [dataset] = datasets
    records = [replace(r, split=r.metadata.get(LISTED_IN)) for r in dataset.records]
    if not any(record.split == "test" for record in records):
        raise DataError(
            f"{dataset.location} has no test.txt beside its test folder. Add the lists of face "
            "boxes, or use emersk/caer-s:folders."
        )
    split = OfficialSplit(validation=("validation",))
    return split([replace(dataset, records=records)], options, trains)
