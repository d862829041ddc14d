"""`folds`: a benchmark's sets for a training loop of the user's own."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import as_data
from affectbench.benchmarks.task import Task, load_task
from affectbench.core.errors import OptionError, SampleError, counted, some
from affectbench.core.folds import VALIDATION_SHARE, Fold, with_validation
from affectbench.core.hashing import opaque_key
from affectbench.core.image_spec import ImageSpec
from affectbench.core.options import TEST, VALIDATION, DataOptions
from affectbench.core.parallel import batches, loader_count, map_ahead
from affectbench.core.progress import track
from affectbench.core.records import Record, failure_of
from affectbench.kinds.catalog import kinds_of
from affectbench.preprocess.images import Transform, require_transform, transformed
from affectbench.preprocess.perturbations import perturbed
from affectbench.runner.loader import Loader
from affectbench.runner.plan import shuffled
from affectbench.runner.records import checked
from affectbench.store.record import ProtocolRecord

_PICTURES = ("image", "onset")


class SampleSet:
    """Samples for a torch `DataLoader`. Each item is a dict.

    It has the sample's `key`, and its inputs by name, such as `image` or `clip`. An item of a
    labelled set also has its gold: `label` as a position in the classes, `action_units`, `valence`
    and `arousal`, or `reference`.

    On first use, every sample is read once. Those that can't be used are left out with a warning,
    and `score` counts them as failures.
    """

    def __init__(
        self, records: Sequence[Record], transform: Transform, gold: ProtocolRecord | None
    ) -> None:
        self._all, self._transform, self._gold = records, transform, gold

    @cached_property
    def _records(self) -> list[Record]:
        chunks = list(batches(shuffled(self._all), 256))
        tried = map_ahead(lambda chunk: list(map(failure_of, chunk)), chunks, loader_count())
        usable: list[Record] = []
        failed: list[SampleError] = []
        with closing(tried):
            for chunk, errors in zip(track(chunks, "Reading"), tried, strict=True):
                usable += [record for record, e in zip(chunk, errors, strict=True) if e is None]
                failed += filter(None, errors)
        if failed:
            message = f"Left out {counted(len(failed), 'unusable sample')}: {some(failed, 3)}."
            warnings.warn(message, stacklevel=2)
        return usable

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if isinstance(index, slice):
            raise OptionError("A set gives one item at a time. For a part, use torch's Subset.")
        record = self._records[index]
        item = {name: self._prepared(name, source.load()) for name, source in record.inputs.items()}
        if gold := self._gold:
            for kind in kinds_of(gold):
                item |= kind.item_gold(record.target)
        return {"key": opaque_key(record.id), **item}

    def _prepared(self, name: str, value: Any) -> Any:
        if name == "clip":
            return np.stack(transformed(list(value), self._transform))
        return transformed([value], self._transform)[0] if name in _PICTURES else value


@dataclass(frozen=True)
class FoldSets:
    """One fold. `classes` is the order of `label`, and `input` is the benchmark's preprocessing.

    `test` and `adapt` have no gold. `adapt` is the unlabelled target of a cross-domain benchmark.
    """

    name: str
    classes: tuple[str, ...]
    input: ImageSpec
    train: SampleSet
    validation: SampleSet
    test: SampleSet
    adapt: SampleSet


def folds(
    benchmark: str | Benchmark,
    data: Any = None,
    *,
    transform: Transform | None = None,
    train_transform: Transform | None = None,
    inputs: Sequence[str] | None = None,
    data_options: DataOptions | None = None,
) -> list[FoldSets]:
    """A benchmark's training, validation and test sets, for each of its folds.

    `transform` is an `ImageSpec` or a function of a PIL image, and defaults to the benchmark's
    preprocessing. `train_transform` takes its place in training, for augmentation. `inputs` names
    those that items hold. Where the data has no validation split, a tenth of the training data is
    set aside. The keys of `validation` go to `score(..., on="validation")`.
    """
    found, loader = find_benchmark(benchmark), Loader()
    data, options = as_data(found, data, None), replace(checked(data_options), on=TEST)
    plain = found.input if transform is None else transform
    augmented = plain if train_transform is None else train_transform
    require_transform(plain, "transform")
    require_transform(augmented, "train_transform")
    task = load_task(found, data, options, trains=True, read=loader.dataset)
    task.require_subjects()
    for notice in (notice for notice in task.notices if notice.level == "warning"):
        warnings.warn(notice.message, stacklevel=2)
    validating = task.folds
    if can_validate := all(_has_validation(fold, options) for fold in task.folds):
        held_out = replace(options, on=VALIDATION)
        validating = load_task(found, data, held_out, trains=True, read=loader.dataset).folds
    names = _input_names(task, inputs)

    def as_set(records: Sequence[Record], how: Transform, *, labelled: bool) -> SampleSet:
        seen = [
            replace(r, inputs={n: r.inputs[n] for n in names if n in r.inputs}) for r in records
        ]
        return SampleSet(seen, how, task.declared if labelled else None)

    def sets(fold: Fold, inner: Fold) -> FoldSets:
        validation = inner.validation if can_validate else ()
        # The user's data may have a validation split and no other to test on.
        validated = {record.id for record in validation}
        test = [perturbed(r, task.perturbation) for r in fold.test if r.id not in validated]
        return FoldSets(
            fold.name,
            task.outputs,
            found.input,
            as_set(inner.train, augmented, labelled=True),
            as_set(validation, plain, labelled=True),
            as_set(test, plain, labelled=False),
            as_set(fold.adapt, augmented, labelled=False),
        )

    return list(map(sets, task.folds, validating))


def _has_validation(fold: Fold, options: DataOptions) -> bool:
    return bool(with_validation(fold, VALIDATION_SHARE, options.split_seed).validation)


def _input_names(task: Task, asked: Sequence[str] | None) -> Sequence[str]:
    given = list(dict.fromkeys(name for record in task.test for name in record.inputs))
    if asked is None:
        return [name for name in given if name not in task.benchmark.on_request]
    if isinstance(asked, str) or not asked or not set(asked) <= set(given):
        raise OptionError(f"`inputs` is a list of some of these names: {', '.join(given)}.")
    return asked
