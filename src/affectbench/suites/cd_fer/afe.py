"""AFE: Asian faces from films, as the CD-FER authors' loader reads it."""

import re
from pathlib import Path

from affectbench.core.emotions import as_code
from affectbench.core.errors import counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import (
    face_in,
    listed_boxes,
    points_in,
    refuse_absent_images,
)
from affectbench.datasets.folders import child
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.formats import read_text
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

_CODES = {
    "0": "neutral",
    "1": "happiness",
    "3": "surprise",
    "4": "sadness",
    "5": "disgust",
    "6": "fear",
    "9": "anger",
}
_LISTS = {"train": "train_list.txt", "validation": "val_list.txt"}
_FIRST_FIELDS = ("path", "left", "top", "right", "bottom")


def _open_list(file: Path) -> Table:
    """The label is the last field, after an unknown number of others."""
    first = next(iter(read_text(file).strip().splitlines()), "")
    fields = len(re.findall(r"[^\s,;]+", first))
    others = (f"field {number}" for number in range(len(_FIRST_FIELDS) + 1, fields))
    return read_table(file, names=(*_FIRST_FIELDS, *others, "label"))


def _code(cell: str) -> str:
    if as_code(cell) is None:
        raise ValueError(f"the label '{cell}' is not a whole number. Correct or remove the row.")
    return str(as_code(cell))


def _read_lists(place: Path, options: DataOptions) -> Contents | None:
    lists, images = child(place, "list"), child(place, "images")
    if not (lists and images and child(lists, _LISTS["train"])):
        return None
    records, skipped = [], []
    for split, name in _LISTS.items():
        if not (file := child(lists, name)):
            continue
        table = _open_list(file)
        paths = table.filled("path").str.replace_all("\\", "/", literal=True).str.strip_prefix("/")
        refuse_absent_images(table, (images / path for path in paths), images)
        codes = table.convert(table.filled("label"), _code)
        rows = zip(
            paths, paths.is_duplicated(), listed_boxes(table), codes, table.rows, strict=True
        )
        for path, repeated, box, code, number in rows:
            if code not in _CODES:
                skipped.append(code)
                continue
            points = points_in((place / "annos" / "landmark_5" / path).with_suffix(".txt"))
            sample_id = f"{split}/{path}#{number}" if repeated else f"{split}/{path}"
            inputs = face_in(images / path, box, points)
            records.append(Record(sample_id, Target(_CODES[code]), inputs, split))
    message = (
        f"Left out {counted(len(skipped), 'face')} of AFE whose code "
        f"({some(sorted(set(skipped)))}) is none of the seven emotions."
    )
    return Contents(records, [Notice("other-classes", message, "note")] if skipped else [])


READER = Reader(
    name="afe",
    citation="cd-fer",
    title="AFE",
    obtain=(
        "Ask the authors of CD-FER (github.com/HCPLab-SYSU/CD-FER-Benchmark). A faculty member "
        "must sign; non-commercial research."
    ),
    layouts=(
        Layout(
            "authors' lists",
            "list/{train,val}_list.txt, images/ and annos/landmark_5/",
            _read_lists,
        ),
    ),
)
