"""Scores as cells, so that no table can forget a mark, and the tables that the terminal shares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from affectbench.core.errors import counted
from affectbench.metrics.intervals import LEVEL, Estimate
from affectbench.reporting.document import Cell, Table
from affectbench.reporting.leaderboards import Entry
from affectbench.scoring.compare import Pair, PairedMetric, format_p
from affectbench.scoring.result import Result
from affectbench.scoring.slicing import SMALL_BELOW_GROUPS, SMALL_BELOW_SAMPLES
from affectbench.scoring.wording import (
    bounds,
    coverage_marks,
    in_percent,
    metric_label,
    metric_labels,
    shown,
    without_twins,
)

ABSENT = Cell("–")
NOT_CHECKED = "not checked for leaks"
_EXPOSURES = {
    "trained-on-test": "has seen test samples",
    "may-have-seen-test": "may have seen test samples",
}
_METRICS_PER_SLICE = 3


def score_cell(key: str, score: Estimate | None, marks: Sequence[str] = (), sign: str = "") -> Cell:
    if not score:
        return ABSENT
    text = shown(key, score.value, sign=sign)
    return Cell(text, bounds(key, score.interval), [*marks, *coverage_marks(score)])


def score_cells(estimates: Mapping[str, Estimate], keys: Sequence[str]) -> list[Cell]:
    return [score_cell(key, estimates.get(key)) for key in keys]


def spread(result: Result, key: str) -> list[str]:
    sd = result.metrics[key].seed_sd
    return [] if sd is None else [f"SD {shown(key, sd, 2)} over {result.repeats}"]


def run_cell(entry: Entry, key: str, *, strong: bool = False, with_sd: bool = True) -> Cell:
    """A run's score, with what a reader must know before quoting it."""
    result = entry.result
    remarks = [_EXPOSURES[n.code] for n in result.warnings if n.code in _EXPOSURES][:1]
    strong = strong and not remarks  # A lead may come from the test samples that it has seen.
    if key == entry.headline:
        remarks += spread(result, key) if with_sd else []
        if (clean := result.without_leaks) and key in clean.metrics:
            copies = counted(result.samples - clean.samples, "leaked image")
            remarks.append(f"{shown(key, clean.metrics[key].value)} without {copies}")
        elif entry.joined.leaked.all():
            remarks.append("every test image leaked")
        elif entry.record.leaks is None:
            # Beside a run that shows its leaks, silence would read as none.
            remarks.append(NOT_CHECKED)
    cell = score_cell(key, result.metrics[key], result.marks)
    return replace(cell, remarks=remarks, strong=strong)


def difference_cells(key: str, figure: PairedMetric) -> list[Cell]:
    """A paired difference with its interval, and its p-value."""
    difference = Cell(shown(key, figure.difference, 2, "+"), bounds(key, figure.interval, 2))
    return [difference, Cell(format_p(figure.p_value))]


def scores_table(result: Result) -> Table:
    """A row per metric, and a column for each way of scoring."""
    keys, reported = result.shown_metrics, result.choices.get("aggregation")
    headline, *others = metric_labels(keys)
    over_folds = f", {reported}" if result.aggregations else ""
    columns: dict[str, Sequence[Cell | str]] = {
        "Metric": [f"{headline} (headline)", *others],
        f"All {result.samples:,}{over_folds}": score_cells(result.metrics, keys),
        **{title: score_cells(part.metrics, keys) for _, title, part in result.beside},
    }
    if len(result.seeds) > 1:
        spreads = [shown(key, result.metrics[key].seed_sd, 2) for key in keys]
        columns[f"SD over {result.repeats}"] = spreads
    for name, values in result.aggregations.items():
        if name != reported:
            columns[f"If {name}"] = [shown(key, values.get(key)) for key in keys]
    caption = f"Scores{in_percent(keys)}, with {result.interval}"
    return Table(caption, list(columns), list(zip(*columns.values(), strict=True)))


def slice_table(result: Result, column: str) -> Table:
    keys, parts = result.shown_metrics[:_METRICS_PER_SLICE], result.slices[column]
    grouped = result.interval and result.interval.unit != "sample"
    least = f"{SMALL_BELOW_SAMPLES} samples" + f" or {SMALL_BELOW_GROUPS} groups" * bool(grouped)
    rows = [
        [
            Cell(part.name, marks=["small"] * part.small),
            Cell(
                f"{part.samples:,}", remarks=[counted(part.groups, "group")] if part.groups else []
            ),
            *score_cells(part.metrics, keys),
        ]
        for part in parts
    ]
    notes = [f"Small: under {least}, too little to rely on."] * any(part.small for part in parts)
    header = [column, "Samples", *metric_labels(keys)]
    return Table(f"By {column}{in_percent(keys)}", header, rows, notes=notes)


def gap_table(result: Result, column: str) -> Table | None:
    """None where no slice could be tested."""
    gaps = result.gaps.get(column)
    if not (gaps and gaps.worst):
        return None
    balanced = any(gap.balanced for gap in gaps.slices)
    rows: list[list[Cell | str]] = [
        [
            gap.name,
            gap.reason or score_cell(gaps.metric, gap.gap, ["differs"] * gap.differs, "+"),
            *[score_cell("uar", gap.balanced, ["differs"] * gap.balanced_differs, "+")] * balanced,
        ]
        for gap in gaps.slices
    ]
    header = [column, f"{metric_label(gaps.metric)} minus the rest"]
    header += ["With classes weighted equally"] * balanced
    unit = result.interval.unit if result.interval else "sample"
    widened = " They are widened for the number of slices." * (gaps.level > LEVEL)
    notes = [f"Brackets are 95% intervals over {unit}s.{widened}"]
    if any(gap.balanced and gap.classes != result.classes for gap in gaps.slices):
        notes.append("Only classes that both sides have often enough are weighted.")
    return Table(f"Gaps by {column}", header, rows, notes=notes)


def fold_tables(result: Result) -> Iterator[Table]:
    keys = result.shown_metrics

    def row(name: str, samples: int, values: Mapping[str, float], used: bool = False) -> list[Cell]:
        label = f"{name} (reported)" if used else name
        figures = (label, f"{samples:,}", *(shown(key, values.get(key)) for key in keys))
        return [Cell(text, strong=used) for text in figures]

    rows = [row(fold.name, fold.samples, fold.metrics) for fold in result.folds]
    for name, values in result.aggregations.items():
        rows.append(row(name, result.samples, values, name == result.choices["aggregation"]))
    if rows:
        caption = f"Each fold and both aggregations{in_percent(keys)}"
        yield Table(caption, ["Fold", "Samples", *metric_labels(keys)], rows)


def mean_table(result: Result) -> Table:
    """A row for each benchmark of a mean, and one for the mean."""
    keys = result.shown_metrics
    named = [*((part.benchmark, part) for part in result.parts), ("Unweighted mean", result)]
    rows = [
        [Cell(name, marks=r.marks), Cell(f"{r.samples:,}"), *score_cells(r.metrics, keys)]
        for name, r in named
    ]
    header = ["Benchmark", "Samples", *metric_labels(keys)]
    return Table(f"The mean and its parts{in_percent(keys)}", header, rows)


def pair_table(pair: Pair) -> Table:
    """Two runs and their difference, a row per metric."""
    keys = without_twins(pair.metrics)
    rows: list[list[Cell | str]] = [
        [
            label,
            shown(key, one.first),
            shown(key, one.second),
            *difference_cells(key, one),
            one.test,
        ]
        for label, key in zip(metric_labels(keys), keys, strict=True)
        for one in [pair.metrics[key]]
    ]
    header = ["Metric", pair.first, pair.second, "Difference [95%]", "", "Test"]
    return Table(f"{pair.first} against {pair.second}{in_percent(keys)}", header, rows, "<>>><<")
