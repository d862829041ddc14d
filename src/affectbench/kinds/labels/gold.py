"""The classes that a user's gold names, and warnings about them."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from affectbench.core import limits
from affectbench.core.emotions import is_emotion, spellings
from affectbench.core.errors import InputError, counted, some
from affectbench.core.notices import Notice

_RARE_SHARE = 0.05


def found_classes(labels: pl.Series, location: str) -> tuple[str, ...]:
    """The classes of a benchmark whose gold names them."""
    classes = tuple(labels.drop_nulls().unique().sort())
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{location} has {len(classes):,} different gold labels ({some(classes, 3)}), over the "
            f"limit of {limits.CLASSES:,} classes. Name the column that holds the class with "
            "--column gold=HEADER."
        )
    return classes


def alike_classes(labels: Iterable[str | None]) -> list[Notice]:
    """Classes that look like a slip of the keys: near another's name, or alone among emotions."""
    counts = Counter(label for label in labels if label)
    among_emotions = 2 * sum(map(is_emotion, counts)) > len(counts)
    found = []
    for name, count in counts.items():
        if is_emotion(name):
            continue
        near = [other for other in counts if _is_slip(name, other, count / counts[other])]
        if near or (among_emotions and count == 1 and counts.total() * _RARE_SHARE >= 1):
            beside = f" beside '{near[0]}'" if near else ""
            found.append(f"'{name}' ({counted(count, 'sample')}){beside}")
    message = (
        f"The gold has the class {some(found, 3)}. If that is a misspelling, correct it: as a "
        "class of its own it moves every mean over classes."
    )
    return [Notice("alike-classes", message)] if found else []


def _is_slip(name: str, other: str, share: float) -> bool:
    if name == other or (share > 1 and not is_emotion(other)):
        return False
    if re.findall(r"\d+", name) != re.findall(r"\d+", other) or len(name) < 3:
        return False
    from rapidfuzz.distance import OSA

    distance = min(OSA.distance(name, spelling) for spelling in spellings(other))
    # A common class must be nearer still: `mad` is not `sad`, nor `unhappy` `happy`.
    return distance <= 2 if share <= _RARE_SHARE else distance == 1 and name[0] == other[0]
