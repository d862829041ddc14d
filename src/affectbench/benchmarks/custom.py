"""The user's own data, split as given or by a seeded rule of ours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from affectbench.benchmarks.base import (
    CLASS_METRICS,
    TEXT_METRICS,
    UNIT_METRICS,
    VALUE_METRICS,
    Arrangement,
    Benchmark,
)
from affectbench.core.errors import DataError
from affectbench.core.folds import (
    Fold,
    count_units,
    given_folds,
    hold_out,
    k_folds,
    leave_one_group_out,
)
from affectbench.core.notices import Notice
from affectbench.core.options import VALIDATION, DataOptions
from affectbench.core.records import Dataset, Record
from affectbench.kinds.values import Values

_DEFAULT_FOLDS = 5
_DEFAULT_TEST_SHARE = 0.2


def arrange_own_data(
    datasets: Sequence[Dataset], options: DataOptions, trains: bool
) -> Arrangement:
    [dataset] = datasets
    records = dataset.records
    given = any(record.split or record.fold for record in records)
    scheme = options.scheme or ("given" if given else "kfold" if trains else "all")
    if scheme == "given":
        if not given:
            raise DataError(
                f"{dataset.location} gives no split. Add train/ and test/ folders or a 'split' or "
                "'fold' column, or choose another --split."
            )
        if any(record.split for record in records):
            return _given_split(dataset, options)
        # As in scikit-learn's PredefinedSplit, the fold -1 is never tested.
        folds = [fold for fold in given_folds(records) if fold.name != "-1"]
        split = "the folds given with the data"
        if not folds:
            raise DataError(f"{dataset.location} has only the fold -1. Choose a --split.")
    else:
        folds, split = _our_split(records, scheme, options)
    return Arrangement(folds, split)


def _our_split(records: list[Record], scheme: str, options: DataOptions) -> tuple[list[Fold], str]:
    unit = "group" if any(record.group for record in records) else "sample"
    ours = f"by {unit} (ours, seed {options.split_seed})"
    if scheme == "all":
        return [Fold("test", records)], "all samples, without training"
    if scheme == "leave-one-group-out":
        return leave_one_group_out(records), "leave one group out"
    if scheme == "kfold":
        count = options.folds or max(2, min(_DEFAULT_FOLDS, count_units(records)))
        return k_folds(records, count, options.split_seed), f"{count} folds {ours}"
    share = options.test_share or _DEFAULT_TEST_SHARE
    train, test = hold_out(records, share, options.split_seed, "test")
    if not test:
        raise DataError(f"There are too few {unit}s to hold any out. Use --split all.")
    return [Fold("test", test, train)], f"{share:.0%} held out {ours}"


def _given_split(dataset: Dataset, options: DataOptions) -> Arrangement:
    test, train, validation = (
        [record for record in dataset.records if record.split == split]
        for split in ("test", "train", "validation")
    )
    if test or (validation and options.on == VALIDATION):
        return Arrangement([Fold("test", test, train, validation)], "the split given with the data")
    if not validation:
        raise DataError(
            f"{dataset.location} has only training samples. Add a test split, or make one with "
            "--split holdout or --split kfold."
        )
    notice = Notice("validation-as-test", "With no test split, validation is scored.", "note")
    return Arrangement([Fold("test", validation, train)], "the given validation split", [notice])


EMOTION = Benchmark(
    id="custom/emotion",
    version=2,
    title="Your own class folders or manifest",
    datasets=("custom",),
    classes=None,
    split=(
        "as given; else 5 folds by group for a model that trains, and all samples for one that "
        "doesn't. --split chooses holdout, kfold, leave-one-group-out or all"
    ),
    arrange=arrange_own_data,
    own_data=True,
)


def of_manifest(
    name: str, gold: str, metrics: tuple[str, ...], version: int = 1, **asked: Any
) -> Benchmark:
    """The user's manifest with other gold than one class. The first metric is the headline."""
    title, datasets = f"Your own manifest {gold}", (f"custom-{name}",)
    named = replace(EMOTION, id=f"custom/{name}", version=version, title=title, datasets=datasets)
    return replace(named, metrics=metrics, headline=metrics[0], **asked)


AU = of_manifest("au", "of action units", UNIT_METRICS, version=2, classes=(), action_units=None)
_OF_TEXTS = (*TEXT_METRICS, *UNIT_METRICS, *CLASS_METRICS)
REASONING = of_manifest(
    "reasoning", "of reference texts", _OF_TEXTS, version=2, action_units=None, rouge="stemmed"
)
VALENCE_AROUSAL = of_manifest(
    "valence-arousal", "of valence and arousal", VALUE_METRICS, version=2, kinds=(Values(),)
)
