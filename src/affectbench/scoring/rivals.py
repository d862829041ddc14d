"""Columns of a predictions file that were passed over, and could be the prediction or the gold."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.action_units import format_units, parse_units, unit_name
from affectbench.core.emotions import as_code, resolve
from affectbench.core.errors import InputError, counted
from affectbench.core.notices import Notice
from affectbench.scoring.answers import DEFAULT_PARSER, unit_table
from affectbench.scoring.checks import MANY_SAMPLES
from affectbench.scoring.matching import Matched
from affectbench.scoring.predictions_file import SCORES_ROLE, PredictionsFile
from affectbench.scoring.score_columns import Family
from affectbench.store.record import ProtocolRecord

_TELLING_HEADER = re.compile(
    r"pred|answer|respon|output|completion|generat|reply|result|hypothesis|gold|true|truth|target"
    r"|label|reference|solution|(?:^|_)(?:gt|y|text|raw|aus?)(?:_|$)"
)
_INPUT_HEADER = re.compile(r"question|prompt|instruction|query|system|problem|option|choice")
_UNIT_LIST = re.compile(r"(?i)au[\s_-]?\d|^\d+(?:\+\d+)+$")
_ROWS_LOOKED_AT = 200
# A "prediction" with at most this share of mistakes is suspected of being the gold.
_NEARLY_PERFECT = 0.05

# A row of values per row of the file. Two rows give the same answer if all their values agree.
Answers = NDArray[Any]


@dataclass(frozen=True)
class _Question:
    """One kind of answer: its gold, and how to read it out of a column or a family of scores."""

    gold_role: str
    roles: tuple[str, ...]
    gold: Answers
    looks_like: Callable[[str], bool]
    from_cells: Callable[[pl.Series], Answers]
    from_scores: Callable[[Family], Answers] | None = None


def _each(cells: pl.Series, read: Callable[[str], str | None]) -> pl.Series:
    once = cache(read)
    return pl.Series([once(cell) if cell else None for cell in cells], dtype=pl.String)


def _as_rows(values: pl.Series) -> Answers:
    return values.fill_null("").to_numpy()[:, None]


def _labels(file: PredictionsFile, truth: pl.DataFrame, classes: tuple[str, ...]) -> _Question:
    def named(cell: str) -> str | None:
        first = cell.strip("[]()").split(",")[0].strip(" '\"")
        code = as_code(first)
        name = resolve(first if code is None else file.codes.get(code, first), classes)
        return name if name in classes else None

    def read(cell: str) -> str | None:
        if name := named(cell):
            return name
        from affectbench.parsers import find_parser

        return find_parser(DEFAULT_PARSER).label(cell, classes)

    def top(family: Family) -> Answers:
        scores = np.nan_to_num(family.numbers(file.table).to_numpy(), nan=-np.inf)
        names = np.array(list(family.columns), object)[scores.argmax(axis=1)]
        return np.where(scores.max(axis=1) > -np.inf, names, "")[:, None]

    return _Question(
        "gold",
        ("prediction", SCORES_ROLE, "answer"),
        _as_rows(truth["gold"]),
        lambda cell: named(cell) is not None,
        lambda cells: _as_rows(_each(cells, read)),
        top,
    )


def _units(file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord) -> _Question:
    units = protocol.action_units
    known = np.True_ if "unknown_aus" not in truth else ~unit_table(truth["unknown_aus"], units)

    def read(cell: str) -> str | None:
        from affectbench.parsers import find_parser

        try:
            return format_units(parse_units(cell.removesuffix(".0")))
        except ValueError:
            return format_units(find_parser(DEFAULT_PARSER).units(cell) or ())

    def present(family: Family) -> Answers:
        scores = np.nan_to_num(family.numbers(file.table).to_numpy())
        above = dict(
            zip(family.columns, (0 if scores.min() < 0 else 0.499) < scores.T, strict=True)
        )
        absent = np.zeros(len(scores), bool)
        found: Answers = np.column_stack([above.get(unit_name(n), absent) for n in units]) & known
        return found

    return _Question(
        "aus" if "aus" in file.columns else "gold",
        ("answer",) if protocol.classes else ("prediction", SCORES_ROLE, "answer"),
        unit_table(truth["aus"], units) & known,
        lambda cell: len(cell) < 100 and bool(_UNIT_LIST.search(cell)),
        lambda cells: unit_table(_each(cells, read), units) & known,
        None if protocol.classes else present,
    )


def _texts(truth: pl.DataFrame) -> _Question:
    def rows(cells: pl.Series) -> Answers:
        return _as_rows(cells.str.to_lowercase().str.replace_all(r"\W", ""))

    def is_sentence(cell: str) -> bool:
        return len(cell.split()) > 3

    return _Question("reference", ("answer",), rows(truth["reference"]), is_sentence, rows)


def _questions(
    file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
) -> Iterator[_Question]:
    if protocol.rouge:
        yield _texts(truth)
    if protocol.classes:
        yield _labels(file, truth, protocol.classes)
    if protocol.action_units and "aus" in truth:
        yield _units(file, truth, protocol)


def _could_answer(file: PredictionsFile, key: str, question: _Question) -> bool:
    cells = replace(file.table, frame=file.table.frame.head(_ROWS_LOOKED_AT)).text(key).drop_nulls()
    if not len(cells) or _INPUT_HEADER.search(key):
        return False
    fitting = 2 * sum(map(question.looks_like, cells)) >= len(cells)
    if cells.cast(pl.Float64, strict=False).has_nulls():
        return fitting or bool(_TELLING_HEADER.search(key))
    # Numbers may be codes, but so may a column of genders or of folds.
    return fitting and (bool(_TELLING_HEADER.search(key)) or cells.n_unique() >= len(file.codes))


def _differing(first: Answers, second: Answers) -> int:
    return int((first != second).any(axis=1).sum())


def without_gold_as_answer(matched: Matched) -> Matched:
    """Other harnesses call the gold `answer`. It must not stand in for an empty prediction."""
    file = matched.file
    stated = "prediction" in file.columns or file.score_columns(matched.classes).columns
    if file.asked.text or "answer" not in file.columns or "answer" in file.named or not stated:
        return matched
    cells = file.table.text(file.columns["answer"])
    if cells.has_nulls() or cells.str.len_chars().max() > 100:  # type: ignore[operator]
        return matched
    truth = matched.truth
    if matched.classes:
        question = _labels(file, truth, matched.classes)
        is_gold = not _differing(question.from_cells(cells), question.gold)
    else:
        numbers = (pl.col(name).str.extract_all(r"[1-9]\d*").list.sort() for name in ("own", "aus"))
        own, gold = truth.with_columns(own=cells).select(numbers)
        is_gold = own.equals(gold)
    others = {role: key for role, key in file.columns.items() if role != "answer"}
    return replace(matched, file=replace(file, columns=others)) if is_gold else matched


def rival_columns(
    file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord, *, own_gold: bool
) -> list[Notice]:
    """Warns of each rival, and refuses a "prediction" that is the gold while a rival is not.

    `truth` has the gold of each of the file's rows.
    """
    families, scores = file.families(protocol.classes), file.score_columns(protocol.classes)
    in_family = {key for family in families for key in family.columns.values()}
    unused = [key for key in file.table.headers if key not in {*file.columns.values(), *in_family}]
    others = [f for f in families if not f.columns.items() <= scores.columns.items()]
    found: dict[str, Notice] = {}
    for question in _questions(file, truth, protocol):
        keys = [key for key in unused if _could_answer(file, key, question)]
        if "prediction" in file.columns and "prediction" not in question.roles:
            cells = file.table.text(file.columns["prediction"]).drop_nulls().head(_ROWS_LOOKED_AT)
            keys += [file.columns["prediction"]] * any(map(question.looks_like, cells))
        if "answer" in file.columns and not file.asked.text:
            keys.append(file.columns["answer"])  # It loses to a prediction or scores beside it.
        for name, notice in _judge(file, question, keys, others, scores, own_gold=own_gold):
            found.setdefault(name, notice)
    return list(found.values())


def _judge(
    file: PredictionsFile,
    question: _Question,
    keys: Sequence[str],
    families: Sequence[Family],
    scores: Family,
    *,
    own_gold: bool,
) -> Iterator[tuple[str, Notice]]:
    table, from_scores = file.table, question.from_scores
    given = {**file.columns, **({SCORES_ROLE: ""} if scores.columns and from_scores else {})}
    role = next((role for role in question.roles if role in given), None)
    gold_key = file.columns.get(question.gold_role, "")
    gold_is_sure = not own_gold or question.gold_role in file.named or gold_key != "label"
    if role is None or (gold_is_sure and role in file.named) or not (keys or families):
        return
    rivals = []
    for key in keys:
        cells = table.text(key)
        remedy = f"--column {'answer' if role == 'answer' else 'prediction'}={table.headers[key]}"
        if role != "answer" and 2 * (cells.str.count_matches(" ") > 1).sum() > len(cells):
            remedy = f"--column answer={table.headers[key]}, in a file without other predictions,"
        if (answers := question.from_cells(cells)).astype(bool).any() or role == "answer":
            rivals.append((table.headers[key], remedy, answers))
    for family in families if from_scores else ():
        assert from_scores is not None
        if not family.holds_gold and any(c.is_not_null().any() for c in family.numbers(table)):
            rivals.append(
                (family.pattern, f"--column {SCORES_ROLE}='{family.pattern}'", from_scores(family))
            )
    if role == SCORES_ROLE and from_scores:
        used_name, used = (
            f"'{table.headers[next(iter(scores.columns.values()))]}', ...",
            from_scores(scores),
        )
    else:
        used_name, used = (
            f"'{table.headers[given[role]]}'",
            question.from_cells(table.text(given[role])),
        )
    misses = _differing(used, question.gold)
    # A model may well be right nearly always. Only a header of two meanings makes that suspect.
    is_plain = gold_is_sure and role != "answer" and (role != SCORES_ROLE or scores.pattern != "*")
    for name, flag, answers in rivals:
        differing, wrong = _differing(answers, used), _differing(answers, question.gold)
        if not differing or not wrong:
            continue  # It repeats the prediction or the gold.
        remedy = f"{flag} reads it as the prediction"
        if own_gold and "*" not in name:
            remedy += f", and --column {question.gold_role}={name} as the gold"
        if is_plain:
            is_gold = (
                not misses and len(used) >= MANY_SAMPLES and bool(_TELLING_HEADER.search(name))
            )
        else:
            is_gold = misses <= _NEARLY_PERFECT * len(used) and differing > 10 * misses
        if is_gold:
            raise InputError(
                f"{table.path}: {used_name} would be read as the prediction, but equals the gold "
                f"in {len(used) - misses:,} of {counted(len(used), 'row')}, while '{name}' "
                f"differs. Say which is which: {remedy}."
            )
        message = (
            f"The prediction was read from {used_name}. '{name}' was passed over, though it gives "
            f"another answer in {counted(differing, 'row')}: {remedy}."
        )
        yield name, Notice("other-prediction-column", message)
