"""FER2013 in the packagings that people have.

Splits are `train`, `public_test` and `private_test`, or `test` where a copy has merged the two.
"""

from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import BASIC_SEVEN, as_code, is_emotion, parse_codes
from affectbench.core.errors import DataError, DataNotFoundError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines, gimefive_layout
from affectbench.datasets.face_annotations import first_size
from affectbench.datasets.folders import (
    SPLIT_NAMES,
    child,
    files_in,
    read_class_folders,
    split_folders,
    subfolders,
)
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageBytes, PixelText
from affectbench.tables.formats import declared_names
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

SIDE = 48
CSV_PACKAGING = "official CSV"
USAGES = {"training": "train", "publictest": "public_test", "privatetest": "private_test"}
COUNTS = {
    split: dict(zip(BASIC_SEVEN, counts, strict=True))
    for split, counts in {
        "train": (3995, 436, 4097, 7215, 4830, 3171, 4965),
        "public_test": (467, 56, 496, 895, 653, 415, 607),
        "private_test": (491, 55, 528, 879, 594, 416, 626),
    }.items()
}
_NATIVE_CODES = dict(enumerate(BASIC_SEVEN))


def usage_split(usage: str) -> str:
    if usage.lower() not in USAGES:
        raise ValueError(f"'{usage}' is no usage. Write Training, PublicTest or PrivateTest.")
    return USAGES[usage.lower()]


def _read_csv(place: Path, options: DataOptions) -> Contents | None:
    file = place if place.suffix.lower() in (".csv", ".tsv") and place.is_file() else None
    file = file or child(place, "fer2013.csv", "icml_face_data.csv")
    if file is None:
        return None
    table = read_table(file, ("emotion", "pixels", "usage"))
    if missing := [name for name in ("pixels", "emotion", "usage") if name not in table.headers]:
        why = {"pixels": "images", "emotion": "labels to score against", "usage": "test split"}
        raise DataError(
            f"{file} has no '{missing[0]}' column, so it holds no {why[missing[0]]}. "
            "Use fer2013.csv or icml_face_data.csv, which have emotion, pixels and Usage."
        )
    labels = gold_labels(table, "emotion", _NATIVE_CODES, BASIC_SEVEN)
    splits = table.convert(table.filled("usage"), usage_split)
    targets = {name: Target(name) for name in BASIC_SEVEN}
    rows = enumerate(zip(labels, splits, table.frame["pixels"], strict=True))
    return Contents(
        [
            Record(
                str(i), targets[label], {"image": PixelText(pixels, SIDE, table.where(i))}, split
            )
            for i, (label, split, pixels) in rows
        ]
    )


def _with_split_from_name(record: Record) -> Record:
    """Kaggle merges the two test parts, but a name such as PrivateTest_1.jpg tells them apart."""
    prefix = (record.path or record.id).rpartition("/")[2].partition("_")[0].lower()
    folder = record.id.partition("/")[0].lower()
    split = USAGES.get(prefix) or USAGES.get(folder, record.split)
    if split != record.split and "train" in (split, record.split):
        raise DataError(
            f"{record.id} is named as a {prefix} image but lies in another split. This copy was "
            "split anew: use an unchanged one, or evaluate it as custom/emotion."
        )
    return record if split == record.split else replace(record, split=split)


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    splits = split_folders(place)
    lone_test = not splits and SPLIT_NAMES.get(place.resolve().name.lower()) == "test"
    parents = [place] if lone_test else [folder for _, folder in splits]
    if not any(is_emotion(folder.name) for parent in parents for folder in subfolders(parent)):
        return None
    records, notices = read_class_folders(place, options.codes)
    if lone_test:
        records = [replace(r, id=f"{place.resolve().name}/{r.id}", split="test") for r in records]
    if not records or not _looks_like_fer2013(records[0]):
        return None
    if not any(record.split == "test" for record in records):
        raise DataNotFoundError(
            f"{place} has no test folder. The Kaggle copy with train and validation folders is "
            "split differently: get msambare/fer2013, or evaluate this one as custom/emotion."
        )
    return Contents([_with_split_from_name(record) for record in records], notices)


def _looks_like_fer2013(record: Record) -> bool:
    """Many data sets come as emotion folders. This one has its own names, or its own size."""
    is_named = record.id.rpartition("/")[2].partition("_")[0].lower() in USAGES
    return is_named or first_size([record.inputs["image"]]) in (None, (SIDE, SIDE))


def _read_parquet(place: Path, options: DataOptions) -> Contents | None:
    parts: dict[str, list[Path]] = {}
    for file in [place] if place.is_file() else files_in(place):
        split = SPLIT_NAMES.get(file.stem.lower().partition("-")[0])
        if split and file.suffix.lower() == ".parquet":
            parts.setdefault(split, []).append(file)
    if "test" not in parts:
        return None
    records: list[Record] = []
    for part, files in parts.items():
        rows = [row for file in files for row in _parquet_rows(file)]
        half = "validation" in parts or len(rows) == sum(COUNTS["private_test"].values())
        ours = {"validation": "public_test", "test": "private_test" if half else "test"}
        records += [
            Record(f"{part}/{i}", Target(label), {"image": image}, ours.get(part, part), path=path)
            for i, (label, image, path) in enumerate(rows)
        ]
    return Contents([_with_split_from_name(record) for record in records])


def _parquet_rows(file: Path) -> list[tuple[str, ImageBytes, str | None]]:
    table = read_table(file)
    pixels = next((k for k, kind in table.frame.schema.items() if kind == pl.Binary), None)
    if pixels is None or "label" not in table.headers:
        raise DataError(f"{file} needs an 'image' and a 'label' column. {table.list_columns()}")
    names = declared_names(file, "label")
    named = any(as_code(name) is None for name in names)
    declared = parse_codes(dict(enumerate(names))) if named else _NATIVE_CODES
    labels = gold_labels(table, "label", declared, BASIC_SEVEN)
    paths = table.text("path") if "path" in table.headers else [None] * len(table)
    return [
        (label, ImageBytes(data or b"", table.where(index)), path)
        for index, (label, data, path) in enumerate(
            zip(labels, table.frame[pixels], paths, strict=True)
        )
    ]


def _read_gimefive(place: Path, options: DataOptions) -> Contents | None:
    contents = gimefive_layout.read_flat_folders(place, "_FER")
    if contents is None:
        return None
    kept = [_with_split_from_name(r) for r in contents.records if r.split != "validation"]
    return Contents(kept, contents.notices)


READER = Reader(
    name="fer2013",
    also_in=("ferplus",),
    title="FER2013",
    obtain=(
        "Kaggle: the data set msambare/fer2013 (class folders), or the contest 'Challenges in "
        "Representation Learning: Facial Expression Recognition Challenge' (CSV). Goodfellow et "
        "al. 2013; no licence is stated."
    ),
    layouts=(
        Layout(CSV_PACKAGING, "fer2013.csv or icml_face_data.csv", _read_csv),
        Layout(
            gimefive_layout.PACKAGING,
            "train/ and test/ beside train_FER_labels.csv and test_FER_labels.csv",
            _read_gimefive,
            met_real_data=True,
        ),
        Layout("Kaggle class folders", "{train,test}/<class>/*.jpg", _read_folders, True),
        Layout("Hugging Face Parquet", "{train,valid,test}*.parquet", _read_parquet),
        facial_r1_lines.layout("fer2013"),
    ),
)
