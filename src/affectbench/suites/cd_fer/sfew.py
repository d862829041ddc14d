"""SFEW 2.0: frames from films. Its Test part has no labels, and is not read."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from affectbench.core.emotions import BASIC_SEVEN, is_emotion
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import (
    box_in,
    face_in,
    frames_as_scenes,
    points_in,
    refuse_absent_images,
)
from affectbench.datasets.folders import SPLIT_NAMES, child, read_class_folders, subfolders
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageFile
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

COUNTS = {
    "train": dict(zip(BASIC_SEVEN, (178, 66, 98, 198, 172, 96, 150), strict=True)),
    "validation": dict(zip(BASIC_SEVEN, (77, 23, 47, 73, 73, 57, 86), strict=True)),
}
_PARTS = {"train": ("Train",), "validation": ("Val", "Valid", "Validation")}
# Film, clip time and frame. A few files are named otherwise.
_NAME = re.compile(r"(?:.*/)?([^/]+?)_+\d{9}_+\d+\.\w+")
_CSV_COLUMNS = ("image_name", "emotion", "original_split")

# From the data set's folder and a part's names, to the folder that holds its classes.
_Finder = Callable[[Path, tuple[str, ...]], Path | None]


def _film(name: str) -> str | None:
    return named[1] if (named := _NAME.fullmatch(name)) else None


def _plain(place: Path, names: tuple[str, ...]) -> Path | None:
    return child(place, *names)


def _annotated(place: Path, names: tuple[str, ...]) -> Path | None:
    return (part := child(place, *names)) and child(part, "imgs")


def _aligned(place: Path, names: tuple[str, ...]) -> Path | None:
    spellings = [f"{names[0]}_Aligned_Faces{tail}" for tail in ("_new", "")]
    found = child(child(place, *names) or place, *spellings)
    return found and (child(found, *spellings) or found)


def _read_parts(find: _Finder, place: Path, options: DataOptions) -> Contents | None:
    records, notices = [], []
    for split, names in reversed(_PARTS.items()):
        folder = find(place, names)
        classes = [f for f in subfolders(folder) if is_emotion(f.name)] if folder else []
        if folder and classes:
            found, skipped = read_class_folders(folder, options.codes)
            kept = [r for r in found if is_emotion(r.id.partition("/")[0])]
            records += [_placed(record, folder, place, split, find) for record in kept]
            notices += skipped
        # Many data sets come as emotion folders. This one has its own names.
        if not any(record.group for record in records):
            return None
    return Contents(frames_as_scenes(records) if find is _plain else records, notices)


def _placed(record: Record, folder: Path, place: Path, split: str, find: _Finder) -> Record:
    """Some names occur in two classes, so the id keeps its folders."""
    inputs = record.inputs
    if find is _annotated:
        notes, text = folder.parent / "Annotations", Path(record.id).with_suffix(".txt")
        box, points = box_in(notes / "Bboxs" / text), points_in(notes / "Landmarks_5" / text)
        inputs = face_in(folder / record.id, box, points)
    sample_id = f"{folder.relative_to(place).as_posix()}/{record.id}"
    return replace(record, id=sample_id, inputs=inputs, split=split, group=_film(record.id))


def _split_of(cell: str) -> str:
    if cell.lower() not in SPLIT_NAMES:
        raise ValueError(f"'{cell}' is no split. Write Train, Val or Test.")
    return SPLIT_NAMES[cell.lower()]


def _read_csv(place: Path, options: DataOptions) -> Contents | None:
    named = place.is_file() and place.name.lower().startswith("sfew")
    file = place if named else child(place, "sfew_2.0_labels.csv")
    if file is None:
        return None
    table = read_table(file, _CSV_COLUMNS).needing(*_CSV_COLUMNS)
    table = table.keep(table.convert(table.filled("original_split"), _split_of) != "test")
    splits = table.convert(table.filled("original_split"), _split_of)
    names, images = table.filled("image_name"), file.parent / "sfew2.0_images"
    labels = gold_labels(table, "emotion", {}, BASIC_SEVEN)
    ids = splits + "/" + labels + "/" + names
    table.refuse_repeats(ids, "image", "Keep one row for it.")
    refuse_absent_images(table, (images / name for name in names), images)
    records = [
        Record(i, Target(label), {"image": ImageFile(images / name)}, split, _film(name), path=name)
        for i, name, label, split in zip(ids, names, labels, splits, strict=True)
    ]
    return Contents(frames_as_scenes(records))


READER = Reader(
    name="sfew",
    title="SFEW 2.0",
    obtain="Ask its authors, who ran the EmotiW challenge.",
    layouts=(
        Layout(
            "CD-FER's annotated frames",
            "{Train,Val}/imgs/<class>/ beside Annotations/{Bboxs,Landmarks_5}/",
            partial(_read_parts, _annotated),
        ),
        Layout(
            "class folders",
            "{Train,Val}/<class>/*.png",
            partial(_read_parts, _plain),
            met_real_data=True,
        ),
        Layout(
            "aligned faces",
            "[{Train,Val}/]{Train,Val}_Aligned_Faces/<class>/*.png",
            partial(_read_parts, _aligned),
        ),
        Layout("label table", "sfew_2.0_labels.csv and sfew2.0_images/", _read_csv),
    ),
)
