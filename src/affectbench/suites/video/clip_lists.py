"""Data sets that list their clips in label files, and keep each as frames or as a video."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.clips import MarkedClip
from affectbench.core.errors import InputError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.clip_files import ClipFiles, clips_of_rows, one_copy
from affectbench.datasets.folders import child
from affectbench.datasets.footage import FrameFolder, NoFootage, labels_only
from affectbench.datasets.reader import Contents
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

FOLDS = ("1", "2", "3", "4", "5")


def descend(place: Path | None, *names: str) -> Path | None:
    """The entry at the end of these names, in any letter case."""
    for name in names:
        place = place and child(place, name)
    return place


def required(folder: Path, *names: str) -> Path:
    if found := descend(folder, *names):
        return found
    raise InputError(f"{folder.joinpath(*names)} is missing. Restore it from the data set.")


def headed_table(file: Path, *columns: str) -> Table:
    table = read_table(file, columns)
    if absent := [name for name in columns if not table.has(name)]:
        raise InputError(f"{file} has no '{absent[0]}'. {table.list_columns()} Restore the file.")
    return table


def clip_numbers(table: Table, column: str) -> pl.Series:
    """Five digits, as in the frames' folders, also after a spreadsheet has dropped the zeros."""
    names = table.filled(column)
    numbers = names.str.extract(r"(?i)^0*([0-9]{1,9})(?:\.0|\.mp4)?$")
    table.refuse(
        numbers.is_null(), lambda row: f"'{names[row]}' is no clip's number. Restore the row."
    )
    return numbers.str.zfill(5)


Listed = tuple[Table, pl.Series, pl.Series, str]


def listed_records(lists: Iterable[Listed], role: str) -> list[Record]:
    """From each table with its clips, their classes, and its `role`: a split or a fold."""
    records, seen = [], dict[str, tuple[Table, int]]()
    for table, names, labels, part in lists:
        for row, (name, label) in enumerate(zip(names, labels, strict=True)):
            first, first_row = seen.setdefault(name, (table, row))
            if first is not table or first_row != row:
                raise table.error(
                    row, f"the clip {name} is in {first.where(first_row)} too. Restore the files."
                )
            split, fold = (part, None) if role == "split" else (None, part)
            records.append(Record(name, Target(label), {}, split, fold=fold))
    return records


def as_clip(files: ClipFiles) -> MarkedClip:
    """Folders of frames hold faces that somebody has cut out, and videos whole scenes."""
    return MarkedClip(files.footage, aligned=isinstance(files.footage, FrameFolder))


def with_clips(
    records: Sequence[Record], place: Path, options: DataOptions, usual: Sequence[str] = ()
) -> Contents:
    """Clips are sought under --image-root, else the first `usual` folder, else all of `place`."""
    present = (descend(place, *folder.split("/")) for folder in usual)
    root = Path(options.image_root or next(filter(None, present), place))
    if not root.is_dir():
        raise InputError(f"--image-root {root} is no folder. Name the one that holds the clips.")
    ids = [record.id for record in records]
    found = one_copy(clips_of_rows(root, ids, [""] * len(ids)), None)
    absent = [name for name, files in zip(ids, found, strict=True) if files is None]
    if len(absent) == len(ids):
        clips = [MarkedClip(labels_only(root, "the clips"))] * len(ids)
        message = "This copy has labels but no clips: enough to score, not to run a model."
        notices = [Notice("frames-missing", message, "note")]
    else:
        pairs = zip(ids, found, strict=True)
        clips = [as_clip(files) if files else MarkedClip(NoFootage(name)) for name, files in pairs]
        notices = [Notice("read-as", f"The clips are those under {root}.", "note")]
        message = (
            f"No frames and no video for {counted(len(absent), 'listed clip')}: {some(absent, 3)}. "
            "In a run, these count as unreadable."
        )
        notices += [Notice("frames-missing", message, "note")] if absent else []
    both = zip(records, clips, strict=True)
    return Contents([replace(record, inputs={"clip": clip}) for record, clip in both], notices)
