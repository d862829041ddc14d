"""AffectNet's manually annotated images, in the two official forms.

Its test set is unreleased, so its validation set serves as the split `test`.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import DataError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Source, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.folders import child, given_root, subfolders
from affectbench.datasets.footage import labels_only
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageFile
from affectbench.suites.standard import affectnet_kaggle
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

CLASSES = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
TEST_IMAGES_PER_CLASS = 500
_TARGETS = [Target(name) for name in CLASSES]
# The codes 8, 9 and 10 mean none, uncertain and no face. No protocol uses those images.
_CODES = range(11)
_BOX = ("face_x", "face_y", "face_width", "face_height")
_GOLD = ("expression", "valence", "arousal")
_COLUMNS = ("subDirectory_filePath", *_BOX, "facial_landmarks", *_GOLD)
_FIRST_ROW = re.compile(rb"(?i)subDirectory_filePath|^\d+/\w+\.\w+(,-?\d+){4},")
_HEADER = re.compile(rb"(?i)face[ _-]width")
_IMAGES = "Manually_Annotated_Images"
_TABLE, _TABLE_COLUMNS = "{}_annotation_without_lnd.csv", ("number", "exp", "val", "aro")
_SETS = {"train": "train_set", "test": "val_set"}
NPY_EDITION = ("official NPY", "NPY edition with its labels in a table")
# An id, a picture, and the three numbers of _GOLD.
_Row = tuple[Any, ...]
_Read = tuple[list[Record], list[str]]  # The records, and where the broken rows are.


def _contents(read: Callable[[Path, str], _Read], test: Path, train: Path | None) -> Contents:
    tested, _ = read(test, "test")
    trained, broken = read(train, "train") if train else ([], [])
    message = (
        f"Left out {counted(len(broken), 'training image')} with a broken annotation: "
        f"{some(broken, 3)}."
    )
    return Contents(tested + trained, [Notice("rows-skipped", message, "note")] if broken else [])


def _image_folder(lists: Path) -> Path | None:
    near = (lists, *subfolders(lists), lists.parent, *subfolders(lists.parent))
    found = [folder / _IMAGES for folder in near if (folder / _IMAGES).is_dir()]
    return child(found[0], _IMAGES) or found[0] if found else None


def _open_list(file: Path) -> Table:
    """A header says where each column is. Without one, they stand in the release's order."""
    with file.open("rb") as stream:
        if not _HEADER.search(stream.read(4096).replace(b"\0", b"")):  # UTF-16 pads its letters.
            return read_table(file, names=_COLUMNS)
    return read_table(file, _COLUMNS).needing(_COLUMNS[0], *_BOX, "expression")


def _record(
    name: str, image: Source, split: str, code: int, rating: Sequence[float | None] | None
) -> Record | None:
    """With a `rating`, valence and arousal are the gold, and None says that they are broken."""
    if rating is None:
        return Record(name, _TARGETS[code], {"image": image}, split)
    if not all(value is not None and abs(value) <= 1 for value in rating):
        return None
    target = Target(values=dict(zip(_GOLD[1:], rating, strict=True)))
    return Record(name, target, {"image": image}, split, metadata={"expression": CLASSES[code]})


def _numbers(table: Table, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Each row's cells, with None for any that is absent or no number."""
    cells = (
        table.text(name).str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
        if table.has(name)
        else pl.Series(name, [None] * len(table))
        for name in columns
    )
    return pl.DataFrame(list(cells)).iter_rows()


def _read_rows(table: Table, rows: Iterable[_Row], split: str, rated: bool, what: str) -> _Read:
    """`what` says what a whole row holds."""
    what += ", with valence and arousal from -1 to 1" if rated else ""
    records, broken, seen = [], [], set()
    for index, (name, image, code, *values) in enumerate(rows):
        if code in _CODES[len(CLASSES) :]:
            continue
        usable = name and image and name not in seen and code in _CODES
        if usable and (record := _record(name, image, split, int(code), values if rated else None)):
            records.append(record)
            seen.add(name)
        elif split == "train":
            broken.append(table.where(index))
        else:
            raise table.error(index, f"not {what}. Restore the row.")
    if 2 * len(broken) > len(table):
        raise DataError(
            f"{broken[0]}: like most rows, not {what}. Restore the file, or give it a header that "
            "names its columns."
        )
    return records, broken


def _read_list(images: Path, rated: bool, file: Path, split: str) -> _Read:
    table = _open_list(file)

    def face(name: str | None, *box: float | None) -> Source | None:
        sides = [int(side) for side in box if side is not None and math.isfinite(side)]
        if not name or len(sides) < len(box) or min(sides[2:]) <= 0:
            return None
        left, top, width, height = sides
        return Cropped(ImageFile(images / name), (left, top, left + width, top + height))

    cells = zip(table.text("subdirectory_filepath"), _numbers(table, (*_BOX, *_GOLD)), strict=True)
    rows = ((name, face(name, *row[:4]), *row[4:]) for name, row in cells)
    what = "a new file name, a box and an expression from 0 to 10"
    return _read_rows(table, rows, split, rated, what)


def _read_csv(rated: bool, place: Path, options: DataOptions) -> Contents | None:
    alone = place.name.lower() == "validation.csv"
    file = place if alone else child(place, "validation.csv")
    if file is None or not file.is_file():
        return None
    images = _image_folder(file.absolute().parent)
    with file.open("rb") as stream:
        if not _FIRST_ROW.search(stream.read(200)) and images is None:
            return None
    images = images or file.parent / _IMAGES
    return _contents(partial(_read_list, images, rated), file, child(place, "training.csv"))


def _stored(file: Path) -> float | None:
    """The release stores each number as a string."""
    try:
        return float(np.load(file, allow_pickle=False).item())
    except (OSError, ValueError, EOFError, TypeError):
        return None


def _read_set(rated: bool, folder: Path, split: str) -> _Read:
    name, records, broken = _SETS[split], [], []
    for file in sorted((folder / "annotations").glob("[0-9]*_exp.npy"), key=lambda file: file.name):
        number, code = file.name.removesuffix("_exp.npy"), _stored(file)
        if code in _CODES[len(CLASSES) :]:
            continue
        image, ends = f"images/{number}.jpg", ("val", "aro")
        rating = [_stored(file.with_name(f"{number}_{e}.npy")) for e in ends] if rated else None
        if code is None or code not in _CODES:
            problem = f"{file} holds no expression code from 0 to 10. Restore it."
        elif found := _record(
            f"{name}/{image}", ImageFile(folder / image), split, int(code), rating
        ):
            records.append(found)
            continue
        else:
            problem = (
                f"{file.parent} needs {number}_val.npy and {number}_aro.npy, each with a number "
                "from -1 to 1. Restore them."
            )
        if split != "train":
            raise DataError(problem)
        broken.append(str(file))
    return records, broken


def _set_folder(place: Path, name: str) -> Path | None:
    folders = (place / name / name, place / name)
    return next((folder for folder in folders if (folder / "annotations").is_dir()), None)


def _read_npy(rated: bool, place: Path, options: DataOptions) -> Contents | None:
    validation = _set_folder(place, "val_set")
    if validation is None and place.resolve().name == "val_set":
        validation = place
    if validation is None:
        return None
    contents = _contents(partial(_read_set, rated), validation, _set_folder(place, "train_set"))
    return contents if contents.records else None


def _read_set_table(root: Path, rated: bool, file: Path, split: str) -> _Read:
    name = _SETS[split]
    table = read_table(file, _TABLE_COLUMNS).needing(*_TABLE_COLUMNS[: 4 if rated else 2])
    folders = (root / name / name / "images", root / name / "images")
    images = next(filter(Path.is_dir, folders), None)

    def row(number: float | None, *gold: float | None) -> _Row:
        if number is None or not number.is_integer():
            return None, None, *gold
        picture = f"{number:.0f}.jpg"
        source = ImageFile(images / picture) if images else labels_only(root, f"{name}/images")
        return f"{name}/images/{picture}", source, *gold

    rows = (row(*cells) for cells in _numbers(table, _TABLE_COLUMNS))
    return _read_rows(table, rows, split, rated, "a new number and an expression from 0 to 10")


def _read_tables(rated: bool, place: Path, options: DataOptions) -> Contents | None:
    name = _TABLE.format("val_set")
    if not (file := place if place.name.lower() == name else child(place, name)):
        return None
    root = given_root(options.image_root) if options.image_root else file.parent
    train = child(place, _TABLE.format("train_set"))
    return _contents(partial(_read_set_table, root, rated), file, train)


def _layouts(*, rated: bool) -> tuple[Layout, ...]:
    return (
        Layout(
            "official CSV, given boxes",
            f"validation.csv and training.csv near {_IMAGES}/",
            partial(_read_csv, rated),
        ),
        Layout(
            NPY_EDITION[0], "{train_set,val_set}/{images,annotations}/", partial(_read_npy, rated)
        ),
        Layout(
            NPY_EDITION[1],
            _TABLE.format("{train_set,val_set}") + " beside {train_set,val_set}/images/",
            partial(_read_tables, rated),
            met_real_data=True,
            takes_image_root=True,
        ),
    )


READER = Reader(
    name="affectnet",
    title="AffectNet",
    obtain="Ask its authors (Mollahosseini, Hasani and Mahoor 2017). Research use.",
    layouts=(
        *_layouts(rated=False),
        facial_r1_lines.layout("affectnet"),
        *affectnet_kaggle.LAYOUTS,
    ),
)
VALUES_READER = replace(READER, layouts=_layouts(rated=True))
