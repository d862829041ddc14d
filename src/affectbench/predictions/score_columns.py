"""Finding the columns of a predictions file that hold a score per output, such as a class."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from affectbench.core.errors import InputError
from affectbench.tables.table import Table, column_key

_BARE = "*"
_SCORES = re.compile(
    r"(?:pred_)?(?:scores?|p|proba?s?|probabilit(?:y|ies)|logits?|log_?probs?)[_.]\*"
    r"|\*_(?:score|prob|probability|logit|log_?prob)"
)
_PREDICTED = re.compile(r"(?:y_)?pred(?:icted|iction)?[_.]\*|\*_(?:pred(?:icted|iction)?|hat)")
_GOLD = re.compile(r"(?:gold|true|gt|label|target)[_.]\*|\*_(?:gold|true|gt|label|target)")
_LOGITS = re.compile(r"logit|log_?prob")
_MOST_WORDS = 8

# The output that a word of a column's key names, if any. The last argument says whether the rest
# of the key is a pattern in which scores are expected.
Meaning = Callable[[str, str, bool], str | None]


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

    def numbers(self, table: Table) -> pl.DataFrame:
        """Null wherever a cell is no number."""
        cells = (table.text(key).str.replace(",", ".") for key in self.columns.values())
        return pl.DataFrame([column.cast(pl.Float64, strict=False) for column in cells])

    def output(self, table: Table) -> str | None:
        """`logits` where the headers say so and the values bear it out."""
        if not self.logits:
            return None
        within = (table.numbers(key).is_between(0, 1).all() for key in self.columns.values())
        return None if all(within) else "logits"


def _readings(key: str) -> Iterator[tuple[str, str]]:
    """Each run of a header's words, longest first, with the pattern of what is around it."""
    words = list(re.finditer(r"[^_.]+", key))
    yield key, _BARE
    for length in range(len(words) - 1, 0, -1) if len(words) <= _MOST_WORDS else ():
        for first, last in zip(words, words[length - 1 :], strict=False):
            yield key[first.start() : last.end()], f"{key[: first.start()]}*{key[last.end() :]}"


def _is_usual(pattern: str) -> bool:
    return pattern == _BARE or any(usual.fullmatch(pattern) for usual in (_SCORES, _PREDICTED))


def find_families(
    table: Table, free: Sequence[str], meaning: Meaning, named: str | None
) -> tuple[list[Family], list[str]]:
    """The families among the `free` columns, and the other columns. `named` is from --column."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    others, wanted = [], column_key(named or "")
    for key in free:
        fits = ((meaning(key, word, _is_usual(p) or p == wanted), p) for word, p in _readings(key))
        name, pattern = next((fit for fit in fits if fit[0]), (None, ""))
        if name is None:
            others.append(key)
        elif found[pattern].setdefault(name, key) != key and _is_usual(pattern):
            raise _two_columns(table, name, found[pattern][name], key)
    return [Family(p, columns, bool(_LOGITS.search(p))) for p, columns in found.items()], others


def with_like_headers(family: Family, others: Sequence[str]) -> Family:
    """A family of scores, with those of the `others` that follow its pattern."""
    if len(family.columns) < 2 or not _SCORES.fullmatch(family.pattern):
        return family
    like = {word: key for key in others for word, p in _readings(key) if p == family.pattern}
    return replace(family, columns={**family.columns, **like})


def _two_columns(table: Table, name: str, first: str, second: str) -> InputError:
    return InputError(
        f"{table.path} has two score columns for {name}: '{table.headers[first]}' and "
        f"'{table.headers[second]}'. Remove one, or name the set to read, as in --column "
        "scores=p_*."
    )


def choose_family(table: Table, families: Sequence[Family], named: str | None) -> Family:
    """The named family. Else headers that say `score` win over those that say `pred` or nothing.

    Bare headers may be the gold, a column per class, so they beat `pred` only with fractions.
    """
    if named:
        for family in families:
            if family.pattern == column_key(named):
                return family
        raise InputError(
            f"{table.path} has no score columns like '{named}', where * stands for a name such "
            f"as a class. {table.list_columns()}"
        )

    def rank(family: Family) -> int:
        if family.pattern != _BARE:
            return 0 if _SCORES.fullmatch(family.pattern) else 2
        return 1 if any((column % 1 > 0).any() for column in family.numbers(table)) else 3

    usual = [family for family in families if _is_usual(family.pattern)]
    if len(usual) < 2:
        return usual[0] if usual else Family(_BARE, {})
    best, *others = sorted(usual, key=rank)
    columns = dict(best.columns)
    for family in others:
        shared = [name for name in family.columns if name in columns]
        if shared and rank(family) == rank(best):
            raise _two_columns(table, shared[0], columns[shared[0]], family.columns[shared[0]])
        if not shared:
            columns |= family.columns
    return replace(best, columns=columns)
