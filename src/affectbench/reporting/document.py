"""What a report says, in no format. Every string is plain text: each renderer escapes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from affectbench.core.notices import Notice


@dataclass(frozen=True)
class Cell:
    """`interval` stands beside the text, then `marks`; `remarks` are small lines under it."""

    text: str
    interval: str = ""
    marks: Sequence[str] = ()
    remarks: Sequence[str] = ()
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """`alignment` has a `<` or `>` for each column. The first column names the rows.

    A `whole` table is never set in parts, however wide.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    alignment: str
    notes: Sequence[str] = ()
    marks: Sequence[str] = ()
    whole: bool = False


@dataclass(frozen=True)
class Paragraph:
    """`style` is `body`, `answer`, `aside` or `paste`."""

    text: str
    style: str = "body"
    marks: Sequence[str] = ()


@dataclass(frozen=True)
class Notices:
    notices: Sequence[Notice]


@dataclass(frozen=True)
class Facts:
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class RankedScore:
    """`cell` is the score as it is written."""

    name: str
    value: float
    interval: tuple[float, float] | None
    cell: Cell
    run: int


@dataclass(frozen=True)
class Ranking:
    """Comparable scores on one scale."""

    metric: str
    scores: Sequence[RankedScore]

    @property
    def scale(self) -> range:
        """The ticks, in percent: round numbers that enclose every interval."""
        ends = [100 * end for score in self.scores for end in score.interval or (score.value,)]
        low, high = min(ends), max(ends)
        step = next((step for step in (2, 5, 10) if high - low <= 3 * step), 20)
        first = min(int(low // step) * step, 100 - step)
        return range(first, max(int(-(-high // step)) * step, first + step) + 1, step)


@dataclass(frozen=True)
class Matrix:
    """Counts, with a row per gold class."""

    caption: str
    rows: Sequence[str]
    columns: Sequence[str]
    counts: Sequence[Sequence[int]]

    @property
    def shares(self) -> list[list[float]]:
        return [[count / max(sum(row), 1) for count in row] for row in self.counts]


@dataclass(frozen=True)
class Line:
    """`kept` is the position of the point to ring; `weights` size the points."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    kept: int | None = None
    weights: Sequence[int] = ()


@dataclass(frozen=True)
class Plot:
    """With `diagonal`, both axes run from 0 to 100 and equality is drawn."""

    title: str
    caption: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    diagonal: bool = False


@dataclass(frozen=True)
class Plots:
    """`table` stands in for the plots in a format without pictures."""

    plots: Sequence[Plot]
    table: Table


@dataclass(frozen=True)
class Picture:
    """One image, or several side by side, as PNG."""

    images: Sequence[bytes]
    caption: str
    ids: Sequence[str]


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    marks: Sequence[str] = ()
    anchor: str = ""

    def walk(self) -> Iterator["Block"]:
        for block in self.blocks:
            yield from block.walk() if isinstance(block, Section) else [block]


Block = Paragraph | Notices | Facts | Command | Table | Ranking | Matrix | Plots | Gallery | Section


@dataclass(frozen=True)
class Document:
    """A paper takes only `overview`, `published`, `verdicts` and `methods`.

    The last three are also somewhere in `standings` and `runs`.
    """

    title: str
    subtitle: str
    overview: Table | None
    standings: Sequence[Section]
    runs: Sequence[Section]
    published: Sequence[Table]
    verdicts: Sequence[Paragraph]
    methods: Sequence[Paragraph]
    version: str

    @property
    def opening(self) -> list[Table]:
        """With one column, the overview would only repeat the ranking that follows it."""
        return [self.overview] if self.overview and len(self.overview.header) > 2 else []


def marked(text: str, marks: Sequence[str]) -> str:
    return f"{text} ({', '.join(marks)})" if marks else text
