"""Tables for further analysis: a row per estimate, unrounded, or a row per sample."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from affectbench.core.perturbing import ALL
from affectbench.metrics.intervals import Estimate, Subset
from affectbench.reporting.costs import COSTS
from affectbench.reporting.leaderboards import Entry, Leaderboard, mean_leaderboards, sets_of
from affectbench.scoring.compare import distinct_names
from affectbench.scoring.result import Result
from affectbench.scoring.sample_rows import side_by_side
from affectbench.scoring.wording import coverage_marks
from affectbench.tables.writing import write_csv

COLUMNS = (
    *("model", "benchmark", "ranked_in", "marks", "kind", "by", "slice", "samples", "small"),
    *("metric", "value", "low", "high", "seed_sd", "seeds", "standing", "reason", "source"),
    *("warnings", "run"),
)
Row = dict[str, object]


def write_estimates(boards: Sequence[Leaderboard], path: Path) -> None:
    rows = chain(
        *map(_mean_rows, mean_leaderboards(boards)),
        *(_run_rows(entry, board) for board in boards for entry in board.entries),
        *map(_kept_rows, boards),
    )
    write_csv(path, COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows))


def _whose(name: str, result: Result, ranked_in: str | None) -> Row:
    return {
        "model": name,
        "benchmark": result.benchmark,
        "run": result.run,
        "ranked_in": ranked_in,
        "marks": " ".join(result.marks),
        "seeds": len(result.seeds),
        "warnings": " ".join(notice.code for notice in result.warnings),
    }


def _run_rows(entry: Entry, board: Leaderboard) -> Iterator[Row]:
    result = entry.result
    run = _whose(entry.name, result, board.title)
    yield from _estimates(run | {"kind": "score", "samples": result.samples}, result.metrics)
    for kind, _, part in result.beside:
        yield from _subset(run | {"kind": kind}, part)
    for column, parts in result.slices.items():
        for part in parts:
            yield from _subset(run | {"kind": "slice", "by": column, "slice": part.name}, part)
    for column, gaps in result.gaps.items():
        for gap in gaps.slices:
            row = run | {"by": column, "slice": gap.name}
            yield from _estimates(row | {"kind": "gap"}, {gaps.metric: gap.gap})
            yield from _estimates(row | {"kind": "balanced-gap"}, {"uar": gap.balanced})
    for name, cost in COSTS.items():
        if value := cost.of(result):
            device = result.cost.device if result.cost and name == "speed" else None
            yield run | {"kind": "cost", "metric": name, "value": value, "source": device}
    yield from _published(result)


def _kept_rows(board: Leaderboard) -> Iterator[Row]:
    first = board.entries[0].result
    row: Row = {"benchmark": first.benchmark, "kind": "kept", "marks": " ".join(first.marks)}
    for found in (sweep.summary() for sweep in board.sweeps):
        for name, kept in {**found.kept_by_perturbation, ALL: found.kept}.items():
            yield from _estimates(row | {"model": found.model, "slice": name}, {found.metric: kept})


def _mean_rows(board: Leaderboard) -> Iterator[Row]:
    """The board's table, a cell a row. `slice` names the column."""
    for method in (*board.entries, *board.unranked):
        key, mean = method.headline, method.result
        for result in mean.parts:
            row = _whose(method.name, result, board.title) | {"benchmark": mean.benchmark}
            row |= {"kind": "target", "slice": result.benchmark, "samples": result.samples}
            yield from _estimates(row, {key: result.metrics[key]})
        row = _whose(method.name, mean, board.title if method in board.entries else None)
        yield from _estimates(row | {"kind": "mean", "samples": mean.samples}, mean.metrics)
    yield from _published(board.entries[0].result)


def _published(result: Result) -> Iterator[Row]:
    place: Row = {"benchmark": result.benchmark, "run": result.run, "kind": "published"}
    for figure in result.published:
        standing = "comparable" if figure.comparable else "context"
        yield place | vars(figure) | {"model": figure.method, "standing": standing}


def _subset(row: Row, part: Subset) -> Iterator[Row]:
    size: Row = {"samples": part.samples, "small": "yes" if part.small else "no"}
    return _estimates(row | size, part.metrics)


def _estimates(row: Row, metrics: Mapping[str, Estimate | None]) -> Iterator[Row]:
    for key, found in metrics.items():
        if found:
            low, high = found.interval or (None, None)
            marks = " ".join([str(row["marks"]), *coverage_marks(found)]).strip()
            yield row | vars(found) | {"metric": key, "low": low, "high": high, "marks": marks}


def sample_table(boards: Sequence[Leaderboard]) -> pl.DataFrame:
    """Runs side by side. Those on other data follow below, and the column `data` then names it."""
    alike = sets_of(boards, lambda a, b: _same_samples(a.entries[0], b.entries[0]))
    sets = {own[0].heading: [entry for board in own for entry in board.entries] for own in alike}
    several_runs = len({entry.name for found in sets.values() for entry in found}) > 1
    frames = []
    for heading, found in sets.items():
        runs = [entry.joined for entry in sorted(found, key=lambda entry: entry.number)]
        named = dict(zip(distinct_names(runs), runs, strict=True))
        rows = side_by_side(named, named=several_runs or len(runs) > 1)
        frames.append(
            rows.select(pl.lit(heading).alias("data"), pl.all()) if len(sets) > 1 else rows
        )
    return pl.concat(frames, how="diagonal_relaxed")


def _same_samples(first: Entry, second: Entry) -> bool:
    """Also where the runs are not comparable, as under two parsers or with a limit."""
    a, b = first.record, second.record
    if not a.protocol.is_same(b.protocol) or a.protocol.on != b.protocol.on:
        return False
    shared = first.joined.samples.join(second.joined.samples, on="id")
    same_gold = shared["gold"].eq_missing(shared["gold_right"]).all()
    return bool(a.data.locations == b.data.locations and shared.height and same_gold)
