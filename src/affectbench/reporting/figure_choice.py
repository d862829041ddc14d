"""A report's figures with their titles: all of them, or the one that the user names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from affectbench.core.emotions import resolve
from affectbench.core.errors import IdleOptionError, OptionError, did_you_mean
from affectbench.reporting.document import Document, Matrix, Plots, Ranking, Section, marked

# A figure, and the lines of its title.
Titled = tuple[Ranking | Matrix | Plots, list[str]]


def _figures(document: Document) -> Iterator[tuple[str, Titled, Section, bool]]:
    """Each with its name and section. True marks a group of plots that also come singly."""
    for top in (*document.leaderboards, *document.runs):
        title = marked(top.title, top.marks)
        for block, section in top.walk():
            if isinstance(block, Ranking):
                yield "ranking", (block, [title]), top, False
            elif isinstance(block, Matrix):
                yield "confusion", (block, [title, block.caption]), top, False
            elif isinstance(block, Plots):
                own = [plot.title for plot in block.plots[:1] if not block.plots[1:]]
                yield section.title.partition(" on ")[0], (block, [title, *own]), top, True
                for plot in block.plots:
                    alone = replace(block, plots=[plot])
                    yield plot.title, (alone, [title, plot.title]), top, False


def _name(heading: str) -> str:
    return "-".join(re.findall(r"\w+", heading.lower()))


def all_figures(document: Document) -> list[Titled]:
    return [figure for _, figure, _, group in _figures(document) if not group]


def one_figure(document: Document, name: str, title: str | None, order: Sequence[str]) -> Titled:
    """The user's title keeps the marks of the scores, such as `partial`."""
    found: dict[str, dict[str, tuple[Titled, Section]]] = {}
    for words, figure, top, _ in _figures(document):
        found.setdefault(_name(words), {}).setdefault(top.anchor or top.title, (figure, top))
    if (name := _name(name)) not in found:
        problem = f"can't be '{name}' here.{did_you_mean(name, found)}" if name else "is missing."
        raise OptionError(f"--figure {problem} These runs have: {', '.join(found)}.")
    ((block, lines), top), *others = found[name].values()
    if others:
        each = "; ".join(section.title for _, section in found[name].values())
        raise OptionError(f"There is a figure '{name}' for each of: {each}. Give the runs of one.")
    if isinstance(block, Matrix):
        block = _in_order(block, order) if order else block
    elif order or document.shares:
        raise IdleOptionError("--class-order and --shares go with --figure confusion. Drop them.")
    return block, lines if title is None else [marked(title, top.marks)]


def _in_order(matrix: Matrix, order: Sequence[str]) -> Matrix:
    """The classes are also spelled as in `order`."""
    meant = [resolve(name, matrix.rows) for name in order]
    if sorted(meant) != sorted(matrix.rows):
        raise OptionError(
            f"--class-order must name each class once: {','.join(matrix.rows)}. It got "
            f"'{','.join(order)}'."
        )
    rows = [matrix.rows.index(name) for name in meant]
    counts = [[matrix.counts[r][c] for c in rows] + [*matrix.counts[r][len(rows) :]] for r in rows]
    return Matrix(matrix.caption, order, [*order, *matrix.columns[len(rows) :]], counts)
