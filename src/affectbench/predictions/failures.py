"""How a predictions file marks the rows in which the model failed."""

import re

import polars as pl

from affectbench.kinds.columns import Family
from affectbench.tables.table import Table

# A failure whose cause the file doesn't name in our words.
OTHER = "other"
CAUSES = ("no_face", "no_stream", "unreadable")
_MARKS_FAILURE = re.compile(r"(?:^|_)(?:fail(?:ed|ure)?|err(?:or)?|exception|no_face)s?(?:_|$)")
_MARKS_SUCCESS = re.compile(r"(?:^|_)(?:succe\w+|ok|status|has_face|detected|found)$")
_NO = ("false", "no", "0", "0.0")
_NOTHING = (*_NO, "none", "null", "nan", "na", "n/a", "_", "ok", "success")


def marks_failures(table: Table, key: str) -> bool:
    """An `error` that holds amounts is a measure."""
    if not (_MARKS_FAILURE.search(key) or _MARKS_SUCCESS.search(key)):
        return False
    return bool(table.text(key).cast(pl.Float64, strict=False).is_in([0.0, 1.0]).all())


def placeholders(table: Table, scores: Family) -> pl.Series:
    """Among scores that are never negative, a row such as -1, -1, -1 marks a failure."""
    numbers = scores.numbers(table)
    low, high = numbers.min_horizontal(), numbers.max_horizontal()
    are_marks = numbers.width > 1 and (high > 0).any() and (low == high).filter(low < 0).all()
    return pl.select(pl.when((low < 0) & are_marks).then(pl.lit(OTHER))).to_series()


def causes(table: Table, key: str) -> pl.Series:
    """Why each row failed, or null. What scoring itself tallied says nothing against an answer."""
    cells = table.text(key).str.to_lowercase().str.replace_all(r"[\s-]", "_")
    failed = ~cells.is_in(_NOTHING)
    if _MARKS_SUCCESS.search(key) and not _MARKS_FAILURE.search(key):
        failed = cells.is_in(_NO) | cells.str.contains("fail|error|time_?out")
    ours = cells.is_in([*CAUSES, "unparsed", "outside_classes"])
    return pl.select(pl.when(ours).then(cells).when(failed).then(pl.lit(OTHER))).to_series()
