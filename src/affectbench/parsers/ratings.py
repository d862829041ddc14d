"""Answers that give a number per class, as in `angry: 0.62, happy: 0.22` or a JSON object."""

import re
from collections.abc import Sequence

from affectbench.core.emotions import is_emotion, resolve

_LINK = r"""(?:["'*]{0,3} ?[:=(]|["'],(?: ?["']score["']:)?)[ *"']{0,4}(?:np\.float\d\d\()?"""
_NUMBER = r"(-?\d{0,9}\.?\d{1,30}(?:e[+-]?\d\d?)?)( ?%)?"
# Any word but a heading's.
_PROSE = re.compile(r"""\w(?![\w "'*]{0,30}:)""")


def top_rated(text: str, classes: Sequence[str]) -> tuple[str | None, str] | None:
    """The name with the highest number (None in a tie), and the text without the ratings."""
    names = "|".join([*(re.escape(name) for name in classes if not name.isalpha()), r"\w{1,30}"])
    pattern = re.compile(rf"(?i)(?<!\w)({names}){_LINK}{_NUMBER}")
    pairs = pattern.findall(text)
    rated = [(resolve(name, classes), float(n) / (100 if unit else 1)) for name, n, unit in pairs]
    known = [(name, number) for name, number in rated if name in classes or is_emotion(name)]
    if not known or len(dict(known)) < len(known):
        return None
    rest, total = pattern.sub("\n", text), sum(number for _, number in rated)
    is_alone = not _PROSE.search(rest)
    if (abs(total - 1) < 0.03 or abs(total - 100) < 3) and (is_alone or len(known) > 1):
        known = rated  # An unknown word that completes the sum is a further class.
    elif not any(unit or "." in number for _, number, unit in pairs):
        return None  # Whole numbers may be ranks, or the options' numbers.
    elif not is_alone and (len(known) < 2 or 0 <= sum(dict(known).values()) < 0.5):
        return None  # The prose may name the class, and the numbers only the others.
    highest = max(number for _, number in known)
    best, *tied = (name for name, number in known if number == highest)
    return None if tied else best, rest
