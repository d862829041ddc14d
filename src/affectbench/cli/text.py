"""Plain text for the terminal. Nothing here interprets markup, so users' names stay as they are."""

import textwrap
from collections.abc import Iterable, Sequence

from affectbench.core.notices import Notice

_WIDTH = 100


def columns(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """`alignment` has a `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignment, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def _hanging(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def labelled(facts: Sequence[tuple[str, str]]) -> list[str]:
    """A label beside each wrapped text. Empty texts are left out."""
    width = max((len(label) for label, text in facts if text), default=0) + 2
    return [_hanging(label.ljust(width), text) for label, text in facts if text]


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    return [_hanging(f"{notice.level.capitalize()}: ", notice.message) for notice in notices]
