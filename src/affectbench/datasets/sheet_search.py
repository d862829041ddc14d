"""Telling a sheet of clips from the other tables that lie around it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import DataNotFoundError, InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import CLIP
from affectbench.datasets import manifest
from affectbench.datasets.footage import tree
from affectbench.datasets.roles import find_roles
from affectbench.kinds.columns import GOLD_HEADERS, PREDICTION_HEADERS
from affectbench.tables.candidates import TieError, choose
from affectbench.tables.table import Roles, Table

ROLES = {
    "path": (*manifest.ROLES["path"], "video", CLIP),
    "group": manifest.GROUP_HEADERS,
    "gold": ("estimated_emotion", "estimatedemotion", *GOLD_HEADERS),
    "onset": ("onsetframe", "onset_frame", "onset", "onsetf", *manifest.ROLES["first_frame"]),
    "apex": ("apexframe", "apex_frame", "apex", "apexf"),
    "offset": ("offsetframe", "offset_frame", "offset", "offsetf", *manifest.ROLES["last_frame"]),
}
_MARKS = {"onset": "onset|start|begin", "apex": "apex|peak", "offset": "offset|(?:^|_)end"}
_SUFFIXES = (".xlsx", ".xls", ".ods", ".csv", ".tsv")
_SEARCH_DEPTH, _LARGEST_BYTES = 2, 10**7


@dataclass(frozen=True)
class Sheet:
    """`columns` maps roles to the table's columns."""

    table: Table
    columns: Mapping[str, str]


def _sheet(table: Table, roles: Roles, options: DataOptions) -> Sheet:
    columns = table.assign(roles, manifest.own_columns(table, options))
    # DFME's reader checks its class ids against the names by itself.
    settled = {"path", *["gold"] * any(map(table.has, ("emotionid", "emotion_id")))}
    columns = find_roles(table, columns, options, roles.keys() - settled)
    for role, words in _MARKS.items():
        if role in roles and role not in {*columns, *options.columns}:
            keys = [
                key
                for key in table.headers
                if re.search(words, key) and key not in columns.values()
            ]
            keys = [key for key in keys if not re.search(r"time|sec|_m?s$", key)]
            keys = [key for key in keys if table.text(key).str.contains(r"^\d+$").any()]
            flag = f"--column {role}=HEADER"
            if key := choose(keys, where=table.path, role=f"the {role}", flag=flag):
                columns[role] = key
    for role, purpose in (("path", "that names each clip"), ("group", "with each clip's subject")):
        if role not in columns:
            raise table.lacks(role, purpose)
    return Sheet(table, columns)


def _fits(table: Table, roles: Roles, options: DataOptions, clip_name: str) -> bool:
    mapped = {role: header for role, header in options.columns.items() if table.has(header)}
    found = table.assign(roles, mapped)
    answered = any(map(table.has, PREDICTION_HEADERS))
    if answered or "path" not in found or found.keys().isdisjoint(("gold", "onset")):
        return False
    return 2 * table.text(found["path"]).str.contains(f"(?i)^{clip_name}$").sum() > len(table)


def find_sheets(
    place: Path, options: DataOptions, clip_name: str, roles: Roles = ROLES
) -> list[Sheet]:
    """The file `place`, or the sheets up to two folders down whose clips match `clip_name`."""
    if place.is_file():
        return [_sheet(manifest.read_for_roles(place, roles, options), roles, options)]
    files = [
        folder / name
        for folder, names in tree(place, _SEARCH_DEPTH)
        for name in sorted(names)
        if name.lower().endswith(_SUFFIXES)
    ]
    second = options.metadata and Path(options.metadata).resolve()
    tables, errors = [], []
    for file in files:
        if file.is_file() and file.stat().st_size < _LARGEST_BYTES and file.resolve() != second:
            try:
                tables.append(manifest.read_for_roles(file, roles, options))
            except InputError as error:
                errors.append(error)
    tables = [table for table in tables if _fits(table, roles, options, clip_name)]
    if errors and not tables:
        if several := [error for error in errors if isinstance(error, TieError)]:
            raise several[0]
        raise DataNotFoundError(f"{place} holds no sheet of clips that can be read. {errors[0]}")
    marked = [table for table in tables if any(map(table.has, roles["onset"]))]
    return [_sheet(table, roles, options) for table in marked or tables]


def only(sheets: Sequence[Sheet]) -> Sheet | None:
    named = {str(sheet.table.path): sheet for sheet in sheets}
    return named.get(
        choose(named, where="the data", role="the sheet of clips", flag="--data") or ""
    )
