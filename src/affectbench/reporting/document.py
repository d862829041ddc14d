"""What a report says, in no format. Every string is plain text: each renderer escapes it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, zip_longest
from typing import Any

from affectbench.core.notices import Notice
from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.sources import Source
from affectbench.scoring.wording import decimals, with_unit

COLORS = ("#23608f", "#c4702b", "#3d8a6b", "#9a5b9c", "#b04a4a", "#6b6f76", "#a89a1e", "#2ea3b8")


@dataclass(frozen=True)
class Cell:
    """A table cell: its text, then `interval` and `marks`. `remarks` are small lines under it."""

    text: str
    interval: str = ""
    marks: Sequence[str] = ()
    remarks: Sequence[str] = ()
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows.

    `alignment` has a `<` or `>` for each column; by default all but the first hold numbers. A
    `whole` table is never split, however wide. `groups` has a heading above each column's own,
    which neighbours share. `label` is LaTeX's.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    alignment: str = ""
    notes: Sequence[str] = ()
    marks: Sequence[str] = ()
    whole: bool = False
    groups: Sequence[str] = ()
    label: str = ""

    @property
    def titles(self) -> list[str]:
        """The header in one row."""
        both = zip_longest(self.groups, self.header)
        return [f"{group}, {own}" if group else own for group, own in both]

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]

    @property
    def sides(self) -> str:
        return self.alignment or "<".ljust(len(self.header), ">")


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of text. `style` is `body`, `answer`, `gap`, `aside`, `paste` or `command`.

    Each of `sources` is cited where its title first stands.
    """

    text: str
    style: str = "body"
    marks: Sequence[str] = ()
    sources: Sequence[Source] = ()


@dataclass(frozen=True)
class Notices:
    notices: Sequence[Notice]


@dataclass(frozen=True)
class Facts:
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class RankedScore:
    """One run's score in a ranking. `cell` is the score as it is written."""

    name: str
    estimate: Estimate
    cell: Cell
    run: int


@dataclass(frozen=True)
class Ranking:
    """Comparable scores on one axis, the best first. `key` is their metric's."""

    label: str
    key: str
    scores: Sequence[RankedScore]

    @property
    def title(self) -> str:
        direction = "" if find_metric(self.key).higher_is_better else " (lower is better)"
        return with_unit(self.label, self.key) + direction

    @property
    def factor(self) -> float:
        return find_metric(self.key).factor

    @property
    def table(self) -> Table:
        return Table(self.title, ["Model", self.label], [[s.name, s.cell] for s in self.scores])

    @property
    def ticks(self) -> list[float]:
        """Round numbers, on the scale that is shown, that enclose every interval."""
        metric, factor = find_metric(self.key), self.factor
        estimates = (score.estimate for score in self.scores)
        ends = [factor * end for e in estimates for end in (e.value, *(e.interval or ()))]
        low, high = min(filter(math.isfinite, ends)), max(filter(math.isfinite, ends))
        steps = (n * 10.0**power for power in count(1 - decimals(self.key)) for n in (2, 5, 10))
        step = next(step for step in steps if high - low <= 4 * step)
        first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
        if first == last:
            first, last = (first - 1, last) if high >= factor * metric.top else (first, last + 1)
        least, most = min(factor * metric.bottom, low), max(factor * metric.top, high)
        return [min(max(round(n * step, 9), least), most) for n in range(first, last + 1)]


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix: counts, with a row per gold class."""

    caption: str
    rows: Sequence[str]
    columns: Sequence[str]
    counts: Sequence[Sequence[int]]

    def texts(self, as_shares: bool) -> list[list[str]]:
        if as_shares:
            return [[f"{share:.1%}" for share in row] for row in self.shares]
        return [[f"{count:,}" for count in row] for row in self.counts]

    def table(self, as_shares: bool) -> Table:
        rows = [[name, *row] for name, row in zip(self.rows, self.texts(as_shares), strict=True)]
        return Table(self.caption, ["Gold", *self.columns], rows)

    @property
    def shares(self) -> list[list[float]]:
        return [[n / max(sum(row), 1) for n in row] for row in self.counts]


@dataclass(frozen=True)
class Line:
    """A line in a plot. `kept` is the position of the point to ring; `weights` size the points.

    Points that are not `joined` stand alone. `ends` gives each an arrow to that x and y, and
    `band` the low and high end of its interval.
    """

    name: str
    x: Sequence[float]
    y: Sequence[float]
    kept: int | None = None
    weights: Sequence[int] = ()
    joined: bool = True
    ends: Sequence[Sequence[float]] = ()
    band: Sequence[Sequence[float]] = ()

    @classmethod
    def of_scores(cls, name: str, key: str, scores: Mapping[Any, Estimate]) -> "Line":
        """Scores of the metric `key` by their x, with their intervals."""
        factor, each = find_metric(key).factor, scores.values()
        band = [[factor * end for end in e.interval or (e.value, e.value)] for e in each]
        return cls(name, list(scores), [factor * e.value for e in each], band=band)


@dataclass(frozen=True)
class Plot:
    """With `limits`, both axes run between them. With `diagonal`, equality is drawn.

    The y axis covers `y_span`, so that plots can share it. With `log_x`, x is logarithmic.
    `lanes` name the whole numbers of y from the top, and make the lines bars.
    """

    title: str
    caption: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    diagonal: bool = False
    limits: tuple[float, float] | None = None
    y_span: tuple[float, float] | None = None
    log_x: bool = False
    lanes: Sequence[str] = ()


@dataclass(frozen=True)
class Plots:
    """Plots side by side, under one legend. `table` has their numbers, folded unless `open`."""

    plots: Sequence[Plot]
    table: Table
    open: bool = False

    @property
    def legend(self) -> dict[str, str]:
        """Each line's colour by its name. A lone line needs none, and too many get none."""
        names = dict.fromkeys(one.name for p in self.plots if p.lines[1:] for one in p.lines)
        return dict(zip(names, COLORS, strict=False)) if len(names) <= len(COLORS) else {}


@dataclass(frozen=True)
class Picture:
    """JPEGs side by side, by their samples' ids. `caption` has a text for each line."""

    images: Sequence[tuple[str, bytes]]
    caption: Sequence[str]


@dataclass(frozen=True)
class Gallery:
    """With `answers`, the page's script filters the pictures."""

    pictures: Sequence[Picture]
    answers: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    marks: Sequence[str] = ()
    anchor: str = ""

    def walk(self) -> Iterator[tuple["Block", "Section"]]:
        """Each block with the section that it stands in."""
        for block in self.blocks:
            yield from block.walk() if isinstance(block, Section) else [(block, self)]


Block = Paragraph | Notices | Facts | Table | Ranking | Matrix | Plots | Gallery | Section


@dataclass(frozen=True)
class Document:
    """A whole report. With `shares`, confusion matrices show each row's shares."""

    title: str
    subtitle: str
    opening: list[Table]
    leaderboards: list[Section]
    runs: list[Section]
    shares: bool


def marked(text: str, marks: Sequence[str]) -> str:
    return f"{text} ({', '.join(marks)})" if marks else text
