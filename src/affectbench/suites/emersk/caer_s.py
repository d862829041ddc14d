"""CAER-S: whole TV frames in class folders, with the add-on lists of face boxes if present."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import canonical, class_name
from affectbench.core.errors import DataError, counted
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import child, read_class_folders, split_folders
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageFile
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

CLASSES = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
FOLDER_COUNTS = {"train": 49_007, "test": 20_992}
LIST_COUNTS = {"train": 48_850, "validation": 6_971, "test": 13_942}
# The metadata that says which list names an image.
LISTED_IN = "list"

# Each list's part, and the folder that its images lie in.
_LISTS = {
    "train.txt": ("train", "train"),
    "val.txt": ("validation", "test"),
    "test.txt": ("test", "test"),
}
_EDGES = ("x1", "y1", "x2", "y2")
_Key = tuple[str | None, str, str]


def _key(split: str | None, path: str) -> _Key:
    """File names repeat across folders, and `Anger` is `Angry` in some copies."""
    *_, folder, name = f"/{path}".replace("\\", "/").split("/")
    return split, canonical(folder), name.casefold()


def _read(place: Path, options: DataOptions) -> Contents | None:
    if not split_folders(place):
        return None
    found, notices = read_class_folders(place, options.codes)
    if not found:
        return None
    records = {record.id: record for record in found}
    ids = {_key(record.split, record.id): record.id for record in found}
    splits = {record.split for record in found}
    used = []
    for name, (part, split) in _LISTS.items():
        if (file := child(place, name)) and split in splits:
            _add_boxes(records, ids, file, part, split)
            used.append(file.name)
    boxes = f"face boxes from {', '.join(used)}" if used else ""
    return Contents(list(records.values()), notices, boxes)


def _add_boxes(
    records: dict[str, Record], ids: dict[_Key, str], file: Path, part: str, split: str
) -> None:
    table = read_table(file, names=("path", "label", *_EDGES))
    if table.text("x1")[0] in ("x1", "X1", "left"):
        table = table.keep(pl.int_range(len(table), eager=True) > 0)
    keys = [_key(split, path) for path in table.filled("path")]
    absent = [row for row, key in enumerate(keys) if key not in ids]
    if 2 * len(absent) > len(keys) or not keys:
        raise DataError(
            f"{file} lists {counted(len(keys), 'image')}, and the {split} folder beside it lacks "
            f"{len(absent):,}. Its lines are Class/0001.png,code,x1,y1,x2,y2: correct or remove it."
        )
    _check_labels(table, [folder for _, folder, _ in keys])
    for edge in _EDGES:
        table.filled(edge)
    boxes = zip(*(table.numbers(edge).round().cast(int) for edge in _EDGES), strict=True)
    for row, (key, box) in enumerate(zip(keys, boxes, strict=True)):
        # A listed image that is absent stays, and counts as unreadable.
        name = ids.get(key) or f"{split}/{key[1]}/{key[2]}"
        lost = Record(name, Target(key[1]), {"image": ImageFile(file.parent / name)}, split)
        record = records.get(name, lost)
        if LISTED_IN in record.metadata:
            raise table.error(row, f"{name} is listed twice. Keep one line, in one list.")
        if box[2] <= box[0] or box[3] <= box[1]:
            raise table.error(row, "the box is not left, top, right, bottom. Correct it.")
        inputs = {**record.inputs, "face_box": Cropped(record.inputs["image"], box)}
        records[name] = replace(record, inputs=inputs, metadata={LISTED_IN: part})


def _check_labels(table: Table, folders: list[str]) -> None:
    codes = dict(enumerate(CLASSES))
    labels = table.convert(table.filled("label"), lambda cell: class_name(cell, codes))
    table.refuse(
        labels != pl.Series(folders),
        lambda row: (
            f"the label means {labels[row]}, and the folder is {folders[row]}. The codes count "
            f"{', '.join(CLASSES)} from 0: correct the line."
        ),
    )


READER = Reader(
    name="caer-s",
    generic=True,
    title="CAER-S",
    obtain="From the CAER project page. The lists of face boxes are in github.com/ndkhanh360/CAER.",
    layouts=(
        Layout(
            "class folders",
            "{train,test}/<Class>/0001.png; optionally train.txt, val.txt and test.txt",
            _read,
            met_real_data=True,
        ),
    ),
    cropped=False,
)
