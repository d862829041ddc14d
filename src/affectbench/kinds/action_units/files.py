"""Lists of action units, and scores per unit, in a predictions file."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from affectbench.core.action_units import format_units, parse_units, unit_name, unit_number
from affectbench.datasets.unit_lists import unit_lists
from affectbench.kinds.action_units.decisions import DEFAULT_THRESHOLD, unit_table
from affectbench.parsers import read_units
from affectbench.predictions.columns import Question, Rows
from affectbench.predictions.file import SCORES_ROLE, PredictionsFile
from affectbench.predictions.score_columns import Family
from affectbench.scoring.answers import each_text
from affectbench.store.record import ProtocolRecord

_UNIT_LIST = re.compile(r"(?i)au[\s_-]?\d|^\d+(?:\+\d+)+$")


def families(file: PredictionsFile) -> list[Family]:
    def meaning(key: str, word: str, expected: bool) -> str | None:
        return unit_name(unit) if (unit := unit_number(word)) else None

    # A softmax undoes a logarithm, and a sigmoid doesn't: only a logit is present from 0.
    found, _ = file.find_families(meaning)
    return [replace(family, logits="logit" in family.pattern) for family in found]


def units(file: PredictionsFile) -> pl.Series:
    """An empty list of units is an answer, unless the row gives a reason for having none."""
    listed = unit_lists(file.table, file.columns["prediction"])
    declined = file.text("failure").is_not_null() & (listed == "none")
    return pl.select(pl.when(~declined).then(listed)).to_series()


def _listed(cell: str) -> str:
    try:
        return format_units(parse_units(cell.removesuffix(".0")))
    except ValueError:
        return format_units(read_units(cell) or ())


def question(file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord) -> Question:
    scored = protocol.action_units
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
