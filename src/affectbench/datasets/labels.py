"""Class names out of a table's column."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from affectbench.core.emotions import as_code, class_name, is_emotion, resolve
from affectbench.core.errors import did_you_mean
from affectbench.tables.table import Table

# What R, pandas and Excel write for a gap. Where the gold names the classes, it would become one.
_MISSING_VALUE = re.compile(r"na|n/a|nan|null|<na>|#n/a|#\S+[!?]")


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
