"""Finding the manifests of a folder: one for all samples, or some for each split."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from affectbench.core.emotions import canonical, is_emotion
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.folders import (
    SPLIT_WORDS,
    files_in,
    read_class_folders,
    split_folders,
    split_in,
    subfolders,
)
from affectbench.datasets.manifest import open_manifest, stored_pictures
from affectbench.datasets.reader import Contents
from affectbench.kinds.base import GoldTable, Kinds
from affectbench.kinds.columns import PREDICTION_HEADERS
from affectbench.tables.candidates import TieError, choose
from affectbench.tables.reading import TABLE_SUFFIXES
from affectbench.tables.table import NO_COLUMN, AbsentColumnError

_SURE = ("manifest", "index")
_MOST_LISTS = 20


def _opened(file: Path, options: DataOptions, kinds: Kinds) -> GoldTable | None:
    """A table with pictures and gold, unless it is the predictions or the metadata."""
    if options.metadata and file.resolve() == Path(options.metadata).resolve():
        return None
    try:
        gold = open_manifest(file, options, kinds)
    except AbsentColumnError as error:
        others = {role: header for role, header in options.columns.items() if role != error.role}
        return _opened(file, replace(options, columns=others), kinds)
    except TieError:
        # A tie matters only in a table that would be a manifest once it is settled.
        settled = dict.fromkeys(("gold", "group", "split", "fold"), NO_COLUMN)
        if _lists_samples(open_manifest(file, replace(options, columns=settled), kinds), options):
            raise
        return None
    except InputError:
        if file.stem.lower() in SPLIT_WORDS and file.suffix in (".csv", ".tsv"):
            raise  # A split that went missing would leave another to be scored.
        return None
    return gold if _lists_samples(gold, options) and any(k.has_gold(gold) for k in kinds) else None


def _lists_samples(gold: GoldTable, options: DataOptions) -> bool:
    answers = [h for role, h in options.columns.items() if role in ("prediction", "answer")]
    answered = any(map(gold.table.has, (*PREDICTION_HEADERS, "answer", *answers)))
    return not answered and bool("path" in gold.columns or stored_pictures(gold.table))


def _manifests_in(folder: Path, options: DataOptions, kinds: Kinds) -> dict[Path, GoldTable]:
    tables, lists = files_in(folder, TABLE_SUFFIXES), files_in(folder, [".txt"])
    if sure := [file for file in tables if file.stem.lower() in _SURE]:
        return {file: open_manifest(file, options, kinds) for file in sure}
    says_all = any(_has_classes(inner) for _, inner in split_folders(folder))
    tables += [] if says_all or len(lists) > _MOST_LISTS else lists
    found = {file: gold for file in tables if (gold := _opened(file, options, kinds))}
    for file in (file for file, gold in found.items() if gold.options.columns != options.columns):
        open_manifest(file, options, kinds)  # It refuses the header that this manifest lacks.
    return found


def _has_classes(folder: Path) -> bool:
    return any(is_emotion(inner.name) for inner in subfolders(folder))


def read_manifests(
    place: Path, options: DataOptions, kinds: Kinds, read: Callable[[GoldTable], Contents]
) -> Contents | None:
    if place.is_file():
        return read(open_manifest(place, options, kinds))
    found = _manifests_in(place, options, kinds)
    splits = {file: split_in(file.stem) for file in found}
    if not found:
        for name, folder in split_folders(place):
            inner = _manifests_in(folder, options, kinds)
            if not inner and _has_classes(folder):
                return None
            found, splits = found | inner, splits | dict.fromkeys(inner, name)
    elif len(set(splits.values()) - {None}) < 2:
        splits = dict.fromkeys(found)
    # The shards of a Parquet table are one table.
    tables = {f: f.name.split("-0")[0] if f.suffix == ".parquet" else f.name for f in found}
    for split in set(splits.values()):
        rivals = [tables[file] for file in found if splits[file] == split or not split]
        choose(rivals, where=place, role=f"the {split or 'only'} manifest", flag="--data")
    if not found:
        return None
    parts = {file: read(gold) for file, gold in found.items()}
    if len(parts) == 1 and not any(splits.values()):
        [(file, contents)] = parts.items()
        if file.stem.lower() not in _SURE:
            _refuse_beside_other_folders(file, contents.records)
        return contents
    return _pooled(place, parts, splits)


def _pooled(place: Path, parts: dict[Path, Contents], splits: dict[Path, str | None]) -> Contents:
    """Names start at `place`, and take their table's name too where they would clash."""
    ids = [(file.parent, record.id) for file, part in parts.items() for record in part.records]
    clash = len(set(ids)) < len(ids)
    records: list[Record] = []
    spelled: dict[str, str] = {}
    for file, part in parts.items():
        folder = "" if file.parent == place else f"{file.parent.name}/"
        prefix = folder + (f"{file.stem}/" if clash else "")
        for r in part.records:
            path = f"{prefix}{r.path}"
            group = (
                path
                if r.group == r.path
                else r.group and spelled.setdefault(r.group.lower(), r.group)
            )
            split = r.split or splits[file]
            records.append(replace(r, id=prefix + r.id, path=path, group=group, split=split))
    return Contents(records, [notice for part in parts.values() for notice in part.notices])


def _refuse_beside_other_folders(file: Path, records: list[Record]) -> None:
    """A table under any name may as well be a model's answers, or a list of some samples."""
    place = file.parent
    if not any(map(_has_classes, [place, *(folder for _, folder in split_folders(place))])):
        return
    listed = {record.path: record.target.label for record in records}
    in_folders = read_class_folders(place, {}, videos=True)[0]
    if not any(listed.values()):
        return
    for record in (r for r in in_folders if is_emotion(r.target.label or "")):
        if canonical(listed.get(record.id) or "") != record.target.label:
            raise TieError(
                f"{file} and the class folders beside it differ, as on {record.id}. To use the "
                "table, name it with --data. To use the folders, move the table away."
            )
