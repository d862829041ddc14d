"""Who is in each sample of the user's data: `--subjects`, and the table of `--metadata`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.errors import AmbiguousError, DataError, OptionError, counted, some
from affectbench.core.ids import IdIndex, loose
from affectbench.core.notices import Notice
from affectbench.core.options import NO_SUBJECTS, DataOptions
from affectbench.core.records import Record
from affectbench.datasets.manifest import GROUP_HEADERS, ROLES
from affectbench.datasets.roles import FOOTAGE, SURELY_PERSON, find_roles
from affectbench.tables.reading import read_table
from affectbench.tables.table import NO_COLUMN, Table, column_key

_NUMBERS_AND_WORDS = re.compile(r"(^-)?0*(\d+)(?:\.0+$)?|([^\W\d_]+)")


def names_people(records: Sequence[Record]) -> bool:
    """Where it does not, a group is at most a photo, a track or a video."""

    def is_person(record: Record) -> bool:
        keys = [key for key, value in record.metadata.items() if value == record.group]
        is_footage = any(key == "track" or FOOTAGE.fullmatch(key) for key in keys)
        is_named = any(map(SURELY_PERSON.fullmatch, keys))
        return is_named or not (is_footage or record.group == record.path)

    return all(record.group for record in records) and any(map(is_person, records))


def with_subjects(records: list[Record], options: DataOptions) -> list[Record]:
    """The records, with the people that `--subjects` finds in their paths as groups."""
    repeated = len({record.group for record in records}) < len(records)
    if options.subjects == NO_SUBJECTS and repeated and names_people(records):
        raise OptionError(
            "--subjects none says that no person appears twice, but the data names people who "
            f"do, such as '{records[0].group}'. Drop it, or add --column group=none."
        )
    if not options.subjects_in_paths:
        return records
    pattern, spelled, named = re.compile(options.subjects or ""), dict[str, str](), []
    for record in records:
        found = pattern.search(record.path or record.id)
        if not (found and found[1]):
            raise OptionError(
                f"--subjects '{pattern.pattern}' finds no person in '{record.path or record.id}'. "
                "Give a pattern whose first group matches in every path."
            )
        named.append(replace(record, group=spelled.setdefault(found[1].casefold(), found[1])))
    pairs = {(record.group, record.target.label) for record in named}
    are_classes = len(spelled) == len(pairs) == len({label for _, label in pairs}) > 1
    if are_classes or len(spelled) == len({record.path or record.id for record in named}):
        raise OptionError(
            f"--subjects '{pattern.pattern}' finds {some(spelled.values(), 3)}: one for each class "
            "or file. Correct the pattern, or say --subjects none if no person appears twice."
        )
    return named


def refuse_alike(role: str, names: Iterable[str | None], where: object) -> None:
    """Groups or folds that differ only in leading zeros or punctuation, as `01` and `1` do."""
    alike = defaultdict(list)
    for name in sorted({name for name in names if name}):
        alike[tuple(_NUMBERS_AND_WORDS.findall(name.casefold()))].append(f"'{name}'")
    if pairs := [" and ".join(names) for names in alike.values() if len(names) > 1]:
        raise AmbiguousError(
            f"{where} has the {role}s {some(pairs, 3)}. If they are one {role}, give them one "
            "spelling. If not, give them names that differ in a letter or a number."
        )


METADATA_ROLES = ("key",)
_KEY_HEADERS = ("id", *ROLES["path"], *GROUP_HEADERS)


def join_metadata(records: list[Record], options: DataOptions) -> tuple[list[Record], list[Notice]]:
    """Records with the table's columns as metadata. Joined by id, it may also give the group."""
    if not options.metadata:
        return records, []
    file = Path(options.metadata)
    table = read_table(file, [*_KEY_HEADERS, *options.columns.values()], sheet=options.sheet)
    named = table.assign({"key": _KEY_HEADERS}, options.columns)
    found = find_roles(table, {}, replace(options, columns={}), () if named else ("path",))
    key = named.get("key") or found.get("path", table.frame.columns[0])
    rows, by_group = _rows_of(records, table, key)
    # The row numbers of a table of people may well match some files' names.
    for people in (
        [] if by_group or "key" in options.columns else filter(table.has, GROUP_HEADERS[1:])
    ):
        names = table.names(people)
        pairs = ((r.group, names[n]) for r, n in zip(records, rows, strict=True) if n is not None)
        if any(group and name and loose(group) != loose(name) for group, name in pairs):
            raise DataError(
                f"{file}: joined by '{table.headers[key]}', its '{table.headers[people]}' is not "
                f"the data's. Name the column to join on: --column key={table.headers[people]}."
            )
    asked, has_people = column_key(options.columns.get("group", "")), names_people(records)
    if asked not in ("", NO_COLUMN) and not any(record.group for record in records):
        table.assign({"group": ()}, options.columns)  # Refuses a header that no table has.
    values = table.others([key])
    group_column = asked if asked in values else None
    if not (asked or by_group or has_people or options.subjects_in_paths):
        group_column = find_roles(table, {"key": key}, options, ["group"]).get("group")
        if FOOTAGE.fullmatch(group_column or "") and all(record.group for record in records):
            group_column = None
    group = values.get(group_column or "")
    joined, unmatched = [], []
    for record, row in zip(records, rows, strict=True):
        if group and (row is None or not group[row]):
            raise DataError(f"{file} gives no group for {record.id}. Give every sample one.")
        if row is None:
            unmatched.append(record.id)
            joined.append(record)
            continue
        own = {column: cell for column, cells in values.items() if (cell := cells[row])}
        own_group = group[row] if group else record.group
        joined.append(replace(record, group=own_group, metadata={**own, **record.metadata}))
    message = f"{file} has no row for {counted(len(unmatched), 'sample')}: {some(unmatched, 3)}."
    notices = table.read_as({"key": key, "group": group_column or ()})
    return joined, notices + [Notice("metadata-missing", message, "note")] * bool(unmatched)


def _rows_of(records: Sequence[Record], table: Table, key: str) -> tuple[list[int | None], bool]:
    """Each record's row, and whether the keys are groups."""
    keys = table.filled(key)
    table.refuse_repeats(pl.Series([loose(name) for name in keys]), "key", "Keep one row for it.")
    position = {loose(name): row for row, name in enumerate(keys)}
    by_group = [position.get(loose(record.group)) if record.group else None for record in records]
    index = IdIndex(records)
    found = {ids[0]: row for row, name in enumerate(keys) if len(ids := index.find(name)) == 1}
    by_id = [found.get(record.id) for record in records]
    if not found and all(row is None for row in by_group):
        raise DataError(
            f"{table.path}: no value of '{table.headers[key]}' ({some(keys, 3)}) is an id or a "
            "group of the data. Name the column to join on with --column key=HEADER."
        )
    # Numbered subjects and numbered samples look alike: the header decides, else the better fit.
    better = by_group.count(None) <= by_id.count(None)
    names_group = key in GROUP_HEADERS and any(row is not None for row in by_group)
    return (by_group, True) if names_group or better else (by_id, False)
