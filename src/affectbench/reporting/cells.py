"""A run's headline as a cell."""

from affectbench.reporting.document import Cell
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.tables import run_cell


def headline_cell(entry: Entry, *, strong: bool) -> Cell:
    return run_cell(entry, entry.headline, strong=strong)
