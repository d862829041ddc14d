r"""Tables and paragraphs for a paper to `\input`. They need only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from affectbench.reporting.document import Cell, Document, Table, marked

_LETTERS_PER_LINE = 76
_COMMANDS = {
    **{letter: "\\" + letter for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After the end of a row or a rule, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "×": r"\ensuremath{\times}",
    "−": r"\ensuremath{-}",
}
# What pdfLaTeX sets in every font encoding: these letters, and Latin ones with these accents.
_LETTERS = "ßæÆœŒøØłŁ\u0131—\u2018\u2019“”…±°"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_PREAMBLE = r"""% Written by affectbench. Needs \usepackage{booktabs}.
% pdfLaTeX prints a letter that it can't set as its code point. XeLaTeX and LuaLaTeX set the letter.
\ifdefined\Umathchar
  \providecommand{\affectbenchletter}[2]{#1}
\else
  \providecommand{\affectbenchletter}[2]{{[}U+#2{]}}
\fi
% With graphicx loaded, a table wider than the text is scaled to fit.
\providecommand{\affectbenchfit}[1]{\begingroup\sbox0{#1}\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{\linewidth}{!}{#1}\else\makebox[\linewidth]{#1}\fi
  \else\usebox0\fi\endgroup}"""


def _letter(letter: str) -> str:
    if letter in _COMMANDS:
        return _COMMANDS[letter]
    if not letter.isprintable():
        return f"{{[}}U+{ord(letter):04X}{{]}}"
    accented = ord(letter) < 0x180 and unicodedata.normalize("NFD", letter)[-1] in _ACCENTS
    if letter.isascii() or letter in _LETTERS or accented:
        return letter
    return rf"\affectbenchletter{{{letter}}}{{{ord(letter):04X}}}"


def escape(text: str) -> str:
    letters = unicodedata.normalize("NFC", " ".join(text.split()))
    # Doubled, these would join into a dash or a quotation mark.
    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)", letters)
    return "{}".join("".join(map(_letter, piece)) for piece in pieces)


def _stacked(lines: Sequence[str], side: str) -> str:
    joined = r" \\ ".join(lines)
    return (
        joined
        if len(lines) == 1
        else rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"
    )


def _cell(cell: Cell, side: str, *, narrow: bool) -> str:
    if narrow and cell.interval:
        cell = replace(cell, interval="", remarks=[cell.interval, *cell.remarks])
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)
    small = [*([", ".join(cell.marks)] if cell.marks else []), *cell.remarks]
    lines = [f"{text} {escape(cell.interval)}".strip()]
    return _stacked([*lines, *(rf"{{\scriptsize {escape(line)}}}" for line in small)], side)


def _tabular(table: Table, columns: Sequence[int]) -> Iterator[str]:
    sides = ["l" if table.alignment[column] == "<" else "r" for column in columns]
    cell = partial(_cell, narrow=table.whole)
    yield r"\affectbenchfit{%"
    yield rf"\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}"
    yield r"\toprule"
    yield " & ".join(escape(table.header[column]) for column in columns) + r" \\"
    yield r"\midrule"
    for row in table.rows:
        yield " & ".join(map(cell, (row[column] for column in columns), sides)) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}\par\medskip"


def _width(table: Table, column: int) -> int:
    """Roughly, in letters, with the gap to the next column."""
    cells = [row[column] for row in table.rows]
    lines = [line for c in cells for line in (f"{c.text} {c.interval}", *c.remarks)]
    return max(map(len, [table.header[column], *lines])) + 3


def _parts(table: Table) -> list[list[int]]:
    if table.whole:
        return [list(range(len(table.header)))]
    parts = [[0, 1]]
    for column in range(2, len(table.header)):
        if sum(_width(table, c) for c in (*parts[-1], column)) > _LETTERS_PER_LINE:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _table(table: Table) -> str:
    """A wide table is set in several parts, each with the names of the rows."""
    caption = escape(marked(table.caption, table.marks))
    lines = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{caption}.}}\smallskip"]
    for columns in _parts(table):
        lines += _tabular(table, columns)
    if table.notes:
        lines.append(rf"{{\footnotesize {escape(' '.join(table.notes))}\par}}")
    return "\n".join([*lines, r"\end{table}"])


def write_latex(document: Document, path: Path) -> None:
    parts = [
        _PREAMBLE,
        *map(_table, filter(None, [document.overview, *document.published])),
        *(escape(marked(p.text, p.marks)) for p in (*document.methods, *document.verdicts)),
    ]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
