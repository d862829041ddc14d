"""Scores as table cells, so that no table can forget a mark."""

from collections.abc import Mapping, Sequence

from affectbench.core.errors import counted
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import Cell
from affectbench.reporting.leaderboards import Entry
from affectbench.scoring.compare import PairedMetric, format_p
from affectbench.scoring.wording import bounds, coverage_marks, shown

ABSENT = Cell("–")
NOT_CHECKED = "not checked for leaks"
_EXPOSURES = {
    "trained-on-test": "has seen test samples",
    "may-have-seen-test": "may have seen test samples",
}


def texts(*values: str) -> list[Cell]:
    return [Cell(value) for value in values]


def estimate_cells(estimates: Mapping[str, Estimate], keys: Sequence[str]) -> list[Cell]:
    return [
        Cell(shown(key, e.value), bounds(key, e.interval), coverage_marks(e))
        if (e := estimates.get(key))
        else ABSENT
        for key in keys
    ]


def exposure_remarks(entry: Entry) -> list[str]:
    return [_EXPOSURES[n.code] for n in entry.result.warnings if n.code in _EXPOSURES][:1]


def headline_cell(entry: Entry, *, strong: bool, with_sd: bool = True) -> Cell:
    """The score, with what a reader must know before quoting it."""
    result, score, key = entry.result, entry.score, entry.headline
    remarks = exposure_remarks(entry)
    if with_sd and score.seed_sd is not None:
        remarks.append(f"SD {shown(key, score.seed_sd, 2)} over {result.repeats}")
    if (clean := result.without_leaks) and key in clean.metrics:
        copies = counted(result.samples - clean.samples, "leaked image")
        remarks.append(f"{shown(key, clean.metrics[key].value)} without {copies}")
    elif entry.joined.leaked.all():
        remarks.append("every test image leaked")
    elif entry.record.leaks is None:
        # Beside a run that shows its leaks, silence would read as none.
        remarks.append(NOT_CHECKED)
    return Cell(shown(key, score.value), bounds(key, score.interval), result.marks, remarks, strong)


def difference_cells(key: str, figure: PairedMetric) -> list[Cell]:
    """A paired difference with its interval, and its p-value."""
    difference = Cell(shown(key, figure.difference, 2, "+"), bounds(key, figure.interval, 2))
    return [difference, Cell(format_p(figure.p_value))]
