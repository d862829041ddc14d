"""DFME: the challenge release of 2024 in three sheets, or the full release in one."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.errors import AmbiguousError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.frames import whole_numbers
from affectbench.datasets.reader import Contents, Layout
from affectbench.datasets.sheet_search import Sheet, find_sheets
from affectbench.suites.micro.sheets import Release, clip_reader, labels

# In the order of the challenge's class ids.
CLASSES = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
COUNTS = {
    "train": dict(zip(CLASSES, (161, 100, 548, 265, 206, 278, 298), strict=True)),
    "test-a": dict(zip(CLASSES, (39, 34, 129, 62, 63, 46, 101), strict=True)),
    "test-b": dict(zip(CLASSES, (41, 37, 58, 38, 42, 35, 48), strict=True)),
}
FULL_CLIPS = 7_275

_RELEASE = Release(r"sub\d+_\d+", "sub{:04}", (*CLASSES, "others"))
_SHEET_NAMES = {
    "test-a": r"test[ _-]?(data[ _-]?)?a(?![a-z])|ccac2024[ _-]a$",
    "test-b": r"test[ _-]?(data[ _-]?)?b(?![a-z])|ccac2024[ _-]b$",
    "train": r"train",
}


def _filled_columns(sheet: Sheet) -> list[str]:
    """Those that hold the emotion. A sheet from the time of the contest has them empty, or not."""
    table = sheet.table
    present = [sheet.columns.get("gold", ""), "emotionid", "emotion_id"]
    return [key for key in present if key in table.headers and table.text(key).is_not_null().any()]


def _split_of(sheet: Sheet) -> str | None:
    stem = sheet.table.path.stem.lower()
    if stem == "ccac2024":
        return "train" if _filled_columns(sheet) else "test-a"
    return next((split for split, name in _SHEET_NAMES.items() if re.search(name, stem)), None)


def _challenge_labels(sheet: Sheet, split: str, options: DataOptions) -> list[str] | list[None]:
    table, filled = sheet.table, _filled_columns(sheet)
    if not filled and split != "train":
        return [None] * len(table)
    if not filled or filled[-1] == sheet.columns.get("gold"):
        return labels(sheet, options, CLASSES)
    by_id = [CLASSES[number] for number in whole_numbers(table, filled[-1], range(len(CLASSES)))]
    named = labels(sheet, options, CLASSES) if len(filled) > 1 else by_id
    table.refuse(
        pl.Series(named) != pl.Series(by_id),
        lambda row: (
            f"the emotion is {named[row]}, but '{table.headers[filled[-1]]}' says {by_id[row]}. "
            "Restore the file."
        ),
    )
    return named


def _challenge_sheets(place: Path, options: DataOptions) -> dict[str, Sheet]:
    """A sheet that --data names is taken for its split, and its neighbours for the others."""
    found = [(_split_of(s), s) for s in find_sheets(place, options, _RELEASE.clip_name)]
    if place.is_file() and (named := found[0][0]):
        beside = find_sheets(place.parent, options, _RELEASE.clip_name)
        found += [(split, sheet) for sheet in beside if (split := _split_of(sheet)) != named]
    sheets: dict[str, Sheet] = {}
    for split, sheet in found:
        if split and (first := sheets.setdefault(split, sheet)) is not sheet:
            raise AmbiguousError(
                f"{first.table.path} and {sheet.table.path} are both sheets of {split}. Point "
                "--data at the one that you want, or move the other away."
            )
    return sheets


def _read_challenge(place: Path, options: DataOptions) -> Contents | None:
    records: dict[str, Record] = {}
    notices: list[Notice] = []
    for split, sheet in _challenge_sheets(place, options).items():
        read = _RELEASE.contents(sheet, place, options, _challenge_labels(sheet, split, options))
        for row, record in enumerate(read.records):
            if twin := records.get(record.id):
                problem = f"{record.id} is also in the sheet of {twin.split}. Restore both files."
                raise sheet.table.error(row, problem)
            records[record.id] = replace(record, split=split)
        notices += read.notices
    return Contents(list(records.values()), notices) if records else None


def _read_full(place: Path, options: DataOptions) -> Contents | None:
    if not (read := _RELEASE.read(place, options)):
        return None
    others = [record.id for record in read.records if record.target.label == "others"]
    message = f"Left out {counted(len(others), 'clip')} labelled 'others': {some(others, 3)}."
    notices = [Notice("outside-protocol", message, "note")] if others else []
    kept = [record for record in read.records if record.target.label != "others"]
    return Contents(kept, [*read.notices, *notices])


READER = clip_reader(
    "dfme",
    "DFME",
    "Sign the authors' licence agreement at https://mea-lab-421.github.io.",
    Layout(
        "challenge release",
        "sheets with 'train', 'testA' and 'testB' in their names, and <Filename>/00109.png below",
        _read_challenge,
        met_real_data=True,
        takes_image_root=True,
    ),
    Layout(
        "full release",
        "one sheet, and <part>/micro/<emotion>/<Filename>/ or "
        "<part>/micro_static_aligned_croped/<emotion>/<Filename>/ with numbered frames",
        _read_full,
        takes_image_root=True,
    ),
)
