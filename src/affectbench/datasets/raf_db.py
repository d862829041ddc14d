"""RAF-DB's basic subset: the official release, Kaggle's copy, and two papers' own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from affectbench.core.emotions import BASIC_SEVEN, as_code
from affectbench.core.errors import DataError, NotFoundError
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines, gimefive_layout
from affectbench.datasets.face_annotations import box_in, face_in, points_in
from affectbench.datasets.folders import (
    child,
    descend,
    files_in,
    read_class_folders,
    split_folders,
    subfolders,
    walk,
)
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageFile
from affectbench.tables.formats import read_text
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

COUNTS = {
    "train": dict(zip(BASIC_SEVEN, (705, 717, 281, 4772, 1982, 1290, 2524), strict=True)),
    "test": dict(zip(BASIC_SEVEN, (162, 160, 74, 1185, 478, 329, 680), strict=True)),
}
_CODES = dict(
    enumerate(("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral"), 1)
)
_NAME = re.compile(r"(train|test)_\d{4,5}(?:_aligned)?\.\w+")
_ATTRIBUTES = {
    "gender": ("male", "female", "unsure"),
    "race": ("Caucasian", "African-American", "Asian"),
    "age": ("0-3", "4-19", "20-39", "40-69", "70+"),
}


def _below(place: Path, *names: str) -> Path:
    return descend(place, *names) or place.joinpath(*names)


def _label_file(place: Path) -> Path | None:
    return child(_below(place, "EmoLabel"), "list_patition_label.txt", "list_partition_label.txt")


def _labelled(file: Path) -> Iterator[tuple[str, Record]]:
    """Each image's stem, and its record without inputs."""
    table = read_table(file, names=("file", "code"))
    names = table.filled("file")
    table.refuse_repeats(names, "file", "Keep one row per image.")
    for index, (name, label) in enumerate(
        zip(names, gold_labels(table, "code", _CODES), strict=True)
    ):
        if not (named := _NAME.fullmatch(name)):
            raise table.error(index, f"'{name}' is not named like train_00001.jpg. Correct it.")
        stem = name.rpartition(".")[0].removesuffix("_aligned")
        yield stem, Record(name, Target(label), {}, named[1])


def _read_official(place: Path, options: DataOptions) -> Contents | None:
    if not (file := _label_file(place)):
        return None
    aligned = _below(place, "Image", "aligned")
    images = {path.name: path for _, path in walk(aligned)}
    if not images:
        raise NotFoundError(f"{aligned} holds no images. Unpack Image/aligned.zip there.")
    attributes = {path.name: path for path in files_in(_below(place, "Annotation", "manual"))}
    records = []
    for stem, record in _labelled(file):
        image = images.get(f"{stem}_aligned.jpg", aligned / f"{stem}_aligned.jpg")
        metadata = _attributes(attributes.get(f"{stem}_manu_attri.txt"))
        inputs = {"image": ImageFile(image)}
        records.append(replace(record, inputs=inputs, path=image.name, metadata=metadata))
    return Contents(records)


def _read_original(place: Path, options: DataOptions) -> Contents | None:
    file, original = _label_file(place), _below(place, "Image", "original")
    if not (file and next(walk(original), None)):
        return None
    folders = original, *(_below(place, "Annotation", name) for name in ("boundingbox", "manual"))
    files = {path.name: path for folder in folders for _, path in walk(folder)}

    def named(name: str) -> Path:
        return files.get(name, original / name)

    records = []
    for stem, record in _labelled(file):
        box = box_in(named(f"{stem}_boundingbox.txt"))
        points = points_in(named(f"{stem}_manu_attri.txt"), more=True)
        records.append(replace(record, inputs=face_in(named(f"{stem}.jpg"), box, points)))
    return Contents(records)


def _attributes(file: Path | None) -> dict[str, str]:
    """The last three lines, after five landmarks."""
    if file is None:
        return {}
    try:
        codes = map(int, read_text(file).split()[10:])
        return {k: names[code] for (k, names), code in zip(_ATTRIBUTES.items(), codes, strict=True)}
    except (ValueError, IndexError):
        raise DataError(
            f"{file} is not five landmarks and then gender, race and age. Restore or remove it."
        ) from None


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    images = (f for _, top in split_folders(place) for _, f in walk(top, only=IMAGE_SUFFIXES))
    first = next(images, None)
    if first is None or not _NAME.fullmatch(first.name) or first.parents[2] != place:
        return None
    codes = _codes_of_folders(place, options)
    records, notices = read_class_folders(place, codes)
    has_test = any(record.split == "test" for record in records)
    for index, record in enumerate(records):
        is_test = record.id.rpartition("/")[2].startswith("test_")
        if is_test and record.split == "validation" and not has_test:
            records[index] = replace(record, split="test")
        elif is_test and record.split == "train":
            raise DataError(
                f"{place / record.id} is named as a test image. This copy was split anew: use an "
                "unchanged one, or evaluate it as custom/emotion."
            )
    named = ",".join(f"{code}={name}" for code, name in codes.items())
    return Contents(records, notices, "" if codes == _CODES else named)


def _codes_of_folders(place: Path, options: DataOptions) -> dict[int, str]:
    """--classes may be meant for a predictions file. Then it does not fit, or the sizes tell."""
    folders = [inner for _, folder in split_folders(place) for inner in subfolders(folder)]
    used = {as_code(folder.name) for folder in folders} - {None}
    if not options.codes or (used <= _CODES.keys() and not used <= options.codes.keys()):
        return _CODES
    sizes = {(_CODES.get(as_code(folder.name) or 0), len(files_in(folder))) for folder in folders}
    return _CODES if sizes >= set(COUNTS["test"].items()) else options.codes


READER = Reader(
    name="raf-db",
    title="RAF-DB",
    obtain="Ask its authors (Li, Deng and Du 2017) for the basic subset. Non-commercial research.",
    layouts=(
        Layout(
            "official release, aligned",
            "EmoLabel/list_patition_label.txt and Image/aligned/",
            _read_official,
            met_real_data=True,
        ),
        Layout(
            gimefive_layout.PACKAGING,
            "train/ and test/ beside train_RAF_labels.csv and test_RAF_labels.csv",
            lambda place, _: gimefive_layout.read_flat_folders(place, "_RAF"),
            met_real_data=True,
        ),
        Layout(
            "Kaggle class folders",
            "{train,test}/<code 1 to 7>/*.jpg",
            _read_folders,
            met_real_data=True,
        ),
        facial_r1_lines.layout("raf-db"),
    ),
)


def _instead_of_original(layout: Layout) -> Layout:
    message = (
        "This copy of RAF-DB has aligned faces only. The protocol crops the original photos "
        "(Image/original/), so these faces are tighter and upright."
    )

    def read(place: Path, options: DataOptions) -> Contents | None:
        found = layout.read(place, options)
        notice = Notice("unofficial-copy", message)
        return found and replace(found, notices=[*found.notices, notice])

    return replace(layout, read=read)


ORIGINAL_READER = replace(
    READER,
    layouts=(
        Layout(
            "official release, original photos",
            "EmoLabel/, Image/original/ and Annotation/{boundingbox,manual}/",
            _read_original,
        ),
        *map(_instead_of_original, READER.layouts),
    ),
)
