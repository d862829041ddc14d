"""The table of models by data sets. It opens a report, and is the one for a paper."""

from collections.abc import Sequence
from dataclasses import replace

from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.options import TableOptions
from affectbench.reporting.cells import ABSENT, estimate_cells, exposure_remarks, headline_cell
from affectbench.reporting.costs import COSTS, device_notes
from affectbench.reporting.document import Cell, Table
from affectbench.reporting.leaderboards import Entry, Leaderboard
from affectbench.scoring.wording import in_percent, metric_labels, shown


def overview(
    leaderboards: Sequence[Leaderboard], options: TableOptions, *, for_paper: bool
) -> Table | None:
    """Rows keep the order of the runs: only a column is a ranking.

    A paper's table has no remarks in its cells, since the methods paragraph says those things.
    """
    boards = [board for board in leaderboards if not board.entries[0].cross_domain_mean]
    _refuse_unknown_metrics(boards, options.metrics)
    if not boards:
        return None
    entries = sorted((e for board in boards for e in board.entries), key=lambda e: e.number)
    repeated = [len(entry.result.seeds) > 1 for entry in entries]
    with_sd = options.spread == "sd" or (for_paper and not options.spread and all(repeated))
    columns = [(board, key) for board in boards for key in _keys(board, options.metrics)]
    cells = [
        {e.name: _cell(e, key, with_sd, strong=e is board.winner_by(key)) for e in board.entries}
        for board, key in columns
    ]
    costs = [COSTS[name] for name in options.costs]
    rows = [
        [
            Cell(name),
            *(column.get(name, ABSENT) for column in cells),
            *(cost.cell(e.result for e in entries if e.name == name) for cost in costs),
        ]
        for name in dict.fromkeys(entry.name for entry in entries)
    ]
    rows = [[replace(cell, remarks=()) for cell in row] for row in rows] if for_paper else rows
    keys = [key for _, key in columns]
    labels, headings = metric_labels(keys), [board.heading for board, _ in columns]
    alike = len(set(labels)) == 1
    notes = [
        _spread(entries) if with_sd else "",
        "Compare within a column only." * (len(boards) > 1),
        "Bold: better than every other run of its column in the paired test."
        * any(cell.strong for row in rows for cell in row),
    ]
    notes = [" ".join(filter(None, notes))] if any(notes) else []
    notes += [f"{board.title}: {reason}" for board in boards for reason in board.why_separate]
    notes += device_notes(entries) if "speed" in options.costs else []
    what = f"{labels[0] if alike else 'Scores'}{in_percent(keys)}"
    caption = what if with_sd else f"{what}, with 95% intervals"
    header = ["Model", *(headings if alike else labels), *(cost.label for cost in costs)]
    groups = () if alike else ["", *headings, *([""] * len(costs))]
    return replace(Table.of_figures(caption, header, rows, notes), groups=groups, whole=True)


def _keys(board: Leaderboard, chosen: Sequence[str]) -> list[str]:
    """A benchmark that has none of the chosen metrics shows its headline."""
    own = [key for key in chosen if any(key in entry.result.metrics for entry in board.entries)]
    return list(dict.fromkeys(own)) or [board.entries[0].headline]


def _refuse_unknown_metrics(boards: Sequence[Leaderboard], chosen: Sequence[str]) -> None:
    known = dict.fromkeys(k for board in boards for e in board.entries for k in e.result.metrics)
    for key in (key for key in chosen if key not in known):
        have = f"The table's runs have: {', '.join(known)}." if known else "Drop it."
        raise InputError(f"--metric can't be '{key}' here.{did_you_mean(key, known)} {have}")


def _cell(entry: Entry, key: str, with_sd: bool, *, strong: bool) -> Cell:
    if (score := entry.result.metrics.get(key)) is None:
        return ABSENT
    if key == entry.headline:
        cell = headline_cell(entry, strong=strong, with_sd=not with_sd)
    else:
        [cell] = estimate_cells(entry.result.metrics, [key])
        marks = [*entry.result.marks, *cell.marks]
        cell = replace(cell, marks=marks, remarks=exposure_remarks(entry), strong=strong)
    spread = "" if score.seed_sd is None else f"± {shown(key, score.seed_sd)}"
    return replace(cell, interval=spread) if with_sd else cell


def _spread(entries: Sequence[Entry]) -> str:
    repeats = sorted({entry.result.repeats for entry in entries if len(entry.result.seeds) > 1})
    once = any(len(entry.result.seeds) < 2 for entry in entries)
    sentences = [f"Mean ± standard deviation over {' or '.join(repeats)}."] * bool(repeats)
    return " ".join(sentences + ["A score that stands alone is from a single run."] * once)
