"""The strict rules by which Facial-R1's authors read an answer."""

import re
from collections.abc import Sequence

from affectbench.parsers import Parser

_WORD = re.compile(r"[^\s,;，；]+")  # noqa: RUF001
# The authors compare names, so AU06 never equals AU6. No unit has three digits.
_CODE = re.compile(r"AU([1-9][0-9]?)(?!\d)")


def read_label(text: str, classes: Sequence[str]) -> str | None:
    """The first word, if it is a class to the letter."""
    word = _WORD.search(_first_block(text, "answer"))
    return word[0] if word and word[0] in classes else None


def read_units(text: str) -> frozenset[int] | None:
    if not text.strip():
        return None
    return frozenset(map(int, _CODE.findall(_first_block(text, "think"))))


def block(text: str, tag: str) -> str | None:
    """The first closed block."""
    inside, closed, _ = text.partition(f"<{tag}>")[2].partition(f"</{tag}>")
    return inside if closed else None


def _first_block(text: str, tag: str) -> str:
    return text if (inside := block(text, tag)) is None else inside


STRICT = Parser(read_label, read_units)
