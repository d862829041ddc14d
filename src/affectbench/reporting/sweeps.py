"""Perturbed runs beside their clean run: the score against severity, and the share kept."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from affectbench.core.errors import some
from affectbench.core.notices import Notice
from affectbench.core.perturbing import SEVERITIES, Perturbation
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import (
    Cell,
    Line,
    Notices,
    Paragraph,
    Plot,
    Plots,
    Section,
    Table,
)
from affectbench.reporting.leaderboards import Leaderboard, sets_of
from affectbench.reporting.tables import ABSENT, score_cell
from affectbench.scoring.result import Result, Robustness
from affectbench.scoring.robustness import compare_sweeps
from affectbench.scoring.wording import axis_label, in_percent, metric_label, percent


def robustness_section(board: Leaderboard) -> Section:
    found, marks = [sweep.summary() for sweep in board.sweeps], board.entries[0].result.marks
    verdicts = [Paragraph(p.verdict, "answer", marks) for p in compare_sweeps(board.sweeps)]
    kept = replace(kept_table(found), marks=marks)
    each = [_plot(found, name) for name in _names(found)]
    ends = [end for plot in each for line in plot.lines for band in line.band for end in band]
    alike = [replace(plot, y_span=(min(ends), max(ends))) for plot in each]
    plots = Plots(alike, severity_table(found), open=True)
    warnings = [
        notice
        for entry in board.entries
        for notice in further_warnings(entry.name, entry.result, [t.result for t in entry.twins])
    ]
    notices = [Notices(warnings)] if warnings else []
    return Section(f"Robustness on {board.title}", [*verdicts, kept, plots, *notices], marks)


def _names(found: Sequence[Robustness]) -> list[str]:
    return sorted({Perturbation.parse(condition).name for r in found for condition in r.conditions})


def _share(kept: Estimate | None) -> Cell:
    if not kept:
        return ABSENT
    ends = "[{}, {}]".format(*map(percent, kept.interval)) if kept.interval else "[no interval]"
    return Cell(percent(kept.value), ends)


def kept_table(found: Sequence[Robustness]) -> Table:
    rows = [
        [Cell(name), *(_share(one.kept_by_perturbation.get(name)) for one in found)]
        for name in _names(found)
    ]
    rows.append([Cell("All"), *(_share(one.kept) for one in found)])
    notes = ["Kept: the mean score under the perturbations, as a share of the clean score."]
    if len({tuple(one.conditions) for one in found}) > 1:
        notes.append("The models met different conditions, so compare them by the tests alone.")
    caption = f"Share kept of the clean {metric_label(found[0].metric)}, in %, with 95% intervals"
    return Table(caption, ["Kept, %", *(one.model for one in found)], rows, notes=notes)


def severity_table(found: Sequence[Robustness]) -> Table:
    """A row per perturbation and model, and a column per severity."""
    key = found[0].metric
    used = {Perturbation.parse(condition).severity for r in found for condition in r.conditions}
    severities = [severity for severity in SEVERITIES if severity in used]
    rows = []
    for name in _names(found):
        for one in found:
            each = [one.clean, *(one.conditions.get(f"{name}:{n}") for n in severities)]
            cells = [score_cell(key, e) for e in each]
            rows.append([Cell(f"{name}, {one.model}" if found[1:] else name), *cells])
    header = [axis_label(key), "Clean", *(f"Severity {n}" for n in severities)]
    return Table(f"{metric_label(key)} by severity{in_percent([key])}", header, rows)


def _plot(found: Sequence[Robustness], name: str) -> Plot:
    key, lines = found[0].metric, []
    for one in found:
        perturbed = {n: e for n in SEVERITIES if (e := one.conditions.get(f"{name}:{n}"))}
        lines.append(Line.of_scores(one.model, key, {0: one.clean, **perturbed}))
    return Plot(name, "Bands are 95% intervals.", "Severity (0 is clean)", axis_label(key), lines)


def further_warnings(name: str, clean: Result, twins: Sequence[Result]) -> Iterator[Notice]:
    """Those that the clean run does not have, in the words of the first run that has them."""
    known = {notice.code for notice in clean.warnings}
    further = [(n, twin) for twin in twins for n in twin.warnings if n.code not in known]
    for alike in sets_of(further, lambda a, b: a[0].code == b[0].code):
        first, conditions = alike[0][0], some((twin.perturbation for _, twin in alike), 3)
        yield Notice(first.code, f"{name} under {conditions}: {first.message}")
