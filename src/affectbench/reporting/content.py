"""From runs to the document that every format is written from."""

from collections.abc import Sequence
from importlib.metadata import version

from affectbench.core.errors import counted
from affectbench.reporting import summary
from affectbench.reporting.details import run_section
from affectbench.reporting.document import Document, Paragraph, Section
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.leaderboards import Leaderboard
from affectbench.reporting.methods import methods_paragraph
from affectbench.reporting.overlap import overlap_tables


def compose(
    leaderboards: Sequence[Leaderboard], faces: FaceFinder | None, missing: Sequence[str] = ()
) -> Document:
    entries = [entry for leaderboard in leaderboards for entry in leaderboard.entries]
    models = list(dict.fromkeys(entry.result.model for entry in entries))
    benchmarks = list(dict.fromkeys(entry.result.benchmark for entry in entries))
    who = " and ".join(models) if len(models) <= 2 else counted(len(models), "model")
    where = benchmarks[0] if len(benchmarks) == 1 else counted(len(benchmarks), "benchmark")
    left_out = f". Failed, and left out: {'; '.join(missing)}." if missing else ""
    gaps = overlap_tables(entries)
    return Document(
        title=f"{who} on {where}",
        subtitle=f"Evaluation report, {counted(len(entries), 'run')}{left_out}",
        overview=summary.overview(leaderboards),
        leaderboards=[
            *([Section("Overlapping subjects", gaps)] if gaps else []),
            *map(summary.leaderboard_section, leaderboards),
        ],
        runs=[run_section(entry, faces.sections(entry) if faces else []) for entry in entries],
        published=[*gaps, *(table for s in leaderboards for table in summary.published(s))],
        verdicts=[
            Paragraph(f"On {leaderboard.title}: {verdict.text}", marks=verdict.marks)
            for leaderboard in leaderboards
            for verdict in summary.verdicts(leaderboard)
        ],
        methods=[methods_paragraph(entry) for entry in entries],
        version=version("affectbench"),
    )
