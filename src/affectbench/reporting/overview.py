"""The tables that set models side by side. They open a report, and are those for a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from affectbench.benchmarks.base import Benchmark
from affectbench.core.errors import OptionError, did_you_mean
from affectbench.core.options import TableOptions
from affectbench.metrics.paired import paired_difference
from affectbench.reporting.costs import COSTS, device_notes
from affectbench.reporting.document import Cell, Table
from affectbench.reporting.leaderboards import Entry, Leaderboard, sets_of
from affectbench.reporting.tables import ABSENT, NOT_CHECKED, run_cell
from affectbench.scoring.comparability import conditions
from affectbench.scoring.wording import (
    bounds,
    in_percent,
    in_sentence,
    metric_label,
    metric_labels,
    shown,
    unit,
)

_BOLD = "Bold: better than every other run of its column in the paired test."


# The texts that open a row, and its runs.
Row = tuple[Sequence[str], Sequence[Entry]]


def score_table(
    leaderboards: Sequence[Leaderboard],
    named: Sequence[Row],
    options: TableOptions,
    corner: Sequence[str] = ("Model",),
    *,
    for_paper: bool,
) -> Table:
    """A column for each leaderboard that a row is on. `corner` heads the rows' texts.

    In a paper, the methods paragraph replaces the cells' remarks.
    """
    entries = [entry for _, own in named for entry in own]
    boards = [board for board in leaderboards if not set(entries).isdisjoint(board.entries)]
    repeated = [len(entry.result.seeds) > 1 for entry in entries]
    with_sd = options.spread == "sd" or (for_paper and not options.spread and all(repeated))
    columns = [(board, key) for board in boards for key in _keys(board, options.metrics)]
    cells = [
        {e: _cell(e, key, with_sd, strong=e is board.winner(key)) for e in board.entries}
        for board, key in columns
    ]
    costs = [COSTS[name] for name in options.costs]
    rows = [
        [
            *map(Cell, texts),
            *(next((column[e] for e in own if e in column), ABSENT) for column in cells),
            *(cost.cell(e.result for e in own) for cost in costs),
        ]
        for texts, own in named
    ]
    rows = [[replace(cell, remarks=()) for cell in row] for row in rows] if for_paper else rows
    keys = [key for _, key in columns]
    labels, headings = metric_labels(keys), [board.heading for board, _ in columns]
    alike = len(set(labels)) == 1
    notes = [
        _spread(entries) if with_sd else "",
        "Compare within a column only." * (len(boards) > 1),
        _BOLD * any(cell.strong for row in rows for cell in row),
    ]
    notes = [" ".join(filter(None, notes))] if any(notes) else []
    notes += [f"{board.title}: {reason}" for board in boards for reason in board.why_separate]
    notes += device_notes(entries) if "speed" in options.costs else []
    what = f"{labels[0] if alike else 'Scores'}{in_percent(keys)}"
    caption = what if with_sd else f"{what}, with 95% intervals"
    header = [*corner, *(headings if alike else labels), *(cost.label for cost in costs)]
    groups = () if alike else [*[""] * len(corner), *headings, *([""] * len(costs))]
    sides = ("<" * len(corner)).ljust(len(header), ">")
    return Table(caption, header, rows, sides, notes, groups=groups, whole=True)


def _keys(board: Leaderboard, chosen: Sequence[str]) -> list[str]:
    """A benchmark that has none of the chosen metrics shows its headline."""
    own = [key for key in chosen if any(key in entry.result.metrics for entry in board.entries)]
    return list(dict.fromkeys(own)) or [board.entries[0].headline]


def refuse_unknown_metrics(boards: Sequence[Leaderboard], chosen: Sequence[str]) -> None:
    known = dict.fromkeys(k for board in boards for e in board.entries for k in e.result.metrics)
    for key in (key for key in chosen if key not in known):
        have = f"The table's runs have: {', '.join(known)}." if known else "Drop it."
        raise OptionError(f"--metric can't be '{key}' here.{did_you_mean(key, known)} {have}")


def _cell(entry: Entry, key: str, with_sd: bool, *, strong: bool) -> Cell:
    if (score := entry.result.metrics.get(key)) is None:
        return ABSENT
    cell = run_cell(entry, key, strong=strong, with_sd=not with_sd)
    sd = "" if score.seed_sd is None else f"± {shown(key, score.seed_sd)}"
    return replace(cell, interval=sd) if with_sd else cell


def _spread(entries: Sequence[Entry]) -> str:
    repeats = sorted({entry.result.repeats for entry in entries if len(entry.result.seeds) > 1})
    once = any(len(entry.result.seeds) < 2 for entry in entries)
    sentences = [f"Mean ± standard deviation over {' or '.join(repeats)}."] * bool(repeats)
    return " ".join(sentences + ["A score that stands alone is from a single run."] * once)


def ranked_cell(board: Leaderboard, entry: Entry) -> Cell:
    cell = run_cell(entry, entry.headline, strong=entry is board.winner(entry.headline))
    count, whole = len(entry.parts), len(board.mean.parts) if board.mean else 0
    remarks = [f"{count} of {whole} targets"] * (count < whole)
    remarks += ["not ranked"] * (entry in board.unranked)
    return replace(cell, remarks=[*remarks, *cell.remarks])


def target_table(board: Leaderboard, leaderboards: Sequence[Leaderboard]) -> Table:
    """Methods by the parts of a mean, and that mean."""
    assert board.mean is not None
    key, first = board.mean.headline, board.entries[0].record
    winners = {one.winner(key) for one in leaderboards}
    rows, unchecked = [], []
    for method in (*board.entries, *board.unranked):
        cells = {}
        for target, entry in method.parts.items():
            cell = run_cell(entry, key, strong=entry in winners)
            unchecked += [method.name] * (NOT_CHECKED in cell.remarks)
            cells[target] = replace(cell, remarks=[r for r in cell.remarks if r != NOT_CHECKED])
        targets = (cells.get(part, ABSENT) for part in board.mean.parts)
        rows.append([Cell(method.name), *targets, ranked_cell(board, method)])
    notes = [f"Source: {conditions(first)['source']}."] if first.protocol.domains else []
    notes += ["The mean is unweighted."] + [_BOLD] * any(c.strong for row in rows for c in row)
    if unchecked:
        notes.append(f"{NOT_CHECKED.capitalize()}: {', '.join(dict.fromkeys(unchecked))}.")
    measure = f"{in_sentence(key)} {'in %' if unit(key) == '%' else unit(key)}".strip()
    caption = f"{board.title}: {measure}, with 95% intervals"
    return Table(caption, _header(board.mean), rows, notes=[" ".join(notes)], whole=True)


def papers_table(board: Leaderboard) -> Table | None:
    """The paper's own table, if the mean declares one."""
    if not (board.mean and board.mean.paper_table):
        return None
    table = board.mean.paper_table(conditions(board.entries[0].record)["backbone"])
    return Table(table.caption, _header(board.mean), table.rows, notes=[table.note], whole=True)


def _header(mean: Benchmark) -> list[str]:
    return ["Method", *(mean.part_titles or mean.parts), "Mean"]


def overlap_tables(entries: Sequence[Entry]) -> Iterator[Table]:
    """What a score gains when subjects overlap, for each model that was run both ways."""
    for pairs in sets_of(_both_ways(entries), lambda a, b: a[0].target == b[0].target):
        first = pairs[0][0]
        key, split = first.headline, first.record.protocol.split.capitalize()
        caption = (
            f"{metric_label(key)} on {first.target}{in_percent([key])}: new subjects against "
            "subjects seen in training"
        )
        rows = [[Cell(a.name), run_cell(a, key), run_cell(b, key), _gap(a, b)] for a, b in pairs]
        note = (
            "The gap is shown with its 95% interval over subjects. Only the first score says how a "
            "model does on new people."
        )
        yield Table(caption, ["Model", split, "Subjects overlap", "Gap"], rows, notes=[note])


def _both_ways(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Of several runs of one model, those with the same settings belong together."""
    for mixed in (entry for entry in entries if entry.result.overlap):
        twin = mixed.record.protocol.pairs_with, mixed.result.model, mixed.headline
        runs = [e for e in entries if (e.target, e.result.model, e.headline) == twin]
        alike = [entry for entry in runs if same_settings(entry, mixed)]
        yield from ((apart, mixed) for apart in alike or runs)


def same_settings(first: Entry, second: Entry) -> bool:
    a, b = first.record.model, second.record.model
    return (a.settings, a.selection) == (b.settings, b.selection)


def _gap(apart: Entry, overlapping: Entry) -> Cell:
    key, a, b = apart.headline, overlapping.joined, apart.joined
    remarks = [] if same_settings(apart, overlapping) else ["other settings"]
    columns = ("id", "gold", "group")
    interval = ""
    if not a.samples.select(columns).equals(b.samples.select(columns)):
        remarks.append("other samples")
    elif a.aggregation == b.aggregation == "pooled":
        [metric] = [metric for metric in b.metrics if metric.key == key]
        paired = paired_difference(metric, a.seeds(metric), b.seeds(metric), b.design)
        interval = bounds(key, paired.interval)
    marks = [m for e in (apart, overlapping) for m in e.result.marks if m != "overlap"]
    gap = shown(key, overlapping.score.value - apart.score.value, sign="+")
    return Cell(gap, interval, list(dict.fromkeys(marks)), remarks)
