"""The tables of a mean: methods by its parts and their mean, ours and the published one."""

from dataclasses import replace

from affectbench.reporting.cells import ABSENT, NOT_CHECKED, estimate_cells, headline_cell, texts
from affectbench.reporting.document import Cell, RankedScore, Ranking, Table
from affectbench.reporting.leaderboards import first_wins
from affectbench.reporting.mean_leaderboards import MeanLeaderboard, Method
from affectbench.scoring.comparability import conditions
from affectbench.scoring.wording import bounds, coverage_marks, metric_label, shown, unit


def _table(board: MeanLeaderboard, caption: str, rows: list[list[Cell]], note: str) -> Table:
    header = ["Method", *(board.mean.part_titles or board.mean.parts), "Mean"]
    return Table(caption, header, rows, "<".ljust(len(header), ">"), [note], whole=True)


def _label(board: MeanLeaderboard) -> str:
    """The headline's label within a sentence. An abbreviation keeps its capitals."""
    label = metric_label(board.mean.headline)
    return label.lower() if label == label.capitalize() else label


def _mean_cell(board: MeanLeaderboard, method: Method) -> Cell:
    key = board.mean.headline
    score, count = method.result.metrics[key], len(method.entries)
    remarks = (
        [] if count == len(board.mean.parts) else [f"{count} of {len(board.mean.parts)} targets"]
    )
    remarks += [] if method in board.ranked else ["not ranked"]
    if score.seed_sd is not None:
        remarks.append(f"SD {shown(key, score.seed_sd, 2)} over {method.result.repeats}")
    strong = method is board.methods[0] and first_wins(board.comparison, len(board.ranked))
    interval = bounds(key, score.interval)
    marks = [*method.result.marks, *coverage_marks(score)]
    return Cell(shown(key, score.value), interval, marks, remarks, strong)


def scores(board: MeanLeaderboard) -> Table:
    key, first = board.mean.headline, board.methods[0].entries[0]
    rows, unchecked = [], []
    for method in board.methods:
        cells = {}
        for target, entry in zip(method.targets, method.entries, strict=True):
            if entry.headline == key:
                cell = headline_cell(entry, strong=entry in board.winners)
            else:
                [cell] = estimate_cells(entry.result.metrics, [key])
                cell = replace(cell, marks=[*entry.result.marks, *cell.marks])
            unchecked += [method.name] if NOT_CHECKED in cell.remarks else []
            cells[target] = replace(cell, remarks=[r for r in cell.remarks if r != NOT_CHECKED])
        targets = (cells.get(part, ABSENT) for part in board.mean.parts)
        rows.append([Cell(method.name), *targets, _mean_cell(board, method)])
    notes = [f"Source: {conditions(first.record)['source']}."] if first.cross_domain_mean else []
    notes.append("The mean is unweighted.")
    if any(cell.strong for row in rows for cell in row):
        notes.append("Bold: better than every other run of its column in the paired test.")
    if unchecked:
        notes.append(f"{NOT_CHECKED.capitalize()}: {', '.join(dict.fromkeys(unchecked))}.")
    measure = f"{_label(board)} {'in %' if unit(key) == '%' else unit(key)}".strip()
    return _table(board, f"{board.title}: {measure}, with 95% intervals", rows, " ".join(notes))


def ranking(board: MeanLeaderboard) -> Ranking:
    means = ((method, method.result.metrics[board.mean.headline]) for method in board.ranked)
    return Ranking(
        f"Mean {_label(board)}",
        board.mean.headline,
        [
            RankedScore(
                m.name, mean.value, mean.interval, _mean_cell(board, m), m.entries[0].number
            )
            for m, mean in means
        ],
    )


def published(board: MeanLeaderboard) -> list[Table]:
    """The paper's own table, if the mean declares one."""
    if not board.mean.paper_table:
        return []
    table = board.mean.paper_table(conditions(board.methods[0].entries[0].record)["backbone"])
    return [_table(board, table.caption, [texts(*row) for row in table.rows], table.note)]
