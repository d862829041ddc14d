"""Unsupervised adaptation: train on a labelled source, and score on another data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from affectbench.benchmarks.base import Arrangement, Benchmark
from affectbench.core.errors import DataError, LeakError, counted, some
from affectbench.core.folds import Fold
from affectbench.core.hashing import fingerprint
from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record
from affectbench.preprocess.face_regions import with_face_regions
from affectbench.store.record import Domains

INPUT = ImageSpec((112, 112), "rgb", mean=IMAGENET_MEAN, std=IMAGENET_STD)
NO_SOURCE = "not read, as nothing trains here"
SOURCE_UNCHECKED = Notice(
    "source-unchecked",
    "Nothing was trained here. The score is cross-domain only if the model has seen no label of "
    "the target, from any of its splits.",
    "note",
)


def as_source(dataset: Dataset) -> Dataset:
    """The target keeps its ids, which people write in their predictions. The source's give way."""
    records = [
        replace(r, id=f"source:{r.id}", group=r.group and f"source:{r.group}", path=None)
        for r in dataset.records
    ]
    return replace(dataset, records=records, packaging=f"source: {dataset.packaging}")


def of_split(dataset: Dataset, *splits: str | None) -> list[Record]:
    return [record for record in dataset.records if record.split in splits]


def with_source(fold: Fold, source: Dataset) -> tuple[Fold, str]:
    """The fold with its labelled sets, and words that tell this source from any other."""
    train = of_split(source, "train", None)
    if not train:
        raise DataError(f"{source.location} has no training split. Add one to the source.")
    validation = of_split(source, "validation") or of_split(source, "test")
    content = [
        sorted((r.inputs["image"].digest(), r.target.label) for r in part)
        for part in (train, validation)
    ]
    held = f"{len(validation):,} to validate on" if validation else "no validation split"
    words = f"{counted(len(train), 'training image')}, {held}, content {fingerprint(content)[:8]}"
    return replace(fold, train=train, validation=validation), words


def _prepare(dataset: Dataset, options: DataOptions) -> Dataset:
    return with_face_regions(as_source(dataset) if dataset.name == "source" else dataset, options)


def _target_fold(target: Dataset) -> tuple[Fold, str, list[Notice]]:
    train, validation, test = (of_split(target, s) for s in ("train", "validation", "test"))
    if not (test or validation):
        return Fold("test", target.records, adapt=target.records), "adapted on and scored whole", []
    scored, notices = "test" if test else "validation", []
    if test and validation:
        message = f"The target's {counted(len(validation), 'validation image')} are not used."
        notices.append(Notice("target-validation-unused", message, "note"))
    test = test or validation
    words = f"adapted on its {'train' if train else scored} split, scored on its {scored} split"
    return Fold("test", test, adapt=train or test), words, notices


def _arrange(datasets: Sequence[Dataset], options: DataOptions, trains: bool) -> Arrangement:
    if options.scheme:
        raise DataError(
            "custom/cross-domain takes its splits from the data. Drop --split, --folds and "
            "--test-share, and give train/ and test/ folders or a 'split' column."
        )
    target, *sources = datasets
    fold, scored, notices = _target_fold(target)
    trained = NO_SOURCE
    for source in sources:
        fold, trained = with_source(fold, source)
        _refuse_unrelated(fold, source, target)
    domains = Domains(trained, scored)
    notices += [] if sources else [SOURCE_UNCHECKED]
    return Arrangement([fold], domains.split, notices, domains=domains)


def _refuse_unrelated(fold: Fold, source: Dataset, target: Dataset) -> None:
    if Path(source.location).samefile(target.location):
        raise LeakError(
            f"{source.location} is both the source and the target. Name two data sets: "
            "--data source=PATH --data target=PATH."
        )
    taught, asked = ({r.target.label or "" for r in part} for part in (fold.train, fold.test))
    if taught.isdisjoint(asked):
        raise DataError(
            f"The source ({some(sorted(taught))}) and the target ({some(sorted(asked))}) share no "
            "class. Give the same class the same name in both."
        )


_DOMAINS = Domains(
    "its training split, with its validation or test split to validate on",
    "adapted on its train split and scored on its test split, or both on all of it",
)
CUSTOM = Benchmark(
    id="custom/cross-domain",
    version=2,
    title="Your own source and target, each as class folders or a manifest",
    datasets=("target", "source"),
    training_only=("source",),
    classes=None,
    split=_DOMAINS.split,
    domains=_DOMAINS,
    own_data=True,
    arrange=_arrange,
    prepare=_prepare,
    on_request=("landmarks",),
    input=INPUT,
)
