"""What a kind sees of a predictions file, and how it finds its columns of scores there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.errors import AmbiguousError, TableError, some
from affectbench.core.options import DataOptions, ScoringOptions
from affectbench.core.probabilities import sum_to
from affectbench.tables.table import TRUTH_VALUES, Table, column_key

# This role takes a pattern of headers, such as p_*, in place of one header.
SCORES_ROLE = "scores"
# A model's `output` where a file names classes in words, which have no order to get wrong.
NAMES = "names"
GOLD_HEADERS = ("gold", "label", "emotion")
PREDICTION_HEADERS = ("prediction", "predicted", "pred", "predicted_label", "pred_label", "y_pred")
_BARE = "*"
_SCORES = re.compile(
    r"(?:y_)?(?:pred_)?(?:scores?|pr?|proba?s?|probabilit(?:y|ies)|logits?|log_?probs?)[\W_]+\*\W?"
    r"|\*_(?:score|prob|probability|logit|log_?prob)"
)
_PREDICTED = re.compile(r"(?:y_)?pred(?:icted|iction)?[_.]\*|\*_(?:pred(?:icted|iction)?|hat)")
_GOLD_WORDS = r"(?:y_)?(?:gold|true|gt|labels?|targets?)"
_GOLD = re.compile(rf"{_GOLD_WORDS}[_.](.+)|(.+)_{_GOLD_WORDS}")
SAYS_GOLD = re.compile(r"^(?!.*pred).*(?:^|_)(?:gold|true|truth|gt|actual|target)s?(?:_|$)")
MAY_BE_GOLD = re.compile(r"^(?:label|emotion|expression|class|y)(?:_(?:name|id|idx))?$")
SAYS_PREDICTED = re.compile(r"pred|(?:^|_)y?hat$|response|output|completion|generat|^model_")
# Numbers about an answer or a picture, which no class is named after.
MEASURE = re.compile(
    r"(?:^|_)(?:conf|confidence|loss|entropy|margin|max|top\d*|time|timestamp|secs?|seconds|ms"
    r"|latency|tokens|age|valence|arousal|yaw|pitch|roll|face|quality|weight|score|prob\w*)(?:_|$)"
)
_LOGITS = re.compile(r"logit|log_?prob")
_MOST_WORDS = 8
_NO_NUMBERS = (pl.List, pl.Array, pl.Struct, pl.Binary)

# The output that a word of a column's key names, if any. The last argument says whether the rest
# of the key is a pattern in which scores are expected.
Meaning = Callable[[str, str, bool], str | None]
# A row of values per row of the file.
Rows = NDArray[Any]


@dataclass(frozen=True)
class Family:
    """Columns whose headers follow one `pattern`, such as `p_*`, by the name of their output."""

    pattern: str
    columns: Mapping[str, str]
    logits: bool = False

    @property
    def is_usual(self) -> bool:
        """Whether it is read without being named."""
        return _is_usual(self.pattern)

    @property
    def holds_gold(self) -> bool:
        return bool(_GOLD.fullmatch(self.pattern))

    def holds_fractions(self, table: Table) -> bool:
        return any((column % 1 > 0).any() for column in self.numbers(table))

    def numbers(self, table: Table) -> pl.DataFrame:
        """Null wherever a cell is no number."""
        cells = table.frame.select(self.columns.values())
        text = pl.col(pl.String).str.strip_chars().str.to_lowercase().replace(TRUTH_VALUES)
        return cells.with_columns(text.str.replace(",", ".")).cast(pl.Float64, strict=False)

    def output(self, table: Table) -> str | None:
        """`logits` where the headers say so and the values bear it out."""
        if not self.logits:
            return None
        rows = self.numbers(table).drop_nulls().to_numpy()
        return None if ((rows >= 0) & (rows <= 1)).all() or sum_to(rows, 100) else "logits"


@dataclass(frozen=True)
class Question:
    """One kind of answer: its gold, and how to read it out of a column or a family of scores.

    Any of `roles` can hold it. With `header`, only columns whose keys match are candidates. `agree`
    marks the rows in which two readings give one answer. `doubt` says what is amiss with answers
    that the user has not vouched for.
    """

    roles: tuple[str, ...]
    gold: Rows
    looks_like: Callable[[str], bool]
    from_cells: Callable[[pl.Series], Rows]
    from_scores: Callable[[Family], Rows] | None = None
    agree: Callable[[Rows, Rows], Any] = lambda first, second: (first == second).all(axis=1)
    header: re.Pattern[str] | None = None
    doubt: Callable[[Rows, Family | None], str | None] = lambda answers, family: None


@dataclass(frozen=True, kw_only=True)
class AnswerTable:
    """`columns` maps each role that the file has to its column. `named` is what --column says.

    `scores` holds the score columns once they are chosen.
    """

    table: Table
    columns: Mapping[str, str]
    options: DataOptions
    named: Mapping[str, str]
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    scores: Family = field(default_factory=lambda: Family(_BARE, {}))

    @property
    def free(self) -> list[str]:
        """The columns that have no role yet."""
        return [key for key in self.table.headers if key not in self.columns.values()]

    def text(self, role: str) -> pl.Series:
        """Null in every row where the file has no such column."""
        if role in self.columns:
            return self.table.text(self.columns[role])
        return pl.repeat(None, len(self.table), dtype=pl.String, eager=True)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?", cell))


def refuse_numbers(table: Table, values: pl.Series, wrong: pl.Series, problem: str) -> None:
    """`values` are a column's numbers, and `problem` follows the first that is `wrong`."""
    table.refuse(
        wrong, lambda row: f"'{table.headers[values.name]}' holds {values[row]:g}{problem}"
    )


def _readings(key: str) -> Iterator[tuple[str, str]]:
    """Each run of a header's words, longest first, with the pattern of what is around it."""
    words = list(re.finditer(r"[^\W_]+", key))
    yield key, _BARE
    for length in range(len(words) - 1, 0, -1) if len(words) <= _MOST_WORDS else ():
        for first, last in zip(words, words[length - 1 :], strict=False):
            yield key[first.start() : last.end()], f"{key[: first.start()]}*{key[last.end() :]}"


def _is_usual(pattern: str) -> bool:
    return pattern == _BARE or any(usual.fullmatch(pattern) for usual in (_SCORES, _PREDICTED))


def find_families(file: AnswerTable, meaning: Meaning) -> tuple[list[Family], list[str]]:
    """The families among the free columns, and the other columns."""
    table, named = file.table, file.named.get(SCORES_ROLE)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    others, wanted = [], column_key(named or "")
    for key in (k for k in file.free if table.frame[k].dtype.base_type() not in _NO_NUMBERS):
        fits = ((meaning(key, word, _is_usual(p) or p == wanted), p) for word, p in _readings(key))
        name, pattern = next((fit for fit in fits if fit[0]), (None, ""))
        if name is None:
            others.append(key)
        elif found[pattern].setdefault(name, key) != key and _is_usual(pattern):
            raise AmbiguousError(
                f"{table.path} has two score columns for {name}: "
                f"'{table.headers[found[pattern][name]]}' and '{table.headers[key]}'. Remove one, "
                "or name the set to read, as in --column scores=p_*."
            )
    return [Family(p, columns, bool(_LOGITS.search(p))) for p, columns in found.items()], others


def gold_marks(table: Table) -> dict[str, str]:
    """Columns such as `gold_anger` or `AU1_true`, by the rest of their key."""
    matches = filter(None, map(_GOLD.fullmatch, table.headers))
    return {match[1] or match[2]: match[0] for match in matches}


def completed(table: Table, family: Family, others: Sequence[str], named: str | None) -> Family:
    """The family with those of the `others` that score a further class, such as `p_calm`."""
    is_named = family.pattern == column_key(named or "")
    if len(family.columns) < 2 or family.holds_gold or not (family.is_usual or is_named):
        return family
    own = np.nan_to_num(family.numbers(table).to_numpy()).clip(0)
    like = {w: key for key in others for w, p in _readings(key) if p == family.pattern}
    if not like or any(sum_to(own[own.any(axis=1)], total) for total in (1, 100)):
        return family
    words = np.array(list(like))
    further = np.nan_to_num(Family(_BARE, like).numbers(table).to_numpy())
    for total in (1, 100):
        # Whatever its name, a column is a class if it fills up what the others leave.
        room = 1.05 * total - own.sum(axis=1, keepdims=True)
        fitting = np.flatnonzero((further <= room).all(axis=0) & (further > 0).any(axis=0))
        for taken in (fitting, *fitting[:, None]):
            whole = np.column_stack([own, further[:, taken].clip(0)])
            if sum_to(whole[whole.any(axis=1)], total):
                added = {word: like[word] for word in words[taken].tolist()}
                return replace(family, columns={**family.columns, **added})
    # Any header is like a bare one, so there only graded values count.
    kept = words[(further % 1).any(axis=0) | (family.pattern != _BARE)].tolist()
    like = {word: like[word] for word in kept if not MEASURE.search(word)}
    if family.pattern != _BARE:
        return replace(family, columns={**family.columns, **like})
    if like and not is_named and family.holds_fractions(table):
        raise AmbiguousError(
            f"{table.path}: {some(table.headers[key] for key in like.values())} may be the score "
            "of a further class. If so, list the model's classes with --classes a,b,c. If not, "
            "give --column scores='*'."
        )
    return family


def named_family(table: Table, families: Sequence[Family], named: str) -> Family:
    for family in families:
        if family.pattern == column_key(named):
            return family
    raise TableError(
        f"{table.path} has no score columns like '{named}', where * stands for a name such as a "
        f"class. {table.list_columns()}"
    )


def in_rank(table: Table, families: Sequence[Family]) -> list[Family]:
    """Graded scores before marks of 0 and 1. Usual headers for different outputs are one family."""

    def rank(family: Family) -> tuple[bool, bool]:
        return not _SCORES.fullmatch(family.pattern), not family.holds_fractions(table)

    ranked: list[Family] = []
    for family in sorted(families, key=rank):
        first = ranked[0] if ranked else family
        if first.is_usual and family.is_usual and first.columns.keys().isdisjoint(family.columns):
            ranked[0] = replace(first, columns={**first.columns, **family.columns})
        else:
            ranked.append(family)
    return ranked


def graded(file: AnswerTable, families: list[Family]) -> list[Family]:
    """Marks of 0 and 1 are no rivals of a model's graded scores, unless the user names them."""
    kept = [
        f for f in families if not f.numbers(file.table).unpivot()["value"].is_in([0.0, 1.0]).all()
    ]
    are_answers = any(family.pattern != _BARE and not family.holds_gold for family in kept)
    return kept if are_answers and SCORES_ROLE not in file.named else families


def number_question(gold: pl.Series) -> Question:
    """For one number, such as valence, under a header with its name or the start of it."""

    def numbers(cells: pl.Series) -> Rows:
        read = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        return read.to_numpy()[:, None]

    def agree(first: Rows, second: Rows) -> Rows:
        """Up to the rounding of the coarser one, which may be a copy of the other."""
        whole = (d for d in range(4) for one in (first, second) if np.allclose(one, one.round(d)))
        return np.isclose(first, second, 0, 0.51 / 10 ** next(whole, 4), equal_nan=True)[:, 0]

    name, short, letter = (re.escape(gold.name[:end]) for end in (None, 3, 1))
    words = rf".*(?:{name}|(?:^|_)(?:{short}|{letter})(?:_|$))"
    header = re.compile(rf"^(?!.*(?:std|sd|var|err|conf|loss|acc)){words}")
    return Question((gold.name,), numbers(gold), is_number, numbers, None, agree, header)


def scores_question(file: AnswerTable, outputs: Sequence[str], gold: Rows) -> Question:
    """For an answer that only a family of columns can hold. `gold` is rows × outputs."""

    def numbers(family: Family) -> Rows:
        given = dict(zip(family.columns, family.numbers(file.table).to_numpy().T, strict=True))
        return np.column_stack([given.get(name, np.zeros(len(gold))) for name in outputs])

    return Question(
        (SCORES_ROLE,),
        gold,
        looks_like=lambda cell: False,
        from_cells=pl.Series.to_numpy,
        from_scores=numbers,
        agree=lambda first, second: np.isclose(first, second, equal_nan=True).all(axis=1),
        header=re.compile("^$"),
    )
