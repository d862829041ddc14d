"""Which run goes into which of a paper's tables: main, ablation, across data sets, label noise."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from affectbench.core.options import TableOptions
from affectbench.core.perturbing import noise_mark
from affectbench.reporting.document import Table
from affectbench.reporting.leaderboards import Entry, Leaderboard, sets_of
from affectbench.reporting.overview import Row, refuse_unknown_metrics, same_settings, score_table
from affectbench.scoring.compare import differences

# A study names a variant so: `compact (width=0.5, views=1)`.
_VARIANT = re.compile(r"(.+) \(\w+=.*\)")


def paper_tables(
    leaderboards: Sequence[Leaderboard], options: TableOptions, *, for_paper: bool
) -> tuple[Table | None, list[Table]]:
    """The main table, and those that take some runs off it.

    A paper's table keeps the order of the runs, and another is ranked by its first data set.
    """
    boards = [board for board in leaderboards if not board.entries[0].cross_domain_mean]
    refuse_unknown_metrics(boards, options.metrics)
    left = [entry for board in boards for entry in board.entries]
    left.sort(key=lambda entry: entry.number * for_paper)
    table = partial(score_table, options=replace(options, costs=()), for_paper=for_paper)
    noise = list(_noise_tables(boards, left, table))
    across = list(_cross_tables(boards, left, table))
    further = [*_ablations(boards, left, table), *across, *noise]
    main = score_table(boards, _by_name(left), options, for_paper=for_paper) if left else None
    return main, further


def _by_name(entries: Sequence[Entry]) -> list[Row]:
    return [([own[0].name], own) for own in sets_of(entries, lambda a, b: a.name == b.name)]


def _titled(title: str, table: Table) -> Table:
    return replace(table, caption=f"{title}. {table.caption}")


def _take(left: list[Entry], taken: Sequence[Entry]) -> None:
    left[:] = [entry for entry in left if entry not in taken]


def _ablations(
    boards: Sequence[Leaderboard], left: list[Entry], table: Callable[..., Table]
) -> Iterator[Table]:
    """For a model that ran both as it is and in variants."""
    for [name], plain in _by_name(left):
        beside = {e for b in boards if not set(plain).isdisjoint(b.entries) for e in b.entries}
        variants = [
            e for e in left if e in beside and (m := _VARIANT.fullmatch(e.name)) and m[1] == name
        ]
        if variants:
            own = [board for board in boards if not set(variants).isdisjoint(board.entries)]
            rows = _by_name([*plain, *sorted(variants, key=lambda entry: entry.number)])
            yield _titled(f"Ablation of {name}", table(own, rows))
            _take(left, variants)


def _cross_tables(
    boards: Sequence[Leaderboard], left: list[Entry], table: Callable[..., Table]
) -> Iterator[Table]:
    """A row for each training whose model was tested elsewhere too."""
    board_of = {entry: board for board in boards for entry in board.entries}
    rows: list[Row] = []
    for source in [entry for entry in left if entry.record.model.trained_here]:
        own = {board_of[source]: source}
        for entry in left:
            if entry.record.model.trained_in == source.record.key:
                own.setdefault(board_of[entry], entry)
        if tests := [*own.values()][1:]:
            data = tests[0].record.model.training_data or source.sources.title
            rows.append(([source.name, data], [source, *tests]))
            _take(left, tests)
    if rows:
        yield _titled("Across data sets", table(boards, rows, corner=("Model", "Trained on")))


def _noise_tables(
    boards: Sequence[Leaderboard], left: list[Entry], table: Callable[..., Table]
) -> Iterator[Table]:
    """Methods by rate, for each test set that has several rates."""

    def rate(board: Leaderboard) -> float:
        return board.entries[0].result.label_noise

    def same_test(first: Leaderboard, second: Leaderboard) -> bool:
        a, b = first.entries[0], second.entries[0]
        apart = rate(first) != rate(second) and a.result.perturbation == b.result.perturbation
        return apart and not any(differences(a.joined, b.joined))

    for found in (own for own in sets_of(sorted(boards, key=rate), same_test) if own[1:]):
        entries = [entry for entry in left if any(entry in board.entries for board in found)]
        methods = sets_of(entries, lambda a, b: a.name == b.name and same_settings(a, b))
        rows = [([own[0].name], own) for own in methods if any(e.result.label_noise for e in own)]
        made = table([replace(board, heading=f"{100 * rate(board):g}%") for board in found], rows)
        marks = {noise_mark(rate(board)) for board in found}  # The headings say that.
        cells = [
            [replace(cell, marks=[m for m in cell.marks if m not in marks]) for cell in row]
            for row in made.cells
        ]
        title = f"{entries[0].sources.title}, by the share of flipped training labels"
        yield _titled(title, replace(made, rows=cells))
        _take(left, [entry for entry in entries if entry.result.label_noise])
