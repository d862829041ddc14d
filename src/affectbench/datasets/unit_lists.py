"""Lists of action units out of a table's column."""

import re

import polars as pl

from affectbench.core.action_units import format_units, parse_units
from affectbench.tables.table import Table

_POINT_ZERO = re.compile(r"(?<=\d)\.0+(?!\w)")


def unit_lists(table: Table, column: str) -> pl.Series:
    """In one spelling. An empty cell is a face without action units."""
    cells = table.text(column).fill_null("none")
    return table.convert(cells, _as_unit_list)


def _as_unit_list(cell: str) -> str:
    plain = _POINT_ZERO.sub("", cell)
    entries = re.findall(r"[^\s,;\[\]()'\"]+", plain.lower())
    # Read as units, the row 0,1,0,1 would be AU1.
    if len(entries) > 1 and ({"0", "none", "null"} & {*entries} or {*entries} == {"1"}):
        raise ValueError(
            f"'{cell}' looks like a value per unit. List only the units that are present, as in "
            "AU1,AU4, or give each a column such as AU12."
        )
    return format_units(parse_units(plain))


def refuse_absent_lists(table: Table, column: str) -> None:
    """In JSON, an empty list says that no unit is present. A null or a lost key says nothing."""
    table.refuse(
        table.frame[column].is_null(),
        lambda _: f"'{table.headers[column]}' is absent or null. List the units, or write [].",
    )
