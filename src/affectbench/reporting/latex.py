r"""Tables, methods and references for a paper to `\input`. They need only booktabs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

from affectbench.core.names import printable_line
from affectbench.reporting.document import Cell, Document, Paragraph, Table, marked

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
    "±": r"\ensuremath{\pm}",
    "−": r"\ensuremath{-}",
}
# What pdfLaTeX sets in every font encoding: these letters, and Latin ones with these accents.
_LETTERS = "ßæÆœŒøØłŁ\u0131—\u2018\u2019“”…±°"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_OURS = "% Written by affectbench."
_PREAMBLE = r"""% Needs \usepackage{booktabs}.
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
    if narrow and cell.interval.startswith("["):
        cell = replace(cell, interval="", remarks=[cell.interval, *cell.remarks])
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)
    small = [*([", ".join(cell.marks)] if cell.marks else []), *cell.remarks]
    lines = [f"{text} {escape(cell.interval)}".strip()]
    return _stacked([*lines, *(rf"{{\scriptsize {escape(line)}}}" for line in small)], side)


def _groups(table: Table) -> Iterator[str]:
    """The row of headings that span columns, and a rule under each."""
    spans = [(title, len(list(same))) for title, same in groupby(table.groups)]
    yield " & ".join(rf"\multicolumn{{{n}}}{{c}}{{{escape(title)}}}" for title, n in spans) + r" \\"
    for (title, count), last in zip(spans, accumulate(n for _, n in spans), strict=True):
        if title:
            yield rf"\cmidrule(l){{{last - count + 1}-{last}}}"


def _tabular(table: Table, columns: Sequence[int]) -> Iterator[str]:
    sides = ["l" if table.alignment[column] == "<" else "r" for column in columns]
    wide = sum(_width(table, column) for column in columns) > _LETTERS_PER_LINE
    cell = partial(_cell, narrow=table.whole and wide)
    yield r"\affectbenchfit{%"
    yield rf"\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}"
    yield r"\toprule"
    yield from _groups(table) if table.groups else ()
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
    caption = escape(marked(table.caption.removesuffix("."), table.marks))
    label = rf"\label{{{table.label}}}" if table.label else ""
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{caption}.}}{label}\smallskip",
    ]
    for columns in _parts(table):
        lines += _tabular(table, columns)
    if table.notes:
        lines.append(rf"{{\footnotesize {escape(' '.join(table.notes))}\par}}")
    return "\n".join([*lines, r"\end{table}"])


def _paragraph(paragraph: Paragraph) -> str:
    text, start = escape(marked(paragraph.text, paragraph.marks)), 0
    for source in paragraph.sources:
        # In their order, and after "on": a model may be named for its data set.
        word = re.compile(rf"(?<= ){re.escape(escape(source.title))}(?: [\d.]*\d)?(?=[ ,.])")
        if source.key and (found := word.search(text, start or text.find(" on "))):
            start = found.end()
            text = rf"{text[:start]}~\cite{{{source.key}}}{text[start:]}"
    return text


def latex_files(document: Document, path: Path) -> dict[Path, str]:
    """The tables go to `path`. The other files lie beside it."""
    prose = (*document.methods, *document.verdicts)
    entries = dict.fromkeys(s.bibtex for p in prose for s in p.sources if s.bibtex)
    doubts = [f"% Check before you submit. {printable_line(doubt)}" for doubt in document.doubts]
    beside = {
        "-methods.tex": [_PREAMBLE, *map(_paragraph, prose), *doubts],
        "-published.tex": [_PREAMBLE, *map(_table, document.published)],
        "-references.bib": list(entries),
    }
    files = {path.with_name(path.stem + ending): parts for ending, parts in beside.items()}
    files = {file: parts for file, parts in files.items() if parts != [_PREAMBLE] or file.exists()}
    files = {path: [_PREAMBLE, *map(_table, document.tables)], **files}
    return {file: f"{_OURS}\n" + "\n\n".join(parts) + "\n" for file, parts in files.items()}
