"""Classes, and scores per class, in a predictions file."""

import difflib
import re

import numpy as np
import polars as pl

from affectbench.core.emotions import as_code, class_name, is_emotion, resolve
from affectbench.core.errors import InputError, some
from affectbench.core.probabilities import sum_to
from affectbench.kinds.labels.decisions import positions
from affectbench.kinds.labels.words import ClassWords
from affectbench.parsers.labels import read_label
from affectbench.parsers.ratings import top_rated
from affectbench.predictions.columns import Question, Rows
from affectbench.predictions.file import SCORES_ROLE, PredictionsFile
from affectbench.predictions.score_columns import Family, completed, is_number
from affectbench.scoring.answers import each_text, in_order
from affectbench.store.record import ProtocolRecord
from affectbench.tables.table import column_key

_LOWER_IS_BETTER = re.compile(r"(?:^|_)(?:dist(?:ance)?|rank|nll|loss|cost|err(?:or)?)s?(?:_|$)")
_OWN_SCORE = re.compile(r"(?<=[^\W\d])\W+(?:\d*\.\d+|\d+ ?%)\W*$")


def families(file: PredictionsFile, classes: tuple[str, ...]) -> list[Family]:
    """Each class's column is a header that names it, as in `happy`, `p_happy` or a code."""
    table, codes = file.table, file.options.codes
    by_key = {column_key(name): name for name in classes}

    def meaning(key: str, word: str, expected: bool) -> str | None:
        code = as_code(word) if expected else None
        if code is not None and codes and code not in codes:
            raise InputError(
                f"{table.path} has a column '{table.headers[key]}', and --classes names no code "
                f"{code}. Name every code, as in --classes 1=a,2=b."
            )
        name = resolve(by_key.get(word, word) if code is None else codes.get(code, word), classes)
        return name if name in classes or name in codes.values() or is_emotion(name) else None

    found, others = file.find_families(meaning)
    usual = {name for family in found if family.is_usual for name in family.columns}
    for name in set(classes) - usual if usual else ():
        for near in difflib.get_close_matches(name, others, n=1, cutoff=0.75):
            raise InputError(
                f"{table.path} has no score column for {name}, but one named "
                f"'{table.headers[near]}'. Correct the header."
            )
    found = [completed(file.table, family, others, file.named.get(SCORES_ROLE)) for family in found]
    return [f for f in found if len(f.columns) > 1 or (f.is_usual and len(usual) > 1)]


def _holds_scores(entries: list[str]) -> bool:
    """A ranking of codes has no fractions and no repeats; a row of scores or a one-hot row has."""
    if not all(map(is_number, entries)):
        return False
    if len(entries) == 1:
        return as_code(entries[0]) is None
    return len(set(entries)) < len(entries) or not all(map(str.isdecimal, entries))


def _first_class(cell: str, codes: dict[int, str], classes: tuple[str, ...]) -> str:
    """The class that a cell names, or that its ranking begins with. Raises ValueError."""
    for name in (cell, _OWN_SCORE.sub("", cell)):
        if (whole := resolve(name, classes)) in classes:
            return whole
    if rated := top_rated(cell, classes):
        return rated[0] or ""
    if as_code(cell) is not None:
        return resolve(class_name(cell, codes), classes)
    entries = [entry.strip(" '\"") for entry in cell.strip("[]()").split(",")]
    if _holds_scores(entries):
        raise ValueError(
            f"the prediction '{cell}' holds numbers. Give a class name, or one column of scores "
            "per class."
        )
    return resolve(class_name(entries[0], codes), classes)


def labels(file: PredictionsFile, protocol: ProtocolRecord) -> pl.Series:
    table, classes, codes = file.table, protocol.classes, file.options.codes
    cells = table.text(file.columns["prediction"])
    found = table.convert(cells, lambda cell: _first_class(cell, codes, classes)).replace("", None)
    counted = ClassWords.of(file.scoring, classes).in_names(found)
    outside = found.is_not_null() & ~counted.is_in(classes).fill_null(False)
    if 2 * int(outside.sum()) > len(table) and not file.scores.columns:
        raise table.error(
            outside.arg_true()[0],
            f"most predictions ({some(found.filter(outside).unique(maintain_order=True))}) are not "
            f"among the classes ({', '.join(classes)}). Check the benchmark and the column "
            "(--column prediction=HEADER), or name their classes with --class-words.",
        )
    return found


def question(file: PredictionsFile, truth: pl.DataFrame, classes: tuple[str, ...]) -> Question:
    codes = file.options.codes

    def named(cell: str) -> str | None:
        try:
            return name if (name := _first_class(cell, codes, classes)) in classes else None
        except ValueError:
            return None

    def marked(names: pl.Series) -> Rows:
        """A column per class, and a last one for any other answer."""
        rows: Rows = np.eye(len(classes) + 1, dtype=bool)[positions(names, classes)]
        return rows

    def read(cell: str) -> str | None:
        return named(cell) or read_label(cell, classes)

    def top(family: Family) -> Rows:
        """Each tied class, and beside an extra class the best that masking would leave."""
        scores = np.nan_to_num(family.numbers(file.table).to_numpy(), nan=-np.inf)
        own = in_order(scores, list(family.columns), classes)
        best, equal = own.max(axis=1), (scores == scores[:, :1]).all(axis=1)
        rows = (own == best[:, None]) & (~equal | (best > 0))[:, None]
        return np.column_stack([rows, equal | (best < scores.max(axis=1))])

    def doubt(answers: Rows, family: Family | None) -> str | None:
        if not family or family.logits:
            return None
        scores = np.nan_to_num(family.numbers(file.table).to_numpy())
        lowest = pl.Series(list(family.columns)).gather(scores.argmin(axis=1))
        gain = (lowest == truth["gold"]).sum() - (answers & marked(truth["gold"])).sum()
        is_reversed = gain > 2 * np.sqrt(len(scores)) and not sum_to(scores, 1)
        if is_reversed or _LOWER_IS_BETTER.search(family.pattern):
            return "seems to be lowest for the best class, as a distance is. Negate the numbers"
        return None

    return Question(
        ("prediction", SCORES_ROLE, "answer"),
        marked(truth["gold"]),
        lambda cell: (read(cell) if " " in cell else named(cell)) in classes,
        lambda cells: marked(each_text(cells, read)),
        top,
        agree=lambda first, second: np.any(first & second, axis=1),
        doubt=doubt,
    )
