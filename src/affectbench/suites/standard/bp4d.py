"""BP4D-Spontaneous: per frame and action unit, 0 for absent, 1 for present and 9 for unknown."""

import re
from functools import cache
from pathlib import Path

import polars as pl

from affectbench.core.action_units import Units
from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.folders import child, files_in
from affectbench.datasets.frames import (
    find_frames,
    frame_numbers,
    missing_notices,
    parts_by_subject,
    whole_numbers,
)
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.video import FrameFile
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

CONVENTIONAL_UNITS = (1, 2, 4, 6, 7, 10, 12, 14, 15, 17, 23, 24)
UNITS = tuple(
    sorted((*CONVENTIONAL_UNITS, 5, 9, 11, 16, 18, 19, 20, 22, 27, 28, 30, 32, 34, 38, 39))
)
FRAMES = {"part1": 50_631, "part2": 50_182, "part3": 46_034}
PARTS = parts_by_subject(
    [
        [*(f"F{number:03}" for number in women), *(f"M{number:03}" for number in men)]
        for women, men in (
            ((1, 2, 8, 9, 10, 16, 18, 23), (1, 4, 7, 8, 12, 14)),
            ((3, 5, 11, 13, 20, 22), (2, 5, 10, 11, 13, 16, 17, 18)),
            ((4, 6, 7, 12, 14, 15, 17, 19, 21), (3, 6, 9, 15)),
        )
    ]
)
_ABSENT, _PRESENT, _UNKNOWN = _CODES = "019"
_LABEL_FILE = re.compile(r"(?i)([FM]\d{3})_(T\d+)\.csv")
_FRAME_FOLDER = re.compile(r"(?i)(?:^|/)([FM]\d{3})[/_](T\d+)$")


@cache
def _target(codes: str) -> Target:
    def coded(wanted: str) -> frozenset[int]:
        return frozenset(unit for unit, code in zip(UNITS, codes, strict=True) if code == wanted)

    return Target(action_units=Units(coded(_PRESENT), coded(_UNKNOWN)))


def _targets(table: Table) -> list[Target]:
    """A unit without a column is unknown."""
    frame = table.frame
    columns = [str(unit) for unit in UNITS if table.has(str(unit))]
    clean = frame.select(pl.col(columns).is_in(list(_CODES)).all())
    for column in (column for column in columns if not clean[column][0]):
        numbers = whole_numbers(table, column, [int(code) for code in _CODES])
        frame = frame.with_columns(pl.Series(column, numbers).cast(pl.String))
    cells = [pl.col(str(unit)) if str(unit) in columns else pl.lit(_UNKNOWN) for unit in UNITS]
    return [_target(codes) for codes in frame.select(pl.concat_str(cells)).to_series()]


def _read_labels(file: Path) -> dict[int, Target]:
    needed = [str(number) for number in (0, *CONVENTIONAL_UNITS)]
    table = read_table(file, needed)
    if absent := [column for column in needed if not table.has(column)]:
        raise DataError(
            f"{file} has no column {absent[0]}. Its first row must be 0,1,2,...: the frame "
            "number, then the action units. Restore the file."
        )
    return dict(zip(frame_numbers(table, "0"), _targets(table), strict=True))


def _read_official(place: Path, options: DataOptions) -> Contents | None:
    coding = child(place, "AUCoding")
    if coding is None:
        return None
    files = files_in(child(coding, "AU_OCC", "AUCoding") or coding)
    named = [(file, match) for file in files if (match := _LABEL_FILE.fullmatch(file.name))]
    if not named:
        return None
    frames = find_frames(place, _FRAME_FOLDER)
    records, missing = [], []
    for file, match in named:
        subject, task = (part.upper() for part in match.groups())
        if subject not in PARTS:
            raise DataError(
                f"{file} is of none of BP4D's 41 subjects. Remove it, or use custom/au."
            )
        images, metadata = frames.get(f"{subject}/{task}", {}), {"task": task}
        for number, target in _read_labels(file).items():
            name, image = f"{subject}/{task}/{number}", images.get(number)
            if image is None:
                missing.append(name)
                image = place / f"{name}.jpg"
            inputs, path = {"image": FrameFile(image)}, f"{subject}/{task}/{image.name}"
            records.append(
                Record(name, target, inputs, PARTS[subject], subject, path=path, metadata=metadata)
            )
    return Contents(records, missing_notices(missing, frames))


READER = Reader(
    name="bp4d",
    title="BP4D",
    obtain="Ask its authors (Zhang et al. 2014, Binghamton University). Research use.",
    layouts=(
        Layout(
            "official release",
            "AUCoding/[AU_OCC/]F001_T1.csv, and F001/T1/<number>.jpg below the same folder",
            _read_official,
        ),
        facial_r1_lines.layout("bp4d"),
    ),
    cropped=False,
)
