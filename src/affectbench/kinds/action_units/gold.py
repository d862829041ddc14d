"""Gold action units in a user's table: a list per row, or a column per unit."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from affectbench.core.action_units import format_units, unit_number
from affectbench.core.errors import some
from affectbench.core.notices import Notice
from affectbench.datasets.gold import GoldTable
from affectbench.datasets.unit_lists import unit_lists
from affectbench.tables.table import Table

_UNKNOWN_CODE = 9
_SURELY_UNITS = re.compile(r"(?i)au\s?\d|\d\s*[+, ]\s*\d")
_NAMES_A_UNIT = re.compile(r"(?<![a-z])(?:au|ua)_?0*(\d+)")
# How pandas and R write the cells of a column per unit.
_SPELLED_CODES = {"true": "1", "false": "0", "na": None, "n/a": None, "nan": None}


def unit_columns(gold: GoldTable) -> dict[int, str]:
    """In a predictions file, such columns are the model's scores."""
    headers = gold.table.headers if gold.is_manifest else ()
    return {number: key for key in headers if (number := unit_number(key))}


def claim_columns(gold: GoldTable, *, optional: bool) -> None:
    """A column headed `gold` or `label` holds units, unless it may be a class."""
    if "gold" not in gold.columns or "aus" in gold.columns:
        return
    cells = gold.table.text(gold.columns["gold"]).drop_nulls().unique()
    alone = gold.classes == () or len(gold.kinds) == 1
    meant = "gold" in gold.options.columns or optional or not unit_columns(gold)
    if any(map(_SURELY_UNITS.search, cells)) or (alone and meant):
        gold.columns["aus"] = gold.columns.pop("gold")
    elif alone:
        del gold.columns["gold"]


def read(gold: GoldTable, *, optional: bool) -> dict[str, pl.Series]:
    table, columns = gold.table, gold.columns
    if "aus" in columns:
        if _NAMES_A_UNIT.search(columns["aus"]):
            raise table.error(
                0,
                f"'{table.headers[columns['aus']]}' is one unit's column, and no list of units. "
                "Give --data a manifest whose gold is headed AU1, AU2 and so on.",
            )
        roles = (role for role in ("aus", "unknown_aus") if role in columns)
        return {role: unit_lists(table, columns[role]) for role in roles}
    if optional:
        return {}
    if not (per_unit := unit_columns(gold)):
        raise table.lacks("gold", "with a list of action units, nor columns such as AU12")
    codes = _codes(table, per_unit)
    gold.also_read["gold units"] = list(per_unit.values())
    gold.notices.extend(_warnings(table, codes))
    rows = list(zip(*codes.values(), strict=True))

    def listed(code: int) -> pl.Series:
        marked = ([n for n, cell in zip(codes, row, strict=True) if cell == code] for row in rows)
        return pl.Series(map(format_units, marked), dtype=pl.String)

    return {"aus": listed(1), "unknown_aus": listed(_UNKNOWN_CODE)}


def _codes(table: Table, columns: Mapping[int, str]) -> dict[int, pl.Series]:
    """1 is present, 0 absent, and 9 or empty unknown."""
    cells = [table.text(key).str.to_lowercase().replace(_SPELLED_CODES) for key in columns.values()]
    table = replace(table, frame=pl.DataFrame(cells))
    codes = {number: table.numbers(key).fill_null(_UNKNOWN_CODE) for number, key in columns.items()}
    for values in codes.values():
        table.refuse(
            ~values.is_in([0.0, 1.0, float(_UNKNOWN_CODE)]),
            lambda index, values=values: (  # type: ignore[misc]
                f"'{table.headers[values.name]}' holds {values[index]:g}. Write 1 for present, 0 "
                "for absent and 9 for unknown; turn intensities into these first."
            ),
        )
    return codes


def _warnings(table: Table, codes: Mapping[int, pl.Series]) -> Iterator[Notice]:
    named = ((header, _NAMES_A_UNIT.search(key)) for key, header in table.headers.items())
    if unread := [header for header, unit in named if unit and int(unit[1]) not in codes]:
        message = (
            f"These columns of {table.path.name} were not read as gold: {some(unread)}. To score "
            "such a unit, head its column as in AU12."
        )
        yield Notice("other-gold-column", message)
    cells = {cell for values in codes.values() for cell in values.unique()}
    if _UNKNOWN_CODE in cells and 0 not in cells:
        message = (
            f"{table.path.name} marks no unit as absent, so no false alarm can count. An empty "
            "cell means unknown: write 0 for an absent unit."
        )
        yield Notice("no-absent-aus", message)
