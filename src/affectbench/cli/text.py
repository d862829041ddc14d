"""Plain text for the terminal. Users' names stay as they are, but for control characters."""

import textwrap
from collections.abc import Iterable, Sequence

from affectbench.core.names import printable, printable_line
from affectbench.core.notices import Notice

_WIDTH = 100


def columns(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """`alignment` has a `<` or `>` for each column."""
    rows = [list(map(printable_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignment, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def _hanging(label: str, text: str) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def labelled(facts: Sequence[tuple[str, str]]) -> list[str]:
    """A label beside each wrapped text. Empty texts are left out."""
    facts = [(printable_line(label), text) for label, text in facts]
    width = max((len(label) for label, text in facts if text), default=0) + 2
    return [_hanging(label.ljust(width), text) for label, text in facts if text]


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    return [_hanging(f"{notice.level.capitalize()}: ", notice.message) for notice in notices]
