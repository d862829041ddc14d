"""The classes that a user's gold names."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from statistics import median

import polars as pl

from affectbench.core import limits
from affectbench.core.emotions import canonical, is_emotion, spellings
from affectbench.core.errors import InputError, counted, some
from affectbench.datasets.gold import GoldTable
from affectbench.predictions.score_columns import gold_marks
from affectbench.tables.table import Table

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
        raise InputError(
            f"{location} has {len(counts):,} different gold labels ({some(counts, 3)}), over the "
            f"limit of {limits.CLASSES:,} classes. Name the column that holds the class with "
            "--column gold=HEADER."
        )
    for name in (name for name in counts if name not in declared and not is_emotion(name)):
        parts = [canonical(part.strip(" []()'\"")) for part in _BETWEEN_LABELS.split(name)]
        if len(parts) > 1 and all(p in counts or is_emotion(p) or p.isdecimal() for p in parts):
            raise InputError(
                f"{location} has several labels in one sample's gold: '{name}'. Give one per "
                "sample, and join batches with torch.cat or numpy.concatenate. If it is a class "
                "of its own, list the classes with --classes a,b,c."
            )
        near = [c for c in counts if _is_slip(name, c, counts[name] / counts[c])]
        is_odd = median(counts.values()) >= _MANY or re.search(r"[^\w /&'-]", name)
        is_stray = counts[name] == 1 and is_odd and 2 * sum(map(is_emotion, counts)) > len(counts)
        if near or is_stray or _PLACEHOLDER.fullmatch(name):
            raise InputError(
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
