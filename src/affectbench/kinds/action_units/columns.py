"""Action units in a user's table: a list per row, or a column per unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from affectbench.core.action_units import format_units, parse_units, unit_name, unit_number
from affectbench.core.errors import AmbiguousError, TableError
from affectbench.kinds.action_units.decisions import DEFAULT_THRESHOLD, unit_table
from affectbench.kinds.base import GoldTable, each_text
from affectbench.kinds.columns import (
    SAYS_PREDICTED,
    SCORES_ROLE,
    AnswerTable,
    Family,
    Question,
    Rows,
    find_families,
    gold_marks,
    refuse_numbers,
)
from affectbench.parsers.units import read_units
from affectbench.tables.gold import unit_lists
from affectbench.tables.table import Table

# The units that have a column. Nobody looked for any other, whereas a list leaves none out.
CODED = "coded_aus"
_UNKNOWN_CODE = 9
_ENOUGH_ROWS = 8
_SURELY_UNITS = re.compile(r"(?i)au\s?\d|\d\s*[+, ]\s*\d")
_UNIT_LIST = re.compile(r"(?i)au[\s_-]?\d|^\d+(?:\+\d+)+$")
_NAMES_A_UNIT = re.compile(r"(?<![a-z])(?:au|ua)_?0*(\d+)")
# How pandas and R write an empty cell.
_SPELLED_CODES = dict.fromkeys(("na", "n/a", "nan"))


def unit_columns(gold: GoldTable) -> dict[int, str]:
    """In a predictions file a bare `AU1` is the model's score, unless `pred_AU1` is beside it."""
    keys = {key: key for key in gold.table.headers}
    if not gold.is_manifest:
        bare = {k: k for k in keys if f"pred_{k}" in keys or f"{k}_pred" in keys}
        keys = gold_marks(gold.table) or bare
    return {number: key for word, key in keys.items() if (number := unit_number(word))}


def _claim_columns(gold: GoldTable, *, optional: bool) -> None:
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


def read_gold(gold: GoldTable, *, optional: bool) -> dict[str, pl.Series]:
    _claim_columns(gold, optional=optional)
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
    if gold.is_manifest:
        _refuse_unread(table, per_unit)
    rows = list(zip(*codes.values(), strict=True))

    def listed(code: int) -> pl.Series:
        marked = ([n for n, cell in zip(codes, row, strict=True) if cell == code] for row in rows)
        return pl.Series(map(format_units, marked), dtype=pl.String)

    coded = pl.repeat(format_units(codes), len(table), eager=True)
    return {"aus": listed(1), "unknown_aus": listed(_UNKNOWN_CODE), CODED: coded}


def _codes(table: Table, columns: Mapping[int, str]) -> dict[int, pl.Series]:
    """1 is present, 0 absent, and 9 or empty unknown."""
    cells = [table.text(key).str.to_lowercase().replace(_SPELLED_CODES) for key in columns.values()]
    table = replace(table, frame=pl.DataFrame(cells))
    codes = {number: table.numbers(key) for number, key in columns.items()}
    has_zeros = any((values == 0).any() for values in codes.values())
    for values in codes.values():
        remedy = (
            ". Write 1 for present, 0 for absent and 9 for unknown; turn intensities into these "
            "first."
        )
        refuse_numbers(table, values, ~values.is_in([0.0, 1.0, float(_UNKNOWN_CODE)]), remedy)
        # Without a 0 no false alarm could count. In a few rows, it may lack by chance.
        if not ((values == 0).any() or (has_zeros and len(table) < _ENOUGH_ROWS)):
            table.refuse(
                values.is_null(),
                lambda _, key=values.name: (  # type: ignore[misc]
                    f"'{table.headers[key]}' is empty, and never 0. Write 0 where the unit is "
                    "absent, and 9 where it is unknown."
                ),
            )
    return {number: values.fill_null(_UNKNOWN_CODE) for number, values in codes.items()}


def _refuse_unread(table: Table, read: Mapping[int, str]) -> None:
    for key, header in table.headers.items():
        unit = _NAMES_A_UNIT.search(key)
        if unit and int(unit[1]) not in read and not SAYS_PREDICTED.search(key):
            cells = table.text(key).drop_nulls()
            if cells.is_in(["0", "1", "9", "0.0", "1.0"]).all():
                raise AmbiguousError(
                    f"{table.path}: '{header}' looks like the gold of one more unit. Head it "
                    f"AU{unit[1]}, or remove it."
                )


def families(file: AnswerTable) -> list[Family]:
    def meaning(key: str, word: str, expected: bool) -> str | None:
        return unit_name(unit) if (unit := unit_number(word)) else None

    # A softmax undoes a logarithm, and a sigmoid doesn't: only a logit is present from 0.
    found, _ = find_families(file, meaning)
    return [replace(family, logits="logit" in family.pattern) for family in found]


def units(file: AnswerTable) -> pl.Series:
    """An empty list of units is an answer, unless the row gives a reason for having none."""
    try:
        listed = unit_lists(file.table, file.columns["prediction"])
    except TableError as error:
        hint = " To go by the columns of scores, give --column prediction=none."
        raise TableError(f"{error}{hint * bool(families(file))}") from None
    declined = file.text("failure").is_not_null() & (listed == "none")
    return pl.select(pl.when(~declined).then(listed)).to_series()


def _listed(cell: str) -> str:
    try:
        return format_units(parse_units(cell.removesuffix(".0")))
    except ValueError:
        return format_units(read_units(cell) or ())


def question(file: AnswerTable, truth: pl.DataFrame, scored: Sequence[int]) -> Question:
    known = np.True_ if "unknown_aus" not in truth else ~unit_table(truth["unknown_aus"], scored)

    def present(family: Family) -> Rows:
        scores = np.nan_to_num(family.numbers(file.table).to_numpy())
        threshold = 0 if scores.min() < 0 else DEFAULT_THRESHOLD
        above = dict(zip(family.columns, (scores >= threshold).T, strict=True))
        absent = np.zeros(len(scores), bool)
        found: Rows = np.column_stack([above.get(unit_name(n), absent) for n in scored]) & known
        return found

    return Question(
        ("prediction", SCORES_ROLE, "answer"),
        unit_table(truth["aus"], scored) & known,
        lambda cell: cell == "none" or bool(_UNIT_LIST.search(cell)),
        lambda cells: unit_table(each_text(cells, _listed), scored) & known,
        present,
    )
