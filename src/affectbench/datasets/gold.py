"""The gold columns of a user's table: a class, action units, a reference text."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from affectbench.core.action_units import Units, format_units, parse_units, unit_number
from affectbench.core.records import Target
from affectbench.datasets.labels import gold_labels
from affectbench.tables.table import Table

GOLD_ROLES = {
    "aus": ("aus", "action_units", "gold_aus"),
    "unknown_aus": ("unknown_aus",),
    "reference": ("reference", "description"),
}
GOLD_COLUMNS = ("gold", *GOLD_ROLES)
_UNKNOWN_CODE = 9
_SURELY_UNITS = re.compile(r"(?i)au\s?\d|\d\s*[+, ]\s*\d")
# How pandas and R write the cells of a column per unit.
_SPELLED_CODES = {"true": "1", "false": "0", "na": None, "n/a": None, "nan": None}
_POINT_ZERO = re.compile(r"(?<=\d)\.0+(?!\w)")


@dataclass(frozen=True)
class Asked:
    """Which kinds of answer a benchmark scores."""

    label: bool = True
    units: bool = False
    text: bool = False

    def roles(self) -> dict[str, tuple[str, ...]]:
        """So that, elsewhere, a column named `description` stays metadata."""
        wanted = {"aus": self.units, "unknown_aus": self.units, "reference": self.text}
        return {role: headers for role, headers in GOLD_ROLES.items() if wanted[role]}

    def has_gold(self, columns: Mapping[str, str]) -> bool:
        return "reference" in columns if self.text else "gold" in columns or "aus" in columns


def unit_columns(table: Table) -> dict[int, str]:
    return {number: key for key in table.headers if (number := unit_number(key))}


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


def read_gold(
    table: Table,
    columns: Mapping[str, str],
    asked: Asked,
    codes: Mapping[int, str],
    classes: Collection[str] | None = None,
) -> pl.DataFrame:
    """`gold`, and those of `aus`, `unknown_aus` and `reference` that are asked for and there."""
    columns, found = (
        dict(columns),
        {"gold": pl.repeat(None, len(table), dtype=pl.String, eager=True)},
    )
    if asked.text:
        if "reference" not in columns:
            raise table.lacks("reference", "with the right text")
        found["reference"] = table.filled(columns["reference"])
    if asked.units and "gold" in columns and "aus" not in columns:
        cells = table.text(columns["gold"]).drop_nulls().unique()
        if not asked.label or any(map(_SURELY_UNITS.search, cells)):
            columns["aus"] = columns.pop("gold")
    if "aus" in columns:
        found |= {
            role: unit_lists(table, columns[role])
            for role in ("aus", "unknown_aus")
            if role in columns
        }
    elif asked.units and not asked.text:
        found |= _from_unit_columns(table)
    if asked.label and "gold" in columns:
        # Beside a text, some samples may lack a class.
        given = table.text(columns["gold"]).is_not_null() | (not asked.text)
        labels = gold_labels(table.keep(given), columns["gold"], codes, classes)
        found["gold"] = found["gold"].scatter(given.arg_true(), labels)
    elif asked.label and not asked.text:
        raise table.lacks("gold", "with the right class")
    return pl.DataFrame(found)


def _from_unit_columns(table: Table) -> dict[str, pl.Series]:
    """A column per unit: 1 present, 0 absent, 9 or empty unknown."""
    columns = unit_columns(table)
    if not columns:
        raise table.lacks("gold", "with a list of action units, nor columns such as AU12")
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
    rows = list(zip(*codes.values(), strict=True))

    def listed(code: int) -> pl.Series:
        marked = ([n for n, cell in zip(codes, row, strict=True) if cell == code] for row in rows)
        return pl.Series(map(format_units, marked), dtype=pl.String)

    return {"aus": listed(1), "unknown_aus": listed(_UNKNOWN_CODE)}


def targets_of(gold: pl.DataFrame) -> list[Target]:
    @cache
    def units(present: str | None, unknown: str | None) -> Units | None:
        return None if present is None else Units(parse_units(present), parse_units(unknown or ""))

    return [
        Target(row["gold"], units(row.get("aus"), row.get("unknown_aus")), row.get("reference"))
        for row in gold.iter_rows(named=True)
    ]


def gold_frame(targets: Sequence[Target]) -> pl.DataFrame:
    """The reverse of `targets_of`."""
    listed, coded = cache(format_units), [target.action_units for target in targets]
    columns = {"gold": [target.label for target in targets]}
    if any(coded):
        columns["aus"] = [listed(units.present) if units else None for units in coded]
        columns["unknown_aus"] = [listed(units.unknown) if units else None for units in coded]
    if any(target.text is not None for target in targets):
        columns["reference"] = [target.text for target in targets]
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def units_in(gold: pl.DataFrame) -> tuple[int, ...]:
    cells = gold["aus"].drop_nulls().unique() if "aus" in gold.columns else ()
    return tuple(sorted({number for cell in cells for number in parse_units(cell)}))
