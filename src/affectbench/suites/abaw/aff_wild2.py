"""Aff-Wild2 as the ABAW challenges give it: per task, a file for each video and a line per frame.

Its test labels are hidden, so its validation set serves as the split `test`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from affectbench.core.action_units import Units
from affectbench.core.errors import AmbiguousError, DataError, NotFoundError, counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.progress import track
from affectbench.core.records import Record, Source, Target
from affectbench.datasets.folders import child, files_in, given_root, subfolders
from affectbench.datasets.footage import labels_only
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageFile
from affectbench.tables.formats import read_text
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table, column_key

CLASSES = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise", "other")
UNITS = (1, 2, 4, 6, 7, 10, 12, 15, 23, 24, 25, 26)
_CROPS, _NOT_ANNOTATED = "cropped_aligned", "not_annotated"
# Each frame's target, or None where it is not annotated.
_Targets = list[Target | None]


@dataclass(frozen=True)
class _Task:
    """The middle word of its `folder` varies by year. `header` is that of its files."""

    folder: str
    header: tuple[str, ...]
    targets: Callable[[Table], _Targets]


def _numbers(table: Table, columns: list[str], valid: pl.Expr, wanted: str) -> pl.DataFrame:
    cells = pl.DataFrame([table.numbers(column) for column in columns])
    good = cells.select(pl.all_horizontal(valid.fill_null(False))).to_series()
    table.refuse(~good, lambda _: f"this is not {wanted}. Restore the file.")
    return cells


def _expressions(table: Table) -> _Targets:
    """The header names the codes, and each line has only one cell."""
    first, *others = table.headers
    filled = pl.any_horizontal(table.text(column).is_not_null() for column in others)
    table.refuse(pl.select(filled).to_series(), lambda _: "this is not one code. Restore the file.")
    valid = pl.all().is_in([float(code) for code in range(-1, len(CLASSES))])
    codes = _numbers(table, [first], valid, "a code from -1 to 7")[first].cast(int)
    targets = [*map(Target, CLASSES), None]
    return [targets[code] for code in codes]


def _values(table: Table) -> _Targets:
    wanted = "valence and arousal from -1 to 1, or -5 for a frame without"
    rows = _numbers(table, list(table.headers), pl.all() <= 1, wanted).iter_rows()
    return [
        Target(values={"valence": v, "arousal": a}) if min(v, a) >= -1 else None for v, a in rows
    ]


@cache
def _with_units(bits: int) -> Target:
    return Target(action_units=Units(frozenset(n for i, n in enumerate(UNITS) if bits >> i & 1)))


def _units(table: Table) -> _Targets:
    valid = (pl.all() <= 1) & (pl.all() % 1 == 0)
    cells = _numbers(table, list(table.headers), valid, "0, 1 or -1 for each unit").to_numpy()
    bits = np.where((cells < 0).any(axis=1), -1, cells @ 2 ** np.arange(len(UNITS))).astype(int)
    return [_with_units(row) if row >= 0 else None for row in bits.tolist()]


def _targets(file: Path, task: _Task) -> _Targets:
    """A line's place is its frame's number, so no line may be lost or passed over."""
    table = read_table(file, task.header)
    if list(table.headers) != list(map(column_key, task.header)):
        raise DataError(
            f"{file} must begin with the line {','.join(task.header)}. {table.list_columns()} "
            "Restore the file."
        )
    header = int(table.rows[0]) - 1
    if header > 1:  # A title above the header, or empty lines below it.
        above = enumerate(read_text(file).splitlines()[:header], 1)
        header = max((row for row, line in above if re.search("[A-Za-z]", line)), default=header)
    rows = np.insert(table.rows, 0, header)
    for gap in np.flatnonzero(np.diff(rows) != 1)[:1]:
        raise DataError(
            f"{file}, row {rows[gap] + 1}: this is no frame's label, so the frames after it "
            "can't be numbered. Restore the file."
        )
    return task.targets(table)


def _read_set(
    folder: Path, task: _Task, split: str, crops: Path | None, place: Path
) -> list[Record]:
    """Validation frames without an annotation get a split, so that predictions may name them."""
    if not (files := files_in(folder, [".txt"])):
        raise DataError(f"{folder} holds no .txt file of a video. Unpack the annotations there.")
    records, no_gold = [], Target()
    absent: dict[str, Source] = {"image": labels_only(place, f"{_CROPS}/")}
    no_metadata: dict[str, str] = {}  # Shared, as each dict weighs on two million records.
    for file in track(files, "Reading labels"):
        video = re.sub(r"_(?:left|right)$", "", file.stem)  # Two people in one video.
        for number, target in enumerate(_targets(file, task), 1):
            if target is None and split == "train":
                continue
            name = f"{file.stem}/{number:05}.jpg"
            inputs = {"image": ImageFile(f"{crops}/{name}")} if crops else absent
            gold, part = (no_gold, _NOT_ANNOTATED) if target is None else (target, split)
            records.append(Record(name, gold, inputs, part, video, metadata=no_metadata))
    return records


def _crops(place: Path, labels: Path, options: DataOptions) -> Path | None:
    if options.image_root:
        root = given_root(options.image_root)
        return child(root, _CROPS) or root
    found = child(place, _CROPS) or child(labels.parent, _CROPS)
    return found and (child(found, _CROPS) or found)


def _read(task: _Task, place: Path, options: DataOptions) -> Contents | None:
    near = (
        place,
        *subfolders(place),
        *(f for sub in subfolders(place) if sub.name.lower() != _CROPS for f in subfolders(sub)),
    )
    named = re.compile(rf"{task.folder.partition('_')[0]}_\w+_Challenge", re.IGNORECASE)
    folders = [f for f in near if f.is_dir() and named.fullmatch(f.resolve().name)]
    if not folders:
        return None
    if len(folders) > 1:
        raise AmbiguousError(
            f"{folders[0]} and {folders[1]} both hold this task's labels. Point --data at one of "
            "them, and --image-root at the crops."
        )
    [folder], crops = folders, _crops(place, folders[0], options)
    if not (validation := child(folder, "Validation_Set")):
        raise NotFoundError(
            f"{folder / 'Validation_Set'} is missing. Restore it from the data set."
        )
    records = _read_set(validation, task, "test", crops, place)
    others = sum(record.split == _NOT_ANNOTATED for record in records)
    message = f"Left out {counted(others, 'validation frame')} without an annotation."

    def read_training() -> list[Record]:
        training = child(folder, "Train_Set")
        return _read_set(training, task, "train", crops, place) if training else []

    notices = [Notice("not-annotated", message, "note")] if others else []
    return Contents(records, notices, read_training=read_training)


def _reader(task: _Task) -> Reader:
    described = (
        f"{task.folder}/{{Train_Set,Validation_Set}}/VIDEO.txt, and {_CROPS}/VIDEO/00001.jpg"
    )
    return Reader(
        name="aff-wild2",
        title="Aff-Wild2",
        obtain="Ask the organisers of the ABAW challenge (Kollias et al.). Research use.",
        layouts=(Layout("ABAW", described, partial(_read, task), takes_image_root=True),),
    )


READER = _reader(_Task("EXPR_Recognition_Challenge", tuple(map(str.title, CLASSES)), _expressions))
VALUES_READER = _reader(_Task("VA_Estimation_Challenge", ("valence", "arousal"), _values))
UNITS_READER = _reader(_Task("AU_Detection_Challenge", tuple(f"AU{n}" for n in UNITS), _units))
