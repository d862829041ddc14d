"""The drawn figures: SVG for the page, and a vector PDF with one figure a page."""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from affectbench.core.names import printable
from affectbench.reporting.document import Document, Matrix, Plot, Plots, Ranking, marked

_ACCENT, _MUTED = "#23608f", "#5d6773"
_COLORS = (_ACCENT, "#c4702b", "#3d8a6b", "#9a5b9c", "#b04a4a", "#6b6f76", "#a89a1e", "#2ea3b8")
_ARROW = {"arrowstyle": "->", "color": _COLORS[1], "shrinkA": 0, "shrinkB": 0}
_STYLE = {
    "text.parse_math": False,  # A class may be called `$x$`.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab2bb",
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "grid.color": "#e9ecef",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "svg.hashsalt": "affectbench",
    "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
}


@contextmanager
def styled() -> Iterator[None]:
    """The user's matplotlibrc changes no report, and a report changes none of their plots."""
    with style.context(["default", _STYLE]):
        yield


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def drawable(text: str, width: int = 60) -> str:
    """A letter that the font lacks is spelled as its code point, not drawn as an empty box."""
    line = printable(" ".join(text.split()))
    letters = (c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in line)
    return textwrap.fill("".join(letters), width, break_on_hyphens=False)


def _axes(width: float, height: float) -> Axes:
    return Figure((width, height)).add_axes((0, 0, 1, 1))


def _plot(plot: Plot) -> Axes:
    size = (7, 0.3 * len(plot.lanes)) if plot.lanes else (3, 3 if plot.limits else 2.1)
    axes = _axes(*size)
    told_apart = len(plot.lines) <= len(_COLORS)
    drawn = []
    for index, line in enumerate(plot.lines):
        color = _COLORS[index] if told_apart else _ACCENT
        marker = "." if len(line.x) == 1 or not line.joined else ""
        faint = not (told_apart and line.joined)
        drawn += axes.plot(
            line.x,
            line.y,
            color=color,
            lw=1.3 * line.joined,
            marker=marker,
            alpha=0.4 if faint else 1,
        )
        for x, y, (to_x, to_y) in zip(line.x, line.y, line.ends, strict=False):
            axes.annotate("", (to_x, to_y), (x, y), arrowprops=_ARROW)
        if line.band and len(line.x) > 1:
            axes.fill_between(line.x, *np.transpose(line.band), color=color, alpha=0.18, lw=0)
        elif line.band:
            axes.vlines(line.x, *np.transpose(line.band), color=color, lw=1)
        if line.weights:
            sizes = 6 + 90 * np.array(line.weights) / max(line.weights)
            axes.scatter(line.x, line.y, sizes, color=color, zorder=3, clip_on=False)
        if line.kept is not None:
            axes.plot(line.x[line.kept], line.y[line.kept], "o", color=color, mfc="none", ms=8)
    if plot.diagonal:
        axes.axline((0, 0), slope=1, color=_MUTED, lw=0.8, ls="--")
    if plot.y_span:
        axes.update_datalim([(0, end) for end in plot.y_span], updatex=False)
        axes.autoscale_view()
    if plot.log_x:
        axes.set_xscale("log")
        axes.margins(x=0.15)
        ends = np.log10(axes.get_xlim())
        decades = max(1, np.ptp(ends))  # Less would make a small difference look large.
        axes.set_xlim(*10 ** (ends.mean() + np.array([-0.5, 0.5]) * decades))
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if decades > 2 else (1, 2, 5)))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_minor_locator(NullLocator())
    elif plot.limits:
        axes.set(xlim=plot.limits, ylim=plot.limits)
        axes.locator_params(nbins=4)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if plot.lanes:
        axes.set_yticks(range(len(plot.lanes)), [drawable(lane, 40) for lane in plot.lanes])
        axes.set_ylim(len(plot.lanes) - 0.5, -0.5)
        for bars in drawn:
            bars.set(linewidth=6, solid_capstyle="butt", marker="|", markersize=5)
    if told_apart and len(drawn) > 1:
        names = [drawable(line.name, 30) for line in plot.lines]
        axes.legend(drawn, names, fontsize=8, loc=(1.01, 0) if plot.lanes else "best")
    axes.set(xlabel=drawable(plot.x_label), ylabel=drawable(plot.y_label))
    axes.grid()
    return axes


def _ranking(ranking: Ranking) -> Axes:
    scores, factor = ranking.scores, ranking.factor
    axes = _axes(3.6, 0.2 + 0.45 * len(scores))
    for row, score in enumerate(one.estimate for one in scores):
        if score.interval:
            axes.plot([factor * end for end in score.interval], (row, row), color=_ACCENT, lw=1.5)
        axes.plot(factor * score.value, row, "o", color=_ACCENT, ms=4, clip_on=False)
    rows = range(len(scores))
    axes.set_yticks(rows, [drawable(marked(s.name, s.cell.marks), 36) for s in scores], color="k")
    written = ["\n".join([f"{s.cell.text} {s.cell.interval}", *s.cell.remarks]) for s in scores]
    for row, text in enumerate(written):
        axes.text(1.04, row, text, transform=axes.get_yaxis_transform(), va="center", size=8)
    ticks = ranking.ticks
    axes.set(xticks=ticks, xlim=(ticks[0], ticks[-1]), ylim=(len(scores) - 0.5, -0.5))
    axes.set_xlabel(drawable(f"{ranking.title}, with 95% interval"))
    axes.grid(axis="x")
    return axes


def _matrix(matrix: Matrix, as_shares: bool) -> Axes:
    axes = _axes(0.48 * len(matrix.columns), 0.42 * len(matrix.rows))
    shares, texts = np.array(matrix.shares), matrix.texts(as_shares)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
    for (row, column), share in np.ndenumerate(shares):
        text, color = texts[row][column], "white" if share > 0.55 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color, size=8)
    across, down = ([drawable(n, 30) for n in names] for names in (matrix.columns, matrix.rows))
    axes.set_xticks(
        np.arange(len(across)) + 0.5, across, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(down)) + 0.5, down)
    axes.set(xlabel="Predicted", ylabel="Gold")
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor="black")
    return axes


def plot_svg(plot: Plot) -> bytes:
    stream = io.BytesIO()
    with styled():
        figure = cast(Figure, _plot(plot).figure)
        figure.savefig(stream, format="svg", bbox_inches="tight", metadata={"Date": None})
    return stream.getvalue()


def _pages(document: Document) -> Iterator[tuple[Axes, str, str]]:
    for section in (*document.leaderboards, *document.runs):
        title = marked(section.title, section.marks)
        for block in section.walk():
            if isinstance(block, Ranking):
                yield _ranking(block), title, ""
            elif isinstance(block, Matrix):
                yield _matrix(block, document.shares), title, block.caption
            elif isinstance(block, Plots):
                yield from ((_plot(plot), title, plot.title) for plot in block.plots)


def write_pdf(document: Document, path: Path) -> None:
    from matplotlib.backends.backend_pdf import PdfPages

    # Through memory, as matplotlib turns a full disk into errors of its own.
    content = io.BytesIO()
    with styled(), PdfPages(content, metadata={"CreationDate": None}) as pages:
        for axes, *titles in _pages(document):
            axes.set_title("\n".join(drawable(title) for title in titles if title), pad=10)
            pages.savefig(cast(Figure, axes.figure), bbox_inches="tight")
    path.write_bytes(content.getbuffer())
