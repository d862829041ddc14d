"""A sheet with a row per micro-expression, or ready-made pictures of each clip's flow.

STSTNet's authors began the latter layout. A subject's `u_train` repeats the others' `u_test`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from affectbench.core.clips import MarkedClip
from affectbench.core.emotions import as_code
from affectbench.core.errors import AmbiguousError, DataError, LeakError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import CLIP, Record, Target
from affectbench.datasets.folders import child, given_root, read_class_folders, subfolders
from affectbench.datasets.footage import (
    ClipFiles,
    NoFootage,
    clips_of_rows,
    one_copy,
    subject_key,
)
from affectbench.datasets.frames import whole_numbers
from affectbench.datasets.manifest import identifiers
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.datasets.roles import split_names
from affectbench.datasets.sheet_search import ROLES, Sheet, find_sheets, only
from affectbench.tables.gold import gold_labels

CODES = {0: "negative", 1: "positive", 2: "surprise"}


def flow_layout(subjects: str, joint: str, codes: Mapping[int, str] = CODES) -> Layout:
    """Of the folders that match `subjects`. With `joint`, ids are those of the clips themselves."""

    def read(place: Path, options: DataOptions) -> Contents | None:
        while len(folders := subfolders(place)) == 1 and not child(folders[0], "u_test"):
            place = folders[0]
        records: dict[str, Record] = {}
        notices = []
        for folder in folders:
            name, tested = folder.name, child(folder, "u_test")
            if not (tested and re.fullmatch(subjects, name)):
                continue
            found, skipped = read_class_folders(tested, options.codes or codes)
            notices += skipped
            for one in found:
                clip = re.sub(f"^({re.escape(name)}_)+", "", Path(one.id).stem.strip())
                if (key := f"{name}{joint}{clip}") in records:
                    raise AmbiguousError(f"{folder} has two pictures of the clip {clip}. Keep one.")
                inputs = dict.fromkeys(("image", "flow"), one.inputs["image"])
                records[key] = Record(key, one.target, inputs, group=name)
        for flag in ("sampling", "detect"):
            if records and getattr(options, flag):
                raise DataError(f"{place} holds flow pictures, and no frames. Drop --{flag}.")
        return Contents([*records.values()], notices) if records else None

    described = "<subject>/u_test/<class or code>/<clip>.png, with u, v and strain as RGB"
    return Layout("flow pictures", described, read, met_real_data=True)


# The metadata that holds a clip's row number, for files that must keep the sheet's order.
SHEET_ROW = "sheet_row"
_OWN_ROLES = ROLES | {role: (role,) for role in ("id", "split", "fold")}
_MOST_REPAIRS_NAMED = 30
Ends = tuple[int, int] | None


@dataclass(frozen=True)
class Release:
    """A data set's habits: a pattern for its clips' names, and how it spells a subject's number."""

    clip_name: str
    subject: str
    classes: tuple[str, ...]
    id: Callable[[str, str], str] = lambda subject, name: name

    def spelled(self, subject: str) -> str:
        key = subject_key(subject)
        return self.subject.format(int(key)) if key.isdecimal() else subject

    def read(self, place: Path, options: DataOptions) -> Contents | None:
        if not (sheet := only(find_sheets(place, options, self.clip_name))):
            return None
        return self.contents(sheet, place, options, labels(sheet, options, self.classes))

    def contents(
        self, sheet: Sheet, place: Path, options: DataOptions, gold: Sequence[str | None]
    ) -> Contents:
        subjects = [self.spelled(name) for name in identifiers(sheet.table, sheet.columns["group"])]
        ids = list(map(self.id, subjects, _clip_names(sheet)))
        return _contents(sheet, place, options, ids, subjects, gold)


def labels(sheet: Sheet, options: DataOptions, classes: tuple[str, ...] | None) -> list[str]:
    if "gold" not in sheet.columns:
        raise sheet.table.lacks("gold", "with each clip's emotion")
    return gold_labels(sheet.table, sheet.columns["gold"], options.codes, classes).to_list()


def _clip_names(sheet: Sheet) -> list[str]:
    names = sheet.table.filled(sheet.columns["path"]).str.replace_all("\\", "/", literal=True)
    return names.str.strip_prefix("./").to_list()


def _ends(sheet: Sheet) -> Sequence[Ends]:
    table, columns = sheet.table, sheet.columns
    if columns.keys().isdisjoint(("onset", "offset")):
        return [None] * len(table)
    for role in {"onset", "offset"} - columns.keys():
        raise table.lacks(role, "with that frame's number")
    onsets, offsets = (whole_numbers(table, columns[role]) for role in ("onset", "offset"))
    table.refuse(
        pl.Series(offsets) < pl.Series(onsets),
        lambda row: f"the offset, {offsets[row]}, is before the onset, {onsets[row]}. Correct it.",
    )
    return list(zip(onsets, offsets, strict=True))


def _files(
    sheet: Path, place: Path, options: DataOptions, names: Sequence[str], subjects: Sequence[str]
) -> list[ClipFiles | None]:
    """Clips are sought below --image-root; else below the sheet's folder, else below `place`."""
    near = sheet.parent, place if place.is_dir() else place.parent
    for root in [given_root(options.image_root)] if options.image_root else dict.fromkeys(near):
        files = one_copy(clips_of_rows(root, names, subjects), options.detect)
        if any(found and not Path(n).is_absolute() for found, n in zip(files, names, strict=True)):
            break
    return files


def _contents(
    sheet: Sheet,
    place: Path,
    options: DataOptions,
    ids: Sequence[str],
    subjects: Sequence[str],
    gold: Sequence[str | None],
) -> Contents:
    """In the sheet's order."""
    table, columns, names, ends = sheet.table, sheet.columns, _clip_names(sheet), _ends(sheet)
    table.refuse_repeats(pl.Series(ids).str.to_lowercase(), "clip", "Keep one row for it.")
    written = table.text(columns["apex"]).to_list() if "apex" in columns else [None] * len(table)
    files = _files(table.path, place, options, names, subjects)
    used = {*columns.values(), CLIP}
    extra = table.others(used)
    extra[SHEET_ROW] = list(map(str, table.rows))
    records, repairs, has_apexes = [], [], any(written)
    for row, found in enumerate(files):
        apex, span = as_code(written[row] or ""), ends[row]
        if has_apexes and (apex is None or (span and not span[0] <= apex <= span[1])):
            repairs.append(f"{ids[row]} (row {table.rows[row]}, '{written[row] or ''}')")
        footage = found.footage if found else NoFootage(ids[row])
        inputs = {"clip": MarkedClip(footage, span, apex, bool(found and found.aligned))}
        metadata = {key: cell for key, values in extra.items() if (cell := values[row])}
        records.append(
            Record(ids[row], Target(gold[row]), inputs, group=subjects[row], metadata=metadata)
        )
    absent = [name for name, found in zip(ids, files, strict=True) if not found]
    _refuse_shared(files, subjects)
    return Contents(records, [*_notices(sheet, repairs, absent)])


def _refuse_shared(files: Sequence[ClipFiles | None], subjects: Sequence[str]) -> None:
    owners = Counter(found for found, _ in set(zip(files, subjects, strict=True)) if found)
    if shared := sorted(str(found.footage) for found, count in owners.items() if count > 1):
        raise LeakError(
            f"Rows of different subjects lead to the same frames: {some(shared, 3)}. Write each "
            "clip's folders before its name in the sheet."
        )


def _notices(sheet: Sheet, repairs: Sequence[str], absent: Sequence[str]) -> Iterator[Notice]:
    path = sheet.table.path
    yield from sheet.table.read_as(sheet.columns)
    if "onset" not in sheet.columns:
        message = (
            f"{path} gives no onset and offset, so each clip is taken whole. --column onset=HEADER "
            "names such a column."
        )
        yield Notice("clips-taken-whole", message, "note")
    if repairs:
        message = (
            f"{path} has no usable apex for {counted(len(repairs), 'clip')}, and the middle frame "
            f"stands in: {some(repairs, _MOST_REPAIRS_NAMED)}."
        )
        yield Notice("apex-repaired", message, "note")
    if absent:
        message = (
            f"No frames for {counted(len(absent), 'clip')} of {path}: {some(absent, 3)}. "
            "Predictions can be scored; in a run, these count as unreadable. If the clips lie "
            "elsewhere, --image-root names their folder."
        )
        yield Notice("frames-missing", message, "note")


def _own_ids(sheet: Sheet, subjects: Sequence[str]) -> list[str]:
    """The shortest form that tells all rows apart: the name, with its subject, with its onset."""
    if "id" in sheet.columns:
        return sheet.table.filled(sheet.columns["id"]).to_list()
    ids = names = _clip_names(sheet)
    if len(set(zip(subjects, names, strict=True))) > len(set(names)):
        ids = [f"{subject}/{name}" for subject, name in zip(subjects, names, strict=True)]
    if len(set(ids)) < len(ids):
        ids = [f"{i}@{ends[0]}" if ends else i for i, ends in zip(ids, _ends(sheet), strict=True)]
    return ids


def _read_own(place: Path, options: DataOptions) -> Contents | None:
    sheets = find_sheets(place, options, ".+", _OWN_ROLES)
    named = [one for one in sheets if one.table.path.stem.lower() in ("manifest", "index")]
    if not (sheet := only(named or sheets)):
        return None
    table, columns = sheet.table, sheet.columns
    subjects, gold = identifiers(table, columns["group"]).to_list(), labels(sheet, options, None)
    contents = _contents(sheet, place, options, _own_ids(sheet, subjects), subjects, gold)
    splits: list[str | None] = [None] * len(table)
    folds = splits
    if "split" in columns:
        splits = split_names(table, columns["split"]).to_list()
    elif "fold" in columns:
        folds = identifiers(table, columns["fold"]).to_list()
    placed = zip(contents.records, splits, folds, strict=True)
    records = [replace(record, split=split, fold=fold) for record, split, fold in placed]
    return Contents(records, contents.notices)


def clip_reader(name: str, title: str, obtain: str, *layouts: Layout) -> Reader:
    """These layouts look into wrapper folders by themselves."""
    return Reader(name, title, obtain, layouts, cropped=False, depth=0)


READER = clip_reader(
    "custom-micro",
    "your own clips",
    "Bring your own numbered frames or videos.",
    flow_layout(".+", "/", {}),
    Layout(
        "sheet",
        "a table with 'subject', 'filename', 'emotion', 'onset', 'apex' and 'offset', and below "
        "its folder a folder of numbered frames or a video for each filename",
        _read_own,
        met_real_data=True,
        takes_image_root=True,
    ),
)
