"""Columns of a predictions file that were passed over, and could be the prediction or the gold."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import polars as pl
from numpy.typing import NDArray

from affectbench.core.errors import InputError, counted, some
from affectbench.core.notices import Notice
from affectbench.predictions.file import SCORES_ROLE, PredictionsFile
from affectbench.predictions.matching import Matched
from affectbench.predictions.score_columns import Family
from affectbench.scoring.checks import MANY_SAMPLES
from affectbench.store.record import ProtocolRecord

_TELLING_HEADER = re.compile(
    r"pred|answer|respon|output|completion|generat|reply|result|hypothesis|gold|true|truth|target"
    r"|label|reference|solution|(?:^|_)(?:gt|y|text|raw|aus?)(?:_|$)"
)
_INPUT_HEADER = re.compile(r"question|prompt|instruction|query|system|problem|option|choice")
_ROWS_LOOKED_AT = 200
# A "prediction" with at most this share of mistakes is suspected of being the gold.
_NEARLY_PERFECT = 0.05
# Fewer different numbers than this can agree with the gold by luck.
_TELLING_NUMBERS = 4

# A row of values per row of the file. Two rows give the same answer if all their values agree.
Rows = NDArray[Any]


@dataclass(frozen=True)
class Question:
    """One kind of answer: its gold, and how to read it out of a column or a family of scores.

    The first of `roles` that the file has is its prediction. With `header`, the columns whose keys
    match it are the rivals, whatever they hold.
    """

    gold_role: str
    roles: tuple[str, ...]
    gold: Rows
    looks_like: Callable[[str], bool]
    from_cells: Callable[[pl.Series], Rows]
    from_scores: Callable[[Family], Rows] | None = None
    header: re.Pattern[str] | None = None


def as_rows(values: pl.Series) -> Rows:
    return values.fill_null("").to_numpy()[:, None]


def as_numbers(cells: pl.Series) -> Rows:
    """Rounded, and infinite where a cell is no number."""
    numbers = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.round(4).fill_null(inf).to_numpy()[:, None]


def _could_answer(file: PredictionsFile, key: str, question: Question) -> bool:
    cells = replace(file.table, frame=file.table.frame.head(_ROWS_LOOKED_AT)).text(key).drop_nulls()
    if not len(cells) or _INPUT_HEADER.search(key):
        return False
    if question.header:
        return bool(question.header.search(key)) and all(map(question.looks_like, cells))
    fitting = 2 * sum(map(question.looks_like, cells)) >= len(cells)
    if cells.cast(pl.Float64, strict=False).has_nulls():
        return fitting or bool(_TELLING_HEADER.search(key))
    # Numbers may be codes, but so may a column of genders or of folds.
    return fitting and (
        bool(_TELLING_HEADER.search(key)) or cells.n_unique() >= len(file.options.codes)
    )


def _differing(first: Rows, second: Rows) -> int:
    return int((first != second).any(axis=1).sum())


def _questions(
    file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
) -> list[Question]:
    return [q for kind in protocol.answer_kinds for q in kind.questions(file, truth, protocol)]


def _role_read(file: PredictionsFile, question: Question, scores: Family) -> str | None:
    given = {*file.columns, *([SCORES_ROLE] if scores.columns else [])}
    return next((role for role in question.roles if role in given), None)


def without_gold_as_answer(matched: Matched, protocol: ProtocolRecord) -> Matched:
    """Other harnesses call the gold `answer`. It must not stand in for an empty prediction."""
    file, cells = matched.file, matched.file.text("answer")
    if "answer" in file.named or cells.has_nulls() or (cells.str.len_chars() > 100).any():
        return matched
    scores = file.score_columns(protocol)
    for question in _questions(file, matched.truth, protocol):
        is_needed = _role_read(file, question, scores) == "answer"
        if is_needed or _differing(question.from_cells(cells), question.gold):
            return matched
    others = {role: key for role, key in file.columns.items() if role != "answer"}
    return replace(matched, file=replace(file, columns=others))


def _refuse_gold_as_numbers(matched: Matched, protocol: ProtocolRecord) -> None:
    """A manifest's header, such as `valence`, holds the gold, and other numbers stand beside it."""
    file, table = matched.file, matched.file.table
    for name in (name for kind in protocol.answer_kinds for name in kind.names):
        if file.columns.get(name) != name or name in file.named or name not in matched.truth:
            continue
        given, gold = as_numbers(file.text(name)), as_numbers(matched.truth[name])
        misses = _differing(given, gold)
        if misses > _NEARLY_PERFECT * len(gold) or len(set(gold[:, 0])) < _TELLING_NUMBERS:
            continue
        unused = (key for key in table.headers if key not in file.columns.values())
        if rivals := [table.headers[k] for k in unused if (as_numbers(table.text(k)) < inf).any()]:
            raise InputError(
                f"{table.path}: '{table.headers[name]}' would be read as the prediction, but "
                f"equals the gold in {len(gold) - misses:,} of {counted(len(gold), 'row')}, and "
                f"there are other numbers ({some(rivals)}). Name the prediction with --column "
                f"{name}=HEADER."
            )


def rival_columns(matched: Matched, protocol: ProtocolRecord, *, own_gold: bool) -> list[Notice]:
    """Warns of each rival, and refuses a "prediction" that is the gold while a rival is not."""
    file = matched.file
    families, scores = file.families(protocol), file.score_columns(protocol)
    in_family = {key for family in families for key in family.columns.values()}
    unused = [key for key in file.table.headers if key not in {*file.columns.values(), *in_family}]
    others = [f for f in families if not f.columns.items() <= scores.columns.items()]
    questions = _questions(file, matched.truth, protocol)
    roles = [_role_read(file, question, scores) for question in questions]
    found: dict[str, Notice] = {}
    for question, role in zip(questions, roles, strict=True):
        unsure = own_gold and file.columns.get(question.gold_role) == "label"
        gold_is_sure = not unsure or question.gold_role in file.named
        if role is None or (gold_is_sure and role in file.named):
            continue
        keys = [key for key in unused if _could_answer(file, key, question)]
        if "prediction" not in question.roles:
            cells = file.text("prediction").drop_nulls().head(_ROWS_LOOKED_AT)
            keys += [file.columns["prediction"]] if any(map(question.looks_like, cells)) else []
        if "answer" in file.columns and "answer" in question.roles and "answer" not in roles:
            keys.append(file.columns["answer"])  # It loses to a prediction or scores beside it.
        if not (rivals := list(_rivals(file, question, role, keys, others))):
            continue
        if role == SCORES_ROLE and question.from_scores:
            first = file.table.headers[next(iter(scores.columns.values()))]
            used = _Reading(f"'{first}', ...", "", question.from_scores(scores))
        else:
            header = file.table.headers[file.columns[role]]
            used = _Reading(f"'{header}'", "", question.from_cells(file.text(role)))
        # A model may well be right nearly always. Only a header of two meanings makes that suspect.
        is_plain = role == "prediction" or (role == SCORES_ROLE and scores.pattern != "*")
        for rival in rivals:
            as_gold = f", and --column {question.gold_role}={rival.name} as the gold"
            remedy = f"{rival.flag} reads it as the prediction"
            remedy += as_gold if own_gold and "*" not in rival.name else ""
            if notice := _judge(
                file, question.gold, used, rival, remedy, plain=is_plain and gold_is_sure
            ):
                found.setdefault(rival.name, notice)
    _refuse_gold_as_numbers(matched, protocol)
    return list(found.values())


@dataclass(frozen=True)
class _Reading:
    """A column or a family of them, the flag that selects it, and its answers."""

    name: str
    flag: str
    answers: Rows


def _rivals(
    file: PredictionsFile,
    question: Question,
    role: str,
    keys: Sequence[str],
    families: Sequence[Family],
) -> Iterator[_Reading]:
    for key in keys:
        cells, header = file.table.text(key), file.table.headers[key]
        flag = f"--column {'prediction' if role == SCORES_ROLE else role}={header}"
        if role != "answer" and 2 * (cells.str.count_matches(" ") > 1).sum() > len(cells):
            flag = f"--column answer={header}, in a file without other predictions,"
        if (answers := question.from_cells(cells)).astype(bool).any() or role == "answer":
            yield _Reading(header, flag, answers)
    for family in families:
        has_numbers = any(column.is_not_null().any() for column in family.numbers(file.table))
        if question.from_scores and has_numbers and not family.holds_gold:
            flag = f"--column {SCORES_ROLE}='{family.pattern}'"
            yield _Reading(family.pattern, flag, question.from_scores(family))


def _judge(
    file: PredictionsFile, gold: Rows, used: _Reading, rival: _Reading, remedy: str, *, plain: bool
) -> Notice | None:
    rows, misses = len(gold), _differing(used.answers, gold)
    differing = _differing(rival.answers, used.answers)
    if not differing or not _differing(rival.answers, gold):
        return None  # It repeats the prediction or the gold.
    if plain:
        is_gold = not misses and rows >= MANY_SAMPLES and bool(_TELLING_HEADER.search(rival.name))
    else:
        is_gold = misses <= _NEARLY_PERFECT * rows and differing > 10 * misses
    if is_gold:
        raise InputError(
            f"{file.table.path}: {used.name} would be read as the prediction, but equals the gold "
            f"in {rows - misses:,} of {counted(rows, 'row')}, while '{rival.name}' differs. Say "
            f"which is which: {remedy}."
        )
    message = (
        f"The prediction was read from {used.name}. '{rival.name}' was passed over, though it "
        f"gives another answer in {counted(differing, 'row')}: {remedy}."
    )
    return Notice("other-prediction-column", message)
