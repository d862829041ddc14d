"""Class names and lists of action units out of a table's column."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from affectbench.core.action_units import format_units, parse_units
from affectbench.core.emotions import as_code, class_name, is_emotion, resolve
from affectbench.core.errors import did_you_mean
from affectbench.tables.table import Table

# What R, pandas and Excel write for a gap. Where the gold names the classes, it would become one.
_MISSING_VALUE = re.compile(r"na|n/a|nan|null|<na>|#n/a|#\S+[!?]")
_POINT_ZERO = re.compile(r"(?<=\d)\.0+(?!\w)")


def gold_labels(
    table: Table, column: str, codes: Mapping[int, str], classes: Collection[str] | None = None
) -> pl.Series:
    """Canonical names. Every row needs one, and with `classes` it must be among them."""
    cells = table.filled(column)
    are_codes = bool(codes) and any(as_code(cell) in codes for cell in cells.unique())

    def name_of(cell: str) -> str:
        name = resolve(class_name(cell, codes), classes or ())
        if classes is None and _MISSING_VALUE.fullmatch(name):
            raise ValueError(
                f"the gold label '{cell}' is a missing value. Fill it in, or remove the row."
            )
        if classes is None and are_codes and name not in codes.values() and not is_emotion(name):
            raise ValueError(f"the gold label '{cell}' is no code, as others are. Correct it.")
        if classes is not None and name not in classes:
            raise ValueError(
                f"the gold label '{cell}' is not a class of this benchmark ({', '.join(classes)})."
                f"{did_you_mean(name, classes)} Correct or remove the row."
            )
        return name

    return table.convert(cells, name_of)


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
