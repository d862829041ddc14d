"""The drawn figures: SVG for the page, a PDF with one figure a page, or one figure alone."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from affectbench.core.names import printable
from affectbench.reporting.document import COLORS, Matrix, Plot, Plots, Ranking, marked
from affectbench.reporting.figure_choice import Titled

_ACCENT, _MUTED = COLORS[0], "#5d6773"
_ARROW = {"arrowstyle": "->", "color": COLORS[1], "shrinkA": 0, "shrinkB": 0}
_WHOLE = (0, 0, 1, 1)
_SAVED: dict[str, Any] = {"bbox_inches": "tight", "dpi": 300, "metadata": {"Date": None}}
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


def styled() -> AbstractContextManager[None]:
    """The user's matplotlibrc changes no report, and a report changes none of their plots."""
    return style.context(["default", _STYLE])


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def drawable(text: str, width: int = 60) -> str:
    """A letter that the font lacks is spelled as its code point, not drawn as an empty box."""
    line = printable(" ".join(text.split()))
    letters = (c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in line)
    return textwrap.fill("".join(letters), width, break_on_hyphens=False)


def _plot(axes: Axes, plot: Plot, legend: Mapping[str, str]) -> None:
    for line in plot.lines:
        color = legend.get(line.name, _ACCENT)
        faint = not line.joined or (len(plot.lines) > 1 and not legend)
        look: dict[str, Any] = {"lw": 1.3 * line.joined, "alpha": 0.4 if faint else 1}
        if plot.lanes:
            look |= {"lw": 6, "solid_capstyle": "butt", "marker": "|", "ms": 5}
        elif len(line.x) == 1 or not line.joined:
            look["marker"] = "."
        axes.plot(line.x, line.y, color=color, **look)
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
    axes.set(xlabel=drawable(plot.x_label), ylabel=drawable(plot.y_label))
    axes.grid()


def _panels(plots: Sequence[Plot], legend: Mapping[str, str]) -> Figure:
    """Plots in rows of three, with their titles if there are several."""
    first = plots[0]
    width, height = (7, 0.3 * len(first.lanes)) if first.lanes else (3, 3 if first.limits else 2.1)
    across = 1 if first.lanes else min(3, len(plots))
    down = -(-len(plots) // across)
    figure = Figure((across * (width + 0.8) - 0.8, down * (height + 0.9) - 0.9))
    grid = figure.add_gridspec(down, across, wspace=0.8 / width, hspace=0.9 / height)
    grid.update(left=0, right=1, bottom=0, top=1)
    for index, plot in enumerate(plots):
        _plot(axes := figure.add_subplot(grid[index]), plot, legend)
        axes.set_title(drawable(plot.title, 45) if plots[1:] else "")
    return figure


def _ranking(ranking: Ranking) -> Figure:
    scores, factor = ranking.scores, ranking.factor
    axes = (figure := Figure((3.6, 0.2 + 0.45 * len(scores)))).add_axes(_WHOLE)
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
    return figure


def _matrix(matrix: Matrix, as_shares: bool) -> Figure:
    axes = (figure := Figure((0.48 * len(matrix.columns), 0.42 * len(matrix.rows)))).add_axes(
        _WHOLE
    )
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
    return figure


def plot_svg(plot: Plot, legend: Mapping[str, str]) -> bytes:
    """Without the legend, which the page writes as text."""
    stream = io.BytesIO()
    with styled():
        _panels([plot], legend).savefig(stream, format="svg", **_SAVED)
    return stream.getvalue()


def _drawn(block: Ranking | Matrix | Plots, title: str, as_shares: bool) -> Figure:
    """The title lies above the axes and the legend below them, so neither covers any data."""
    if isinstance(block, Plots):
        figure = _panels(block.plots, block.legend)
        if legend := block.legend:
            keys = [Line2D([], [], color=color, lw=2) for color in legend.values()]
            below = (0.5, -0.45 / figure.get_figheight())
            names, across = [drawable(name, 30) for name in legend], min(4, 2 * len(block.plots))
            figure.legend(keys, names, loc="upper center", bbox_to_anchor=below, ncols=across)
    else:
        figure = _ranking(block) if isinstance(block, Ranking) else _matrix(block, as_shares)
    above = 1 + (0.35 if figure.axes[1:] else 0.14) / figure.get_figheight()
    figure.suptitle(title, y=above, va="bottom", size=10)
    return figure


def write_figures(figures: Sequence[Titled], suffix: str, path: Path, as_shares: bool) -> None:
    """A PDF gets a page for each. Any other format holds one."""
    from matplotlib.backends.backend_pdf import PdfPages

    # Through memory, as matplotlib turns a full disk into errors of its own.
    content = io.BytesIO()
    drawn = (_drawn(b, "\n".join(map(drawable, title)), as_shares) for b, title in figures)
    with styled():
        if suffix == ".pdf":
            with PdfPages(content, metadata={"CreationDate": None}) as pages:
                for figure in drawn:
                    pages.savefig(figure, bbox_inches="tight")
        else:
            next(drawn).savefig(content, format=suffix[1:], **_SAVED)
    path.write_bytes(content.getbuffer())
