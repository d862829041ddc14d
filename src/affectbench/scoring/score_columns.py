"""Finding the columns of a predictions file that hold a score per class or action unit."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from affectbench.core.action_units import unit_name, unit_number
from affectbench.core.emotions import as_code, is_emotion, resolve
from affectbench.core.errors import InputError
from affectbench.tables.table import Table, column_key

_BARE = "*"
_SCORES = re.compile(
    r"(?:pred_)?(?:scores?|p|proba?s?|probability|logits?|log_?probs?)[_.]\*"
    r"|\*_(?:score|prob|probability|logit|log_?prob)"
)
_PREDICTED = re.compile(r"pred(?:icted|iction)?[_.]\*|\*_(?:pred(?:icted|iction)?|hat)")
_GOLD = re.compile(r"(?:gold|true|gt|label|target)[_.]\*|\*_(?:gold|true|gt|label|target)")
_MOST_WORDS = 8


@dataclass(frozen=True)
class Family:
    """Columns whose headers follow one `pattern`, such as `p_*`, by class or action unit."""

    pattern: str
    columns: Mapping[str, str]

    @property
    def holds_gold(self) -> bool:
        return bool(_GOLD.fullmatch(self.pattern))

    def numbers(self, table: Table) -> pl.DataFrame:
        """Null wherever a cell is no number."""
        cells = (table.text(key).str.replace(",", ".") for key in self.columns.values())
        return pl.DataFrame([column.cast(pl.Float64, strict=False) for column in cells])

    def output(self, table: Table) -> str | None:
        """`logits` where the headers say so and the values bear it out."""
        if not re.search(r"logit|log_?prob", self.pattern):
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
    table: Table,
    free: Sequence[str],
    classes: tuple[str, ...],
    codes: Mapping[int, str],
    named: str | None,
) -> list[Family]:
    """Without `classes`, the families of action units. `named` is a pattern from --column."""
    by_key, wanted = {column_key(name): name for name in classes}, column_key(named or "")

    def meaning(key: str, word: str, pattern: str) -> str | None:
        if not classes:
            return unit_name(unit) if (unit := unit_number(word)) else None
        code = as_code(word) if _is_usual(pattern) or pattern == wanted else None
        if code is not None and codes and code not in codes:
            raise InputError(
                f"{table.path} has a column '{table.headers[key]}', and --classes names no code "
                f"{code}. Name every code, as in --classes 1=a,2=b."
            )
        name = resolve(by_key.get(word, word) if code is None else codes.get(code, word), classes)
        return name if name in classes or name in codes.values() or is_emotion(name) else None

    found: dict[str, dict[str, str]] = defaultdict(dict)
    others = []
    for key in free:
        fits = ((name, p) for word, p in _readings(key) if (name := meaning(key, word, p)))
        name, pattern = next(fits, (None, ""))
        if name is None:
            others.append(key)
        elif found[pattern].setdefault(name, key) != key and _is_usual(pattern):
            raise _two_columns(table, name, found[pattern][name], key)
    if not classes:
        return [Family(*entry) for entry in found.items()]
    usual = {name for pattern, columns in found.items() if _is_usual(pattern) for name in columns}
    for name in set(classes) - usual if usual else ():
        for near in difflib.get_close_matches(name, others, n=1, cutoff=0.75):
            raise InputError(
                f"{table.path} has no score column for {name}, but one named "
                f"'{table.headers[near]}'. Correct the header."
            )
    for key in others:
        # Beside p_anger and p_fear, p_pain is a class too, and may be the model's answer.
        for word, pattern in _readings(key):
            if len(found.get(pattern, ())) > 1 and _SCORES.fullmatch(pattern):
                found[pattern][word] = key
    families = [Family(*entry) for entry in found.items()]
    return [f for f in families if len(f.columns) > 1 or (_is_usual(f.pattern) and len(usual) > 1)]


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
            f"{table.path} has no score columns like '{named}', where * stands for a class or an "
            f"action unit. {table.list_columns()}"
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
    return Family(best.pattern, columns)
