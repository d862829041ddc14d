"""From runs to the document that every format is written from."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version

from affectbench.core.errors import counted
from affectbench.core.options import TableOptions
from affectbench.reporting import summary
from affectbench.reporting.details import run_section
from affectbench.reporting.document import Block, Document, Matrix, Paragraph, Section, Table
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.leaderboards import Leaderboard
from affectbench.reporting.methods import methods_paragraph, unstated_warnings
from affectbench.reporting.overlap import overlap_tables
from affectbench.reporting.overview import overview
from affectbench.reporting.streams import stream_blocks
from affectbench.reporting.sweeps import Twins, robustness_section


def compose(
    leaderboards: Sequence[Leaderboard],
    faces: FaceFinder | None,
    missing: Sequence[str],
    options: TableOptions,
    *,
    shares: bool,
    twins: Twins,
) -> Document:
    """`twins` are shown beside their clean runs, and are on no leaderboard."""
    entries = [entry for leaderboard in leaderboards for entry in leaderboard.entries]
    models = list(dict.fromkeys(entry.result.model for entry in entries))
    benchmarks = list(dict.fromkeys(entry.result.benchmark for entry in entries))
    who = " and ".join(models) if len(models) <= 2 else counted(len(models), "model")
    where = benchmarks[0] if len(benchmarks) == 1 else counted(len(benchmarks), "benchmark")
    total = len(entries) + sum(map(len, twins.values()))
    left_out = f". Failed, and left out: {'; '.join(missing)}." if missing else ""
    gaps, main = overlap_tables(entries), overview(leaderboards, options, for_paper=False)
    placed = [(board, entry) for board in leaderboards for entry in board.entries]
    streams = {entry: stream_blocks(entry) for entry in entries}
    runs = [
        run_section(entry, board.title, streams[entry], faces.leaks(entry) if faces else [])
        for board, entry in placed
    ]
    of_streams = [
        replace(
            table,
            caption=f"{entry.name} on {board.heading}. {table.caption}",
            marks=entry.result.marks,
        )
        for board, entry in placed
        for table in streams[entry].get("Streams", ())
        if isinstance(table, Table)
    ]
    swept = [(b, found) for b in leaderboards if (found := robustness_section(b, twins))]
    of_sweeps = [
        replace(block, caption=f"{board.heading}. {block.caption}")
        for board, section in swept
        for block in section.blocks
        if isinstance(block, Table)
    ]
    # With one column, the table would only repeat the ranking that follows it.
    opens = main and (len(main.header) > 2 or options != TableOptions(rows=options.rows))
    document = Document(
        title=f"{who} on {where}",
        subtitle=f"Evaluation report, {counted(total, 'run')}{left_out}",
        opening=[_captioned(main, options)] if main and opens else [],
        leaderboards=[
            *([Section("Overlapping subjects", gaps)] if gaps else []),
            *(
                summary.leaderboard_section(s, faces.mistakes(s) if faces else [])
                for s in leaderboards
            ),
            *(section for _, section in swept),
        ],
        runs=list(map(_with_shares, runs)) if shares else runs,
        tables=[*gaps, *of_streams, *of_sweeps],
        published=[table for board in leaderboards for table in summary.published(board)],
        verdicts=[
            Paragraph(f"On {leaderboard.heading}: {verdict.text}", marks=verdict.marks)
            for leaderboard in leaderboards
            for verdict in summary.verdicts(leaderboard)
        ]
        + [
            Paragraph(f"On {board.heading}: {block.text}", marks=block.marks)
            for board, section in swept
            for block in section.blocks
            if isinstance(block, Paragraph)
        ],
        methods=[methods_paragraph(board.entries) for board in leaderboards],
        doubts=[
            f"{entry.name} on {board.heading}: {notice.message}"
            for board, entry in placed
            for notice in unstated_warnings(entry)
        ],
        version=version("affectbench"),
    )
    document = summary.with_target_tables(document, leaderboards)
    first, *others = filter(
        None, [overview(leaderboards, options, for_paper=True), *document.tables]
    )
    return replace(document, tables=[_captioned(first, options), *others])


def _captioned(table: Table, options: TableOptions) -> Table:
    """Our own caption stays as a note, since it says what the figures are."""
    notes = [f"{table.caption}.", *table.notes] if options.caption else table.notes
    return replace(
        table, caption=options.caption or table.caption, notes=notes, label=options.label
    )


def _with_shares(section: Section) -> Section:
    def changed(block: Block) -> Block:
        if isinstance(block, Matrix):
            return replace(block, as_shares=True)
        return _with_shares(block) if isinstance(block, Section) else block

    return replace(section, blocks=list(map(changed, section.blocks)))
