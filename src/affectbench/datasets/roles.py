"""Which columns hold the files, the people, the split and the gold, whatever their headers."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial

import polars as pl

from affectbench.core.emotions import as_code, canonical, is_emotion
from affectbench.core.options import DataOptions
from affectbench.core.records import CLIP
from affectbench.datasets.folders import PERSON_CODE, SPLIT_WORDS, split_in
from affectbench.kinds.columns import GOLD_HEADERS
from affectbench.tables.candidates import choose
from affectbench.tables.formats import FILE_NAME
from affectbench.tables.table import Table

_NUMBERED = r"s?(?:_?(?:id|idx|no|nr|num|number|name|code))?"
_QUALIFIED = r"(?!(?:n|num|number|total|is|has)_)(?:.*_)?"
SURELY_PERSON = re.compile(
    rf"group|{_QUALIFIED}(?:participant|subject|subj|person|actor|speaker|identity|patient|"
    rf"individual|volunteer|poser|student|pid|sid){_NUMBERED}"
)
_PERSON = re.compile(rf"{_QUALIFIED}(?:sub|child|kid|infant|driver|user|who){_NUMBERED}")
_LABELLER = re.compile(r"rater|annot|coder|worker|judge|labell?e[rd]|(?:^|_)by(?:_|$)")
FOOTAGE = re.compile(rf"{_QUALIFIED}(?:video|{CLIP}|sequence|movie|recording){_NUMBERED}")
_FOLD = re.compile(rf"{_QUALIFIED}(?:k?fold|cv|split){_NUMBERED}")
_IS_SPLIT = re.compile(r"(?:is_?|in_|for_)?(?:train|training|test|val|valid|validation)(?:_set)?")
_CLASS = re.compile(
    rf"{_QUALIFIED}(?:label|class|category|target|expression|emotion|truth|true|gt|gold){_NUMBERED}"
)
_ANSWER = re.compile(r"pred|answer|respon|output")
_MARKS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NO_PEOPLE = {*_MARKS, "m", "f", "male", "female"} - {"0", "1"}
_VALUES_LOOKED_AT = 1000
_MEANINGS = {
    "path": "the files",
    "split": "the split",
    "fold": "the folds",
    "group": "the people",
    "gold": "the gold",
}


def find_roles(
    table: Table,
    columns: Mapping[str, str],
    options: DataOptions,
    wanted: Collection[str] = ("gold", "group", "split", "fold"),
) -> dict[str, str]:
    """`columns`, found by flags and usual headers, with the `wanted` roles settled by content.

    Where no column names people, one that names videos is the group.
    """
    found, values = dict(columns), _some_values(table)
    pooled = options.scheme not in (None, "given")
    for role, meaning in _MEANINGS.items():
        is_moot = (role in ("split", "fold") and pooled) or (role == "fold" and "split" in found)
        if role not in wanted or role in options.columns or is_moot:
            continue
        usual = found.pop(role, None)
        taken = {key for other, key in found.items() if (other, role) != ("id", "path")}
        if role == "split" and found.get("group") == "group" and "group" not in options.columns:
            taken.discard("group")  # That header has many meanings.
        free = {key: cells for key, cells in values.items() if key not in taken}
        candidates, sure = _FINDERS[role](free, usual)
        chosen = choose(
            map(table.headers.__getitem__, candidates),
            where=table.path,
            role=meaning,
            flag=f"--column {role}=HEADER",
            sure=[table.headers[key] for key in sure],
            same=partial(_agree, table, role, options),
        )
        if key := next((key for key in candidates if table.headers[key] == chosen), usual):
            found = {r: k for r, k in found.items() if (r, k) != ("group", key)} | {role: key}
    return found


Values = Mapping[str, list[str]]
Candidates = tuple[list[str], list[str]]  # All of them, and those with an unmistakable name.


def _some_values(table: Table) -> Values:
    """Each column's first distinct values, in lower case."""
    found = {}
    for cells in table.frame:
        if not (cells.dtype.is_nested() or cells.dtype == pl.Binary):
            distinct = cells.unique(maintain_order=True).head(_VALUES_LOOKED_AT).to_list()
            texts = {
                "" if c is None else str(c).strip().lower().removesuffix(".0") for c in distinct
            }
            # Beside a split's name, an empty cell is another split.
            found[cells.name] = sorted(texts if texts & SPLIT_WORDS.keys() else texts - {""})
    return found


def _mostly(cells: list[str], fits: Callable[[str], object]) -> bool:
    some = cells[:: len(cells) // 20 + 1]
    return bool(some) and 2 * sum(bool(fits(cell)) for cell in some) >= len(some)


def _paths(free: Values, usual: str | None) -> Candidates:
    found = [key for key, cells in free.items() if _mostly(cells, FILE_NAME.search)]
    return found, [key for key in found if key == usual]


def _splits(free: Values, usual: str | None) -> Candidates:
    def fits(key: str, cells: list[str]) -> bool:
        if _IS_SPLIT.fullmatch(key) and set(cells) <= _MARKS.keys():
            return True
        # Only the user knows which of the codes 0, 1 and 2 is the test split.
        coded = key in ("partition", "usage") and _mostly(cells, str.isdecimal)
        has_train = "train" in map(SPLIT_WORDS.get, cells)
        return coded or has_train or _mostly(cells, lambda cell: len(cell) < 20 and split_in(cell))

    found = [k for k, cells in free.items() if 1 < len(cells) <= 12 and fits(k, cells)]
    return found, [key for key in found if key == usual]


def _folds(free: Values, usual: str | None) -> Candidates:
    found = [k for k, cells in free.items() if 1 < len(cells) <= 500 and _FOLD.fullmatch(k)]
    return found, [key for key in found if key == usual]


def _people(free: Values, usual: str | None) -> Candidates:
    def fits(key: str, cells: list[str]) -> bool:
        if (
            not cells
            or set(cells) <= _NO_PEOPLE
            or _LABELLER.search(key)
            or _mostly(cells, _LABELLER.search)
        ):
            return False
        if SURELY_PERSON.fullmatch(key):
            return key == usual or not _mostly(cells, is_emotion)
        coded = "sess" not in key and not FOOTAGE.fullmatch(key) and "seq" not in key
        coded = coded and all(map(PERSON_CODE.fullmatch, cells))
        return len(cells) > 1 and bool(coded or _PERSON.fullmatch(key))

    if found := [key for key, cells in free.items() if fits(key, cells)]:
        found.sort(key=lambda key: key != usual)
        # `group` also names conditions, so it never wins over a column of people.
        sure = [key for key in found if SURELY_PERSON.fullmatch(key)]
        return found, [] if sure == ["group"] else sure
    # Intervals go by `clip` anyway.
    videos = [k for k, v in free.items() if len(v) > 1 and FOOTAGE.fullmatch(k) and k != CLIP]
    return ([] if usual else videos), [key for key in videos if "video" in key]


def _golds(free: Values, usual: str | None) -> Candidates:
    classes = set(free.get(usual or "", ()))

    def fits(key: str, cells: list[str]) -> bool:
        if key == usual or (cells and key in GOLD_HEADERS) or headerless:
            return True
        if _ANSWER.search(key) or len(cells) > 100:
            return False
        coded = _mostly(cells, lambda cell: cell in classes or as_code(cell) is not None)
        return bool(_CLASS.fullmatch(key) and (coded or not usual)) or _mostly(cells, is_emotion)

    headerless = all(key.startswith("column_") for key in free)
    found = [key for key, cells in free.items() if fits(key, cells)]
    # Names come before their codes, which would need --classes.
    found.sort(key=lambda key: (_mostly(free[key], str.isdecimal), key != usual))
    return found, [key for key in found if key == "gold"]


_FINDERS = {"path": _paths, "split": _splits, "fold": _folds, "group": _people, "gold": _golds}


def _agree(table: Table, role: str, options: DataOptions, *headers: str) -> bool:
    """Whether either column gives the same result."""
    keys = [key for key, header in table.headers.items() if header in headers]
    read = split_names if role == "split" else Table.names
    pairs = pl.DataFrame({key: read(table, key) for key in keys}).fill_null("").unique().rows()
    if role == "gold":
        codes = {str(code): name for code, name in options.codes.items()}
        pairs = list({tuple(codes.get(c) or canonical(c) for c in pair) for pair in pairs})
    firsts, seconds = map(set, zip(*pairs, strict=True))
    one_to_one = len(firsts) == len(seconds) == len(pairs)
    differing = [(first, second) for first, second in pairs if first != second]
    if role == "gold":  # Codes may stand beside their names, and `smiling` beside `happy`.
        clashes = (a in seconds or (is_emotion(a) and is_emotion(b)) for a, b in differing)
        return one_to_one and not any(clashes)
    return one_to_one if role in ("group", "fold") else not differing


def split_names(table: Table, column: str) -> pl.Series:
    # A column such as is_train marks one split, and leaves the other.
    marked = split_in(column.removeprefix("is"))
    other = "test" if marked == "train" else "train"
    words = SPLIT_WORDS | {m: marked if is_on else other for m, is_on in _MARKS.items() if marked}

    def split_of(cell: str) -> str:
        if not (split := words.get(cell.lower())):
            raise ValueError(
                f"'{cell}' is no split. Write train, validation or test. If "
                f"'{table.headers[column]}' is not the split, say so with --column split=none."
            )
        return split

    return table.convert(table.filled(column), split_of)
