"""CD-FER's table layout: methods by five targets and their mean, ours and the published one."""

from dataclasses import replace

from affectbench.benchmarks.cd_fer import figures as paper
from affectbench.reporting.boards import Board, Method
from affectbench.reporting.cells import ABSENT, NOT_CHECKED, headline_cell, texts
from affectbench.reporting.document import Cell, RankedScore, Ranking, Table
from affectbench.reporting.standings import first_wins
from affectbench.scoring.comparability import conditions
from affectbench.scoring.means import METRIC
from affectbench.scoring.wording import bounds, percent

_HEADER = ["Method", *paper.TARGETS.values(), "Mean"]
_ALIGNMENT = "<".ljust(len(_HEADER), ">")


def _mean_cell(board: Board, method: Method) -> Cell:
    score, count = method.result.metrics[METRIC], len(method.entries)
    remarks = (
        [] if count == len(board.mean.parts) else [f"{count} of {len(board.mean.parts)} targets"]
    )
    remarks += [] if method in board.ranked else ["not ranked"]
    if score.seed_sd is not None:
        remarks.append(f"SD {percent(score.seed_sd, 2)} over {method.result.repeats}")
    strong = method is board.methods[0] and first_wins(board.comparison, len(board.ranked))
    interval = bounds(METRIC, score.interval)
    return Cell(percent(score.value), interval, method.result.marks, remarks, strong)


def scores(board: Board) -> Table:
    rows, unchecked = [], []
    for method in board.methods:
        cells = {}
        for target, entry in zip(method.targets, method.entries, strict=True):
            cell = headline_cell(entry, strong=entry in board.winners)
            unchecked += [method.name] if NOT_CHECKED in cell.remarks else []
            cells[target] = replace(cell, remarks=[r for r in cell.remarks if r != NOT_CHECKED])
        targets = (cells.get(part, ABSENT) for part in board.mean.parts)
        rows.append([Cell(method.name), *targets, _mean_cell(board, method)])
    notes = [f"Source: {conditions(board.methods[0].entries[0].record)['source']}."]
    notes.append("The mean is unweighted.")
    if any(cell.strong for row in rows for cell in row):
        notes.append("Bold: better than every other run of its column in the paired test.")
    if unchecked:
        notes.append(f"{NOT_CHECKED.capitalize()}: {', '.join(dict.fromkeys(unchecked))}.")
    caption = f"{board.title}: accuracy in %, with 95% intervals"
    return Table(caption, _HEADER, rows, _ALIGNMENT, [" ".join(notes)], whole=True)


def ranking(board: Board) -> Ranking:
    means = ((method, method.result.metrics[METRIC]) for method in board.ranked)
    return Ranking(
        "Mean accuracy",
        METRIC,
        [
            RankedScore(
                m.name, mean.value, mean.interval, _mean_cell(board, m), m.entries[0].number
            )
            for m, mean in means
        ],
    )


def published(board: Board) -> Table:
    """For the board's backbone, else for the paper's largest."""
    source = board.mean.id.partition("/")[2]
    own = conditions(board.methods[0].entries[0].record)["backbone"].partition(",")[0]
    backbone = paper.BACKBONES.get(own, paper.BACKBONES["ir-50"])
    rows = [
        texts(method + "*" * (method in paper.SELECTED_ON_TARGET), *(f"{v:.2f}" for v in values))
        for method, values in paper.TABLES[source, backbone].items()
    ]
    caption = f"Published for {paper.SOURCES[source]} and {backbone}, as context: accuracy in %"
    notes = [f"Context only: {paper.CAVEAT} (*). Source: {paper.PAPER}."]
    return Table(caption, _HEADER, rows, _ALIGNMENT, notes, whole=True)
