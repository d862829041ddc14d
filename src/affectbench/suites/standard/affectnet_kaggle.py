"""Kaggle's copies of AffectNet: 96×96 images, with splits that are not the official one."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from affectbench.core.emotions import as_code, class_name, is_emotion
from affectbench.core.errors import AmbiguousError, DataError, counted, some
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import first_size
from affectbench.datasets.folders import (
    SPLIT_NAMES,
    child,
    files_in,
    read_class_folders,
    split_folders,
    subfolders,
)
from affectbench.datasets.reader import Contents, Layout
from affectbench.media.images import ImageFile
from affectbench.tables.formats import read_text
from affectbench.tables.reading import read_table

_SIDE = 96
_YOLO_CLASSES = (
    *("anger", "contempt", "disgust", "fear"),
    *("happiness", "neutral", "sadness", "surprise"),
)
_UNOFFICIAL = Notice(
    "unofficial-copy",
    "This Kaggle copy of AffectNet has other images, labels and splits than the official "
    "release. Don't report its score as AffectNet's.",
)


def _has_kaggle_size(folders: Iterable[Path]) -> bool:
    """Many data sets come in these layouts. The first readable image tells."""
    files = (file for folder in folders for file in files_in(folder, IMAGE_SUFFIXES)[:3])
    return first_size(map(ImageFile, files)) == (_SIDE, _SIDE)


def _relabelled(file: Path | None, records: list[Record], options: DataOptions) -> list[Record]:
    """The copy has two sets of labels: its folders', and those in labels.csv."""
    table = read_table(file, ("pth", "label")) if file else None
    if table is None or not table.has("pth"):
        return records
    if not (column := table.assign({"gold": ("label",)}, options.columns).get("gold")):
        return records
    labels = table.convert(table.text(column), lambda cell: class_name(cell, options.codes))
    listed = dict(zip(table.text("pth").str.to_lowercase(), labels, strict=True))
    others = {
        record.id: Target(label)
        for record in records
        if (label := listed.get("/".join(record.id.lower().split("/")[-2:])))
        and label != record.target.label
    }
    if others and "gold" not in options.columns:
        raise AmbiguousError(
            f"{file} and the folders disagree on {counted(len(others), 'image')}: "
            f"{some(others, 3)}. Take the file's labels with --column gold=label, or the "
            "folders' with --column gold=none."
        )
    return [replace(record, target=others.get(record.id, record.target)) for record in records]


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    parents = [folder for _, folder in split_folders(place)] or [place]
    classes = [f for parent in parents for f in subfolders(parent) if is_emotion(f.name)]
    if place.resolve().name.lower() in SPLIT_NAMES or not _has_kaggle_size(classes):
        return None
    records, notices = read_class_folders(place, options.codes)
    labelled = _relabelled(child(place, "labels.csv"), records, options)
    detail = "" if labelled == records else "with the labels of labels.csv"
    return Contents(labelled, [_UNOFFICIAL, *notices], detail)


def _yolo_class(file: Path) -> str:
    words = read_text(file).split() if file.is_file() else []
    code = as_code(words[0]) if words else None
    if code is None or not 0 <= code < len(_YOLO_CLASSES):
        raise DataError(f"{file} is absent, or starts with no class from 0 to 7. Restore it.")
    return _YOLO_CLASSES[code]


def _read_yolo(place: Path, options: DataOptions) -> Contents | None:
    splits = [(split, f) for split, f in split_folders(place) if (f / "labels").is_dir()]
    if not _has_kaggle_size(folder / "images" for _, folder in splits):
        return None
    records = [
        Record(
            f"{folder.name}/images/{file.name}",
            Target(_yolo_class(folder / "labels" / f"{file.stem}.txt")),
            {"image": ImageFile(file)},
            split,
        )
        for split, folder in splits
        for file in files_in(folder / "images", IMAGE_SUFFIXES)
    ]
    return Contents(records, [_UNOFFICIAL])


LAYOUTS = (
    Layout("Kaggle class folders, unofficial", "[{Train,Test}/]<class>/, 96×96", _read_folders),
    Layout("Kaggle YOLO, unofficial", "{train,valid,test}/{images,labels}/, 96×96", _read_yolo),
)
