"""Facial action units (Ekman and Friesen's FACS). They travel by number."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

FACS_NAMES = {
    1: "inner brow raiser",
    2: "outer brow raiser",
    4: "brow lowerer",
    5: "upper lid raiser",
    6: "cheek raiser",
    7: "lid tightener",
    9: "nose wrinkler",
    10: "upper lip raiser",
    11: "nasolabial deepener",
    12: "lip corner puller",
    14: "dimpler",
    15: "lip corner depressor",
    16: "lower lip depressor",
    17: "chin raiser",
    18: "lip pucker",
    19: "tongue show",
    20: "lip stretcher",
    22: "lip funneler",
    23: "lip tightener",
    24: "lip pressor",
    25: "lips part",
    26: "jaw drop",
    27: "mouth stretch",
    28: "lip suck",
    29: "jaw thrust",
    30: "jaw sideways",
    32: "lip bite",
    34: "cheek puff",
    38: "nostril dilator",
    39: "nostril compressor",
    43: "eyes closed",
}

_NAME = re.compile(r"au[\s_-]?0*(\d{1,2})", re.IGNORECASE)
# Letters around the number mark a side, a descriptor or an intensity: L12, AD19, 12B.
_ENTRY = re.compile(r"(?:au|ad|[lrtbma])*0*(\d{1,2})[a-elr]?", re.IGNORECASE)
_NONE = ("", "none", "null", "0")


@dataclass(frozen=True, slots=True)
class Units:
    """The units on a face, and those that its coders left open. All others are absent."""

    present: frozenset[int]
    unknown: frozenset[int] = frozenset()


def unit_name(number: int) -> str:
    return f"AU{number}"


def unit_number(name: str) -> int | None:
    """12 for `AU12`, `au_12` or `AU 012`; None for any other name."""
    match = _NAME.fullmatch(name.strip())
    return int(match[1]) if match else None


def commonest_units(faces: Sequence[frozenset[int]]) -> frozenset[int]:
    """As many of them as a face has on average, and at least one."""
    counts = Counter(number for face in faces for number in face)
    ranked = sorted(counts, key=lambda number: (-counts[number], number))
    return frozenset(ranked[: max(1, round(counts.total() / max(1, len(faces))))])


def parse_units(cell: str) -> frozenset[int]:
    """A list such as `AU1, AU4`, `1+4` or `L12 24`. Raises ValueError, with the remedy."""
    plain = re.sub(r"(?i)\bau[\s_-]+", "AU", cell.strip(" []{}()"))
    entries = [entry.strip("'\"") for entry in re.split(r"[\s,;+]+", plain)]
    matches = [_ENTRY.fullmatch(entry) for entry in entries if entry.lower() not in _NONE]
    if not all(matches):
        raise ValueError(f"'{cell}' is no list of action units. Write AU1,AU4 or 1+4, or none.")
    return frozenset(int(match[1]) for match in matches if match)


def format_units(numbers: Iterable[int]) -> str:
    """What `parse_units` reads back, and no spreadsheet takes for a number."""
    return " ".join(map(unit_name, sorted(numbers))) or "none"
