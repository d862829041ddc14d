"""Kaggle's copies of AffectNet: 96×96 images, with splits that are not the official one."""

from collections.abc import Iterable
from pathlib import Path

from affectbench.core.emotions import as_code, canonical, is_emotion
from affectbench.core.errors import InputError, SampleError, counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import (
    SPLIT_NAMES,
    child,
    files_in,
    read_class_folders,
    split_folders,
    subfolders,
)
from affectbench.datasets.reader import Contents, Layout
from affectbench.media.images import IMAGE_SUFFIXES, ImageFile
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


def _images(folder: Path) -> list[Path]:
    return [file for file in files_in(folder) if file.suffix.lower() in IMAGE_SUFFIXES]


def _has_kaggle_size(folders: Iterable[Path]) -> bool:
    """Many data sets come in these layouts. The first readable image tells."""
    for file in (file for folder in folders for file in _images(folder)[:3]):
        try:
            return ImageFile(file).load().shape[:2] == (_SIDE, _SIDE)
        except SampleError:
            continue
    return False


def _disagreements(file: Path | None, records: list[Record]) -> list[Notice]:
    table = read_table(file, ("pth", "label")) if file else None
    if table is None or not (table.has("pth") and table.has("label")):
        return []
    listed = dict(zip(table.text("pth").str.to_lowercase(), table.text("label"), strict=True))
    labels = [listed.get("/".join(record.id.lower().split("/")[-2:])) for record in records]
    others = sum(
        label is not None and canonical(label) != record.target.label
        for label, record in zip(labels, records, strict=True)
    )
    message = f"{file} and the folders disagree on {counted(others, 'image')}. The folders count."
    return [Notice(_UNOFFICIAL.code, message)] if others else []


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    parents = [folder for _, folder in split_folders(place)] or [place]
    classes = [f for parent in parents for f in subfolders(parent) if is_emotion(f.name)]
    if place.resolve().name.lower() in SPLIT_NAMES or not _has_kaggle_size(classes):
        return None
    records, notices = read_class_folders(place, options.codes)
    disagreements = _disagreements(child(place, "labels.csv"), records)
    return Contents(records, [_UNOFFICIAL, *notices, *disagreements])


def _yolo_class(file: Path) -> str:
    words = read_text(file).split() if file.is_file() else []
    code = as_code(words[0]) if words else None
    if code is None or not 0 <= code < len(_YOLO_CLASSES):
        raise InputError(f"{file} is absent, or starts with no class from 0 to 7. Restore it.")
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
        for file in _images(folder / "images")
    ]
    return Contents(records, [_UNOFFICIAL])


LAYOUTS = (
    Layout("Kaggle class folders, unofficial", "[{Train,Test}/]<class>/, 96×96", _read_folders),
    Layout("Kaggle YOLO, unofficial", "{train,valid,test}/{images,labels}/, 96×96", _read_yolo),
)
