"""Classes in a user's table: as its gold, as its predictions, and as scores per class."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Mapping
from statistics import median

import numpy as np
import polars as pl

from affectbench.core import limits
from affectbench.core.emotions import as_code, canonical, class_name, is_emotion, resolve, spellings
from affectbench.core.errors import LimitError, TableError, counted, some
from affectbench.core.probabilities import sum_to
from affectbench.kinds.base import GoldTable, each_text, in_order
from affectbench.kinds.columns import (
    SCORES_ROLE,
    AnswerTable,
    Family,
    Question,
    Rows,
    completed,
    find_families,
    gold_marks,
    is_number,
)
from affectbench.kinds.labels.decisions import ClassWords, positions
from affectbench.parsers.labels import read_label
from affectbench.parsers.ratings import top_rated
from affectbench.tables.table import Table, column_key

_RARE_SHARE = 0.05
_LONG_NAME = 6
# Beside emotions with so many samples each, a label that occurs once is a stray cell.
_MANY = 5
_PLACEHOLDER = re.compile(
    r"\W+|xx+|tb[ad]|to.?do|unk|missing|pending|skip(?:ped)?|ignored?|invalid"
    r"|(?:un|no.?|not.?)(?:known|sure|clear|defined|set|label+(?:ed)?|annotated|rated|assigned)"
    r"|.*[^\W\d]\W+0\.\d.*"  # A name with its probability is a model's answer.
)
_BETWEEN_LABELS = re.compile(r"[,;/|+&]| and | or ")
_LOWER_IS_BETTER = re.compile(r"(?:^|_)(?:dist(?:ance)?|rank|nll|loss|cost|err(?:or)?)s?(?:_|$)")
_OWN_SCORE = re.compile(r"(?<=[^\W\d])\W+(?:\d*\.\d+|\d+ ?%)\W*$")


def one_hot_columns(gold: GoldTable) -> dict[str, str]:
    """Columns such as `gold_anger`, by their class."""
    known = {*gold.options.codes.values(), *(gold.classes or ())}
    marks = {canonical(word): key for word, key in gold_marks(gold.table).items()}
    return marks if sum(name in known or is_emotion(name) for name in marks) > 1 else {}


def one_hot(table: Table, columns: Mapping[str, str]) -> pl.Series:
    marks = pl.DataFrame({name: table.numbers(key) for name, key in columns.items()}).to_numpy()
    table.refuse(
        pl.Series(((marks == 1).sum(axis=1) != 1) | ((marks != 0).sum(axis=1) != 1)),
        lambda _: "the gold needs 1 for one class and 0 for the others, or a 'gold' column.",
    )
    return pl.Series(list(columns)).gather(marks.argmax(axis=1))


def found_classes(labels: pl.Series, location: str, declared: Collection[str]) -> tuple[str, ...]:
    """The classes of a benchmark whose gold names them. A `declared` one is no slip of the keys."""
    counts = Counter(labels.drop_nulls().sort())
    if len(counts) > limits.CLASSES:
        raise LimitError(
            f"{location} has {len(counts):,} different gold labels ({some(counts, 3)}), over the "
            f"limit of {limits.CLASSES:,} classes. Name the column that holds the class with "
            "--column gold=HEADER."
        )
    for name in (name for name in counts if name not in declared and not is_emotion(name)):
        parts = [canonical(part.strip(" []()'\"")) for part in _BETWEEN_LABELS.split(name)]
        if len(parts) > 1 and all(p in counts or is_emotion(p) or p.isdecimal() for p in parts):
            raise TableError(
                f"{location} has several labels in one sample's gold: '{name}'. Give one per "
                "sample, and join batches with torch.cat or numpy.concatenate. If it is a class "
                "of its own, list the classes with --classes a,b,c."
            )
        near = [c for c in counts if _is_slip(name, c, counts[name] / counts[c])]
        is_odd = median(counts.values()) >= _MANY or re.search(r"[^\w /&'-]", name)
        is_stray = counts[name] == 1 and is_odd and 2 * sum(map(is_emotion, counts)) > len(counts)
        if near or is_stray or _PLACEHOLDER.fullmatch(name):
            raise TableError(
                f"{location} has the gold label '{name}' for {counted(counts[name], 'sample')}, "
                f"beside {some(near or (c for c in counts if c != name), 3)}. Correct it. If it "
                "is a class of its own, list the classes with --classes a,b,c."
            )
    return tuple(counts)


def _is_slip(name: str, other: str, share: float) -> bool:
    if name == other or (share > 1 and not is_emotion(other)):
        return False
    if re.findall(r"\d+", name) != re.findall(r"\d+", other) or len(name) < 3:
        return False
    from rapidfuzz.distance import OSA

    distance = min(OSA.distance(name, spelling) for spelling in spellings(other))
    # A common or short name must be nearer still: `mad` is not `sad`, nor `unhappy` `happy`.
    if share <= _RARE_SHARE and len(name) >= _LONG_NAME:
        return distance <= 2 and not name.startswith("un")
    return distance == 1 and name[0] == other[0]


def families(file: AnswerTable, classes: tuple[str, ...]) -> list[Family]:
    """Each class's column is a header that names it, as in `happy`, `p_happy` or a code."""
    table, codes = file.table, file.options.codes
    by_key = {column_key(name): name for name in classes}

    def meaning(key: str, word: str, expected: bool) -> str | None:
        code = as_code(word) if expected else None
        if code is not None and codes and code not in codes:
            raise TableError(
                f"{table.path} has a column '{table.headers[key]}', and --classes names no code "
                f"{code}. Name every code, as in --classes 1=a,2=b."
            )
        name = resolve(by_key.get(word, word) if code is None else codes.get(code, word), classes)
        return name if name in classes or name in codes.values() or is_emotion(name) else None

    found, others = find_families(file, meaning)
    usual = {name for family in found if family.is_usual for name in family.columns}
    for name in set(classes) - usual if usual else ():
        for near in difflib.get_close_matches(name, others, n=1, cutoff=0.75):
            raise TableError(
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


def labels(file: AnswerTable, classes: tuple[str, ...]) -> pl.Series:
    table, codes = file.table, file.options.codes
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


def question(file: AnswerTable, truth: pl.DataFrame, classes: tuple[str, ...]) -> Question:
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
