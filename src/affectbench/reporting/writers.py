"""A report as HTML, Markdown or LaTeX. Whatever a template prints is escaped for its format."""

import re
import unicodedata
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from affectbench.core.names import printable, printable_line
from affectbench.core.registry import __version__
from affectbench.reporting.document import Cell, Document, Gallery, Paragraph, Plot, Table, marked

# Messages quote our commands in backticks. Any other backtick belongs to a user's name.
_QUOTED_COMMAND = re.compile(r"`((?:affectbench|score|run)\b[a-z -]*)`")
# Jinja's own braces mean something in LaTeX.
_LATEX_SYNTAX = {
    "block_start_string": "<%",
    "block_end_string": "%>",
    "variable_start_string": "<<",
    "variable_end_string": ">>",
    "comment_start_string": "<#",
}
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


def _render(name: str, as_text: Callable[[str], str], **values: Any) -> str:
    syntax: dict[str, Any] = _LATEX_SYNTAX if name.endswith(".tex") else {}
    environment = Environment(
        loader=PackageLoader("affectbench.reporting"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else Markup(as_text(str(value))),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **syntax,
    )
    environment.globals |= values
    environment.filters |= _FILTERS
    return printable(environment.get_template(name).render()).rstrip() + "\n"


def page(document: Document) -> str:
    """One file that needs no network. Only the list of mistakes has a script."""
    blocks = (block for section in document.leaderboards for block, _ in section.walk())
    script = ""
    if any(isinstance(block, Gallery) and block.answers for block in blocks):
        script = (files("affectbench.reporting") / "templates/mistakes.js").read_text("utf-8")
    # The page's policy lets this one script run, and no other.
    digest = b64encode(sha256(script.encode()).digest()).decode()
    values = {"script": script, "script_digest": digest, "version": __version__}
    return _render("report.html", escape, document=document, **values)


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _plot_url(plot: Plot, legend: Mapping[str, str]) -> str:
    # Importing matplotlib takes longer than all the rest of a page without plots.
    from affectbench.reporting.figures import plot_svg

    return _data_url(plot_svg(plot, legend), "svg+xml")


def markdown(document: Document) -> str:
    return _render("report.md", markdown_text, document=document)


def markdown_text(text: str) -> str:
    line = printable(" ".join(text.split()))
    # A bracket alone is harmless, and every interval has two: only a link's tail is escaped.
    inline = re.sub(r"[\\`*_<>|$~&#]|(?<=\])[(:]", r"\\\g<0>", line)
    return re.sub(r"^(\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", inline)


def _fenced(command: str) -> str:
    fence = "```" + max(re.findall("`+", command), key=len, default="")
    return f"{fence}sh\n{command}\n{fence}"


def latex_files(parts: Mapping[str, Sequence[Table | Paragraph]], path: Path) -> dict[Path, str]:
    r"""Files for a paper to `\input`. Each part's key is added to the name of `path`."""
    texts = {}
    for ending, blocks in parts.items():
        file = path.with_name(f"{path.stem}{ending}.tex") if ending else path
        if blocks or file.exists():
            texts[file] = _render("paper.tex", _latex_text, blocks=blocks)
    prose = (block for blocks in parts.values() for block in blocks if isinstance(block, Paragraph))
    entries = dict.fromkeys(s.bibtex for p in prose for s in p.sources if s.bibtex)
    references = "% Written by affectbench.\n" + "\n\n".join(entries) + "\n"
    return texts | {path.with_name(f"{path.stem}-references.bib"): references}


def _letter(letter: str) -> str:
    if letter in _COMMANDS:
        return _COMMANDS[letter]
    if not letter.isprintable():
        return f"{{[}}U+{ord(letter):04X}{{]}}"
    accented = ord(letter) < 0x180 and unicodedata.normalize("NFD", letter)[-1] in _ACCENTS
    if letter.isascii() or letter in _LETTERS or accented:
        return letter
    return rf"\affectbenchletter{{{letter}}}{{{ord(letter):04X}}}"


def _latex_text(text: str) -> str:
    letters = unicodedata.normalize("NFC", " ".join(text.split()))
    # Doubled, these would join into a dash or a quotation mark.
    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)", letters)
    return "{}".join("".join(map(_letter, piece)) for piece in pieces)


def _with_citations(paragraph: Paragraph) -> str:
    text, start = _latex_text(marked(paragraph.text, paragraph.marks)), 0
    for source in paragraph.sources:
        # In their order, and after "on": a model may be named for its data set.
        word = re.compile(rf"(?<= ){re.escape(_latex_text(source.title))}(?: [\d.]*\d)?(?=[ ,.])")
        if source.key and (found := word.search(text, start or text.find(" on "))):
            start = found.end()
            text = rf"{text[:start]}~\cite{{{source.key}}}{text[start:]}"
    return text


def _spans(table: Table) -> Iterator[tuple[str, list[int]]]:
    """Each heading that spans columns, with their numbers."""
    for title, same in groupby(enumerate(table.groups, 1), key=lambda pair: pair[1]):
        yield title, [number for number, _ in same]


def _parts(table: Table) -> Iterator[Table]:
    """A wide table is set in several parts, each with the names of the rows.

    One that must stay whole gets its intervals under the scores instead.
    """
    cells = table.cells
    widths = [  # Roughly, in letters, with the gap to the next column.
        3 + max(map(len, [title, *(line for row in cells for line in _lines(row[column]))]))
        for column, title in enumerate(table.header)
    ]
    parts = [[0]]
    for column in range(1, len(widths)):
        wide = sum(widths[c] for c in (*parts[-1], column)) > _LETTERS_PER_LINE
        if wide and column > 1 and not table.whole:
            parts.append([0])
        parts[-1].append(column)
    if table.whole and sum(widths) > _LETTERS_PER_LINE:
        cells = [list(map(_narrow, row)) for row in cells]
    for columns in parts:
        header, sides = [table.header[c] for c in columns], [table.sides[c] for c in columns]
        rows = [[row[c] for c in columns] for row in cells]
        yield replace(table, header=header, rows=rows, alignment="".join(sides))


def _lines(cell: Cell) -> list[str]:
    return [f"{cell.text} {cell.interval}", *cell.remarks]


def _narrow(cell: Cell) -> Cell:
    lower = cell.interval.startswith("[")
    return replace(cell, interval="", remarks=[cell.interval, *cell.remarks]) if lower else cell


_FILTERS: dict[str, Callable[..., Any]] = {
    "kind": lambda block: type(block).__name__,
    "marked": marked,
    "data_url": _data_url,
    "plot_url": _plot_url,
    "around_commands": _QUOTED_COMMAND.split,
    "fenced": _fenced,
    "printable_line": printable_line,
    "with_citations": _with_citations,
    "spans": _spans,
    "parts": _parts,
}
