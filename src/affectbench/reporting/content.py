"""From runs to what a report says: who scored what, who is better, and what the papers found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from affectbench.core.errors import counted
from affectbench.core.options import TableOptions
from affectbench.reporting.costs import cost_blocks
from affectbench.reporting.details import explanation_sections, run_section
from affectbench.reporting.document import (
    Block,
    Cell,
    Document,
    Notices,
    Paragraph,
    RankedScore,
    Ranking,
    Section,
    Table,
)
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.leaderboards import Leaderboard, mean_leaderboards
from affectbench.reporting.methods import methods_paragraph, unstated_warnings
from affectbench.reporting.overview import (
    overlap_tables,
    papers_table,
    ranked_cell,
    target_table,
)
from affectbench.reporting.paper_tables import paper_tables
from affectbench.reporting.sweeps import robustness_section
from affectbench.reporting.tables import difference_cells, score_cells
from affectbench.scoring.compare import Comparison, each_once
from affectbench.scoring.wording import (
    counts_points,
    in_percent,
    in_sentence,
    metric_label,
    metric_labels,
    shown,
    without_twins,
)

_MOST_OPENING_VERDICTS = 3


def compose(
    boards: Sequence[Leaderboard],
    faces: FaceFinder | None,
    missing: Sequence[str],
    options: TableOptions,
    shares: bool,
) -> Document:
    """A run's twins are shown beside it, and are on no leaderboard."""
    entries = [entry for board in boards for entry in board.entries]
    models = list(dict.fromkeys(entry.result.model for entry in entries))
    places = {entry.result.where for entry in entries}
    benchmarks = [*(places if len(places) == 1 else {entry.result.benchmark for entry in entries})]
    who = " and ".join(models) if len(models) <= 2 else counted(len(models), "model")
    where = benchmarks[0] if len(benchmarks) == 1 else counted(len(benchmarks), "benchmark")
    total = sum(1 + len(entry.twins) for entry in entries)
    left_out = f". Failed, and left out: {'; '.join(missing)}." if missing else ""
    gaps = list(overlap_tables(entries))
    main, further = paper_tables(boards, options, for_paper=False)
    # With one column, the table would only repeat the ranking that follows it.
    opens = main and (len(main.header) > 2 or further or options != TableOptions(rows=options.rows))
    return Document(
        title=f"{who} on {where}",
        subtitle=f"Evaluation report, {counted(total, 'run')}{left_out}",
        opening=[_captioned(main, options), *further] if main and opens else further,
        leaderboards=[
            *_mean_sections(boards),
            *([Section("Overlapping subjects", gaps)] if gaps else []),
            *(_section(board, faces.sections(board) if faces else []) for board in boards),
            *(robustness_section(board) for board in boards if board.sweeps),
        ],
        runs=[run_section(entry, board.title) for board in boards for entry in board.entries],
        shares=shares,
    )


def for_paper(
    boards: Sequence[Leaderboard], options: TableOptions
) -> dict[str, Sequence[Table | Paragraph]]:
    """Our tables, the prose and the published tables, by the ending of their file's name."""
    means, entries = mean_leaderboards(boards), [e for board in boards for e in board.entries]
    main, further = paper_tables(boards, options, for_paper=True)
    tables = [main, *further, *(target_table(m, boards) for m in means)]
    tables += overlap_tables(entries)
    verdicts = [(board.heading, p) for board in (*means, *boards) for p in _verdicts(board)]
    doubts = []
    for board in boards:
        for entry in board.entries:
            whose = f"{entry.name} on {board.heading}"
            doubts += [
                Paragraph(f"{whose}: {n.message}", "aside") for n in unstated_warnings(entry)
            ]
            tables += [
                replace(table, caption=f"{whose}. {table.caption}", marks=entry.result.marks)
                for table in explanation_sections(entry).get("Streams", ())
                if isinstance(table, Table)
            ]
    for board in (board for board in boards if board.sweeps):
        for block in robustness_section(board).blocks:
            if isinstance(block, Table):
                tables.append(replace(block, caption=f"{board.heading}. {block.caption}"))
            elif isinstance(block, Paragraph):
                verdicts.append((board.heading, block))
    first, *others = filter(None, tables)
    theirs = [*filter(None, map(papers_table, means)), *(t for b in boards for t in _published(b))]
    return {
        "": [_captioned(first, options), *others],
        "-methods": [
            *(methods_paragraph(board.entries) for board in boards),
            *(replace(p, text=f"On {where}: {p.text}") for where, p in verdicts),
            *doubts,
        ],
        "-published": [table for n, table in enumerate(theirs) if table not in theirs[:n]],
    }


def _captioned(table: Table, options: TableOptions) -> Table:
    """Our own caption stays as a note, since it says what the figures are."""
    notes = [f"{table.caption}.", *table.notes] if options.caption else table.notes
    return replace(
        table, caption=options.caption or table.caption, notes=notes, label=options.label
    )


def _mean_sections(boards: Sequence[Leaderboard]) -> Iterator[Section]:
    """A paper's table stands under the first mean that has it."""
    seen = []
    for board in mean_leaderboards(boards):
        theirs = papers_table(board)
        blocks: list[Block] = [
            *_verdicts(board)[:_MOST_OPENING_VERDICTS],
            target_table(board, boards),
            *([theirs] if theirs and theirs not in seen else []),
            _ranking(board),
            *([_differences(board.comparison, set())] if board.comparison else []),
        ]
        seen.append(theirs)
        yield Section(board.title, blocks)


def _section(board: Leaderboard, faces: Sequence[Section]) -> Section:
    first = board.entries[0]
    size = f" ({counted(first.result.samples, 'sample')})" if first.joined.unit != "sample" else ""
    blocks: list[Block] = [
        *_verdicts(board)[:_MOST_OPENING_VERDICTS],
        _ranking(board),
        Paragraph(" ".join([f"With {first.result.interval}{size}.", *board.why_separate]), "aside"),
        *(
            Paragraph(f"{entry.name}: {gaps.verdict}", "gap", entry.result.marks)
            for entry in board.entries
            for gaps in entry.result.gaps.values()
            if any(gap.differs or gap.balanced_differs for gap in gaps.slices)
        ),
    ]
    if warnings := list(each_once({entry.name: entry.result.warnings for entry in board.entries})):
        blocks.append(Notices(warnings))
    if board.comparison:
        warned = {notice.code for notice in warnings}
        blocks += [_all_metrics(board), _differences(board.comparison, warned)]
    if costs := cost_blocks(board):
        blocks.append(Section("Cost", costs))
    return Section(board.title, [*blocks, *_published(board), *faces])


def _ranking(board: Leaderboard) -> Ranking:
    key = board.entries[0].headline
    scores = [RankedScore(e.name, e.score, ranked_cell(board, e), e.number) for e in board.entries]
    return Ranking(f"Mean {in_sentence(key)}" if board.mean else metric_label(key), key, scores)


def _verdicts(board: Leaderboard) -> list[Paragraph]:
    """The first run against each of the others."""
    if not (found := board.comparison):
        return []
    pairs = found.pairs[: len(board.entries) - 1]
    return [Paragraph(pair.verdict, "answer", found.marks) for pair in pairs]


def _all_metrics(board: Leaderboard) -> Table:
    keys = without_twins(key for entry in board.entries for key in entry.result.shown_metrics)
    rows = [
        [Cell(entry.name, marks=entry.result.marks), *score_cells(entry.result.metrics, keys)]
        for entry in board.entries
    ]
    header = ["Model", *metric_labels(keys)]
    return Table(f"All metrics{in_percent(keys)}", header, rows)


def _differences(comparison: Comparison, warned: set[str]) -> Table:
    key = comparison.headline
    figures = [pair.metrics[key] for pair in comparison.pairs]
    rows = [
        [
            Cell(f"{pair.first} against {pair.second}"),
            *difference_cells(key, figure),
            Cell(pair.better or "can't tell"),
        ]
        for pair, figure in zip(comparison.pairs, figures, strict=True)
    ]
    notes = [notice.message for notice in comparison.notes if notice.code not in warned]
    tests = f"Test: {'; '.join(dict.fromkeys(figure.test for figure in figures))}."
    if comparison.correction:
        tests += f" Intervals and p-values are {comparison.correction}-corrected for all pairs."
    caption = f"{metric_labels([key])[0]}: paired differences" + ", in points" * counts_points(key)
    header = ["Pair", "Difference", "Test", "Better"]
    return Table(caption, header, rows, "<>><", [tests, *notes], comparison.marks)


def _published(board: Leaderboard) -> list[Table]:
    """A figure is comparable only if it is so for every run that it is shown with."""
    reasons: dict[tuple[str, str, float, str], dict[str, list[str]]] = {}
    for entry in board.entries:
        for figure in entry.result.published:
            why = reasons.setdefault(
                (figure.method, figure.metric, figure.value, figure.source), {}
            )
            if not figure.comparable:
                why.setdefault(figure.reason or "", []).append(entry.name)
    mean = board.entries[0].cross_domain_mean
    if not reasons or (mean and mean.paper_table):  # The parts share their mean's table.
        return []
    footnotes: dict[str, int] = {}
    keys = [metric for _, metric, _, _ in reasons]
    labels, rows = dict(zip(keys, metric_labels(keys), strict=True)), []
    for (method, metric, value, source), why in reasons.items():
        parts = [
            reason if len(names) == len(board.entries) else f"for {', '.join(names)}, {reason}"
            for reason, names in why.items()
        ]
        status = f"Context only: {'; '.join(parts)}." if why else "Comparable."
        number = footnotes.setdefault(f"{status} Source: {source}.", len(footnotes) + 1)
        word = "context" if why else "comparable"
        rows.append(([method, labels[metric], shown(metric, value)], word, number))
    several = len(footnotes) > 1
    cells = [[*row, f"{word} ({n})" if several else word] for row, word, n in rows]
    notes = [f"({number}) {text}" if several else text for text, number in footnotes.items()]
    caption = f"Published figures for {board.title}{in_percent(keys)}"
    return [Table(caption, ["Method", "Metric", "Score", "Status"], cells, "<<><", notes)]
