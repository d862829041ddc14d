"""What the models of a report cost, as columns and against their scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from affectbench.core.devices import Cost
from affectbench.reporting.document import Block, Cell, Line, Plot, Plots, Table, marked
from affectbench.reporting.leaderboards import Entry, Leaderboard
from affectbench.reporting.tables import ABSENT, score_cell
from affectbench.scoring.result import Result
from affectbench.scoring.wording import axis_label


@dataclass(frozen=True)
class CostColumn:
    """`unit` follows a figure's prefix, as in `1.6 MB`."""

    label: str
    read: Callable[[Cost, Result], float | None]
    unit: str = ""

    def of(self, result: Result) -> float | None:
        return self.read(result.cost or Cost(), result)

    def shown(self, value: float) -> str:
        """To three digits."""
        value, prefixes = float(f"{value:.3g}"), ["", "k", "M", "G", "T"]
        while value >= 1000 and prefixes[1:]:
            value, prefixes = value / 1000, prefixes[1:]
        return f"{value:g} {prefixes[0]}{self.unit}".strip()

    def cell(self, results: Iterable[Result]) -> Cell:
        """A range where one model's runs differ."""
        values = sorted(filter(None, map(self.of, results)))
        ends = dict.fromkeys(map(self.shown, values[:1] + values[-1:]))
        return Cell(" to ".join(ends)) if ends else ABSENT


def _tokens(cost: Cost, result: Result) -> float | None:
    return sum(result.usage.values()) / (result.samples * max(1, len(result.seeds))) or None


COSTS = {
    "parameters": CostColumn("Parameters", lambda cost, _: cost.parameters),
    "multiply-adds": CostColumn("Multiply-adds", lambda cost, _: cost.multiply_adds),
    "size": CostColumn("File size", lambda cost, _: cost.file_bytes, "B"),
    "speed": CostColumn("Samples/s", lambda cost, _: cost.samples_per_second),
    "tokens": CostColumn("Tokens/sample", _tokens),
}


def cost_line(result: Result) -> str:
    known = [(column, value) for column in COSTS.values() if (value := column.of(result))]
    line = "; ".join(f"{column.label.lower()}: {column.shown(value)}" for column, value in known)
    return f"{line} on {result.cost.device}" if result.cost and result.cost.device else line


def device_notes(entries: Sequence[Entry]) -> list[str]:
    timed: dict[str, dict[str, None]] = {}
    for entry in entries:
        if entry.result.cost and entry.result.cost.device:
            timed.setdefault(entry.result.cost.device, {})[entry.name] = None
    if len(timed) < 2:
        return [f"Speed was measured on {device}." for device in timed]
    each = "; ".join(f"{', '.join(names)} on {device}" for device, names in timed.items())
    return [f"Speeds are from different devices, and can't be compared: {each}."]


def cost_blocks(board: Leaderboard) -> list[Block]:
    entries, key = board.entries, board.entries[0].headline
    columns = [column for column in COSTS.values() if any(column.of(e.result) for e in entries)]
    if not columns:
        return []
    rows = [
        [
            Cell(entry.name, marks=entry.result.marks),
            score_cell(key, entry.score),
            *(column.cell([entry.result]) for column in columns),
        ]
        for entry in entries
    ]
    header = ["Model", axis_label(key), *(column.label for column in columns)]
    table = Table("Score and cost", header, rows, notes=device_notes(entries))
    plots = [plot for column in columns if len((plot := _plot(entries, column)).lines) > 1]
    return [Plots(plots, table) if plots else table]


def _plot(entries: Sequence[Entry], column: CostColumn) -> Plot:
    key = entries[0].headline
    lines = [
        Line.of_scores(marked(entry.name, entry.result.marks), key, {value: entry.score})
        for entry in entries
        if (value := column.of(entry.result))
    ]
    caption = " ".join(["Lines are 95% intervals.", *device_notes(entries)])
    title, y_label = f"Score against {column.label.lower()}", axis_label(key)
    return Plot(title, caption, column.label, y_label, lines, log_x=True)
