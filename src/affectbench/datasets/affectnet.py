"""AffectNet's manually annotated images, in the two official forms.

Its test set is unreleased, so its validation set serves as the split `test`.
"""

import re
from pathlib import Path

import numpy as np
import polars as pl

from affectbench.core.emotions import as_code
from affectbench.core.errors import InputError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import affectnet_kaggle, facial_r1_lines
from affectbench.datasets.folders import child, subfolders
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageFile
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

CLASSES = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
TEST_IMAGES_PER_CLASS = 500
_TARGETS = [Target(name) for name in CLASSES]
# The codes 8, 9 and 10 mean none, uncertain and no face. No protocol uses those images.
_CODES = range(11)
_BOX = ("face_x", "face_y", "face_width", "face_height")
_COLUMNS = ("subDirectory_filePath", *_BOX, "facial_landmarks", "expression", "valence", "arousal")
_FIRST_ROW = re.compile(rb"(?i)subDirectory_filePath|^\d+/\w+\.\w+(,-?\d+){4},")
_HEADER = re.compile(rb"(?i)face[ _-]width")
_IMAGES = "Manually_Annotated_Images"


def _broken_notices(broken: list[str]) -> list[Notice]:
    message = (
        f"Left out {counted(len(broken), 'training image')} with a broken annotation: "
        f"{some(broken, 3)}."
    )
    return [Notice("rows-skipped", message, "note")] if broken else []


def _image_folder(lists: Path) -> Path | None:
    near = (lists, *subfolders(lists), lists.parent, *subfolders(lists.parent))
    found = [folder / _IMAGES for folder in near if (folder / _IMAGES).is_dir()]
    return child(found[0], _IMAGES) or found[0] if found else None


def _open_list(file: Path) -> Table:
    """A header says where each column is. Without one, they stand in the release's order."""
    with file.open("rb") as stream:
        if not _HEADER.search(stream.read(4096).replace(b"\0", b"")):  # UTF-16 pads its letters.
            return read_table(file, names=_COLUMNS)
    table = read_table(file, _COLUMNS)
    if absent := [name for name in (_COLUMNS[0], *_BOX, "expression") if not table.has(name)]:
        raise InputError(f"{file} has no '{absent[0]}'. {table.list_columns()} Restore the file.")
    return table


def _read_list(file: Path, images: Path, split: str) -> tuple[list[Record], list[str]]:
    """The records, and where the broken rows are."""
    table = _open_list(file)
    names = table.text("subdirectory_filepath")
    numbers = pl.DataFrame(
        [table.text(column).cast(pl.Float64, strict=False) for column in ("expression", *_BOX)]
    )
    whole = pl.when(pl.col("expression") % 1 == 0).then("expression")
    numbers = numbers.with_columns(whole).cast(pl.Int64, strict=False)
    records, broken, seen = [], [], set()
    for index, (name, row) in enumerate(zip(names, numbers.iter_rows(), strict=True)):
        code, left, top, width, height = row
        if code in _CODES[len(CLASSES) :]:
            continue
        if name and name not in seen and None not in row and code in _CODES and min(row[3:]) > 0:
            face = Cropped(ImageFile(images / name), (left, top, left + width, top + height))
            records.append(Record(name, _TARGETS[code], {"image": face}, split))
            seen.add(name)
        elif split == "train":
            broken.append(table.where(index))
        else:
            raise table.error(
                index, "not a new file name, a box and an expression from 0 to 10. Restore the row."
            )
    if 2 * len(broken) > len(table):
        raise InputError(
            f"{broken[0]}: like most rows, not a new file name, a box and an expression from 0 to "
            "10. Restore the file, or give it a header that names its columns."
        )
    return records, broken


def _read_csv(place: Path, options: DataOptions) -> Contents | None:
    alone = place.name.lower() == "validation.csv"
    file = place if alone else child(place, "validation.csv")
    if file is None or not file.is_file():
        return None
    images = _image_folder(file.absolute().parent)
    with file.open("rb") as stream:
        if not _FIRST_ROW.search(stream.read(200)) and images is None:
            return None
    images = images or file.parent / _IMAGES
    records, broken = _read_list(file, images, "test")
    if training := child(place, "training.csv"):
        train, broken = _read_list(training, images, "train")
        records += train
    return Contents(records, _broken_notices(broken))


def _stored_code(file: Path) -> int | None:
    """The release stores each code as a string."""
    try:
        code = as_code(str(np.load(file, allow_pickle=False).item()))
    except (OSError, ValueError, EOFError):
        return None
    return code if code in _CODES else None


def _read_set(folder: Path, name: str, split: str) -> tuple[list[Record], list[str]]:
    records, broken = [], []
    for file in sorted((folder / "annotations").glob("[0-9]*_exp.npy"), key=lambda file: file.name):
        code, image = _stored_code(file), f"images/{file.name.removesuffix('_exp.npy')}.jpg"
        if code is None and split != "train":
            raise InputError(f"{file} holds no expression code from 0 to 10. Restore it.")
        if code is None:
            broken.append(str(file))
        elif code < len(CLASSES):
            inputs = {"image": ImageFile(folder / image)}
            records.append(Record(f"{name}/{image}", _TARGETS[code], inputs, split))
    return records, broken


def _set_folder(place: Path, name: str) -> Path | None:
    folders = (place / name / name, place / name)
    return next((folder for folder in folders if (folder / "annotations").is_dir()), None)


def _read_npy(place: Path, options: DataOptions) -> Contents | None:
    validation = _set_folder(place, "val_set")
    if validation is None and place.resolve().name == "val_set":
        validation = place
    if validation is None:
        return None
    records, broken = _read_set(validation, "val_set", "test")
    if training := _set_folder(place, "train_set"):
        train, broken = _read_set(training, "train_set", "train")
        records += train
    return Contents(records, _broken_notices(broken)) if records else None


READER = Reader(
    name="affectnet",
    title="AffectNet",
    obtain="Ask its authors (Mollahosseini, Hasani and Mahoor 2017). Research use.",
    layouts=(
        Layout(
            "official CSV, given boxes",
            f"validation.csv and training.csv near {_IMAGES}/",
            _read_csv,
        ),
        Layout("official NPY", "{train_set,val_set}/{images,annotations}/", _read_npy),
        facial_r1_lines.layout("affectnet"),
        *affectnet_kaggle.LAYOUTS,
    ),
)
