"""What a score gains when subjects overlap, for each model that was run both ways."""

from collections.abc import Iterator, Sequence

from affectbench.metrics.paired import paired_difference
from affectbench.reporting.cells import headline_cell
from affectbench.reporting.document import Cell, Table
from affectbench.reporting.leaderboards import Entry
from affectbench.scoring.wording import bounds, in_percent, metric_label, shown


def _pairs(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Of several runs of one model, those with the same settings belong together."""
    for overlapping in (entry for entry in entries if entry.result.overlap):
        twin = overlapping.record.protocol.pairs_with
        model = overlapping.record.model
        runs = [
            e for e in entries if (e.record.protocol.name.id, e.result.model) == (twin, model.name)
        ]
        runs = [entry for entry in runs if entry.headline == overlapping.headline]
        alike = [entry for entry in runs if _same_settings(entry, overlapping)]
        yield from ((apart, overlapping) for apart in alike or runs)


def _same_settings(first: Entry, second: Entry) -> bool:
    a, b = first.record.model, second.record.model
    return (a.settings, a.selection) == (b.settings, b.selection)


def _gap(apart: Entry, overlapping: Entry) -> Cell:
    key, a, b = apart.headline, overlapping.joined, apart.joined
    remarks = [] if _same_settings(apart, overlapping) else ["other settings"]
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


def overlap_tables(entries: Sequence[Entry]) -> list[Table]:
    by_benchmark: dict[str, list[tuple[Entry, Entry]]] = {}
    for pair in _pairs(entries):
        by_benchmark.setdefault(pair[0].record.protocol.name.id, []).append(pair)
    return [
        Table(
            f"{metric_label(pairs[0][0].headline)} on {name}{in_percent([pairs[0][0].headline])}: "
            "new subjects against subjects seen in training",
            ["Model", pairs[0][0].record.protocol.split.capitalize(), "Subjects overlap", "Gap"],
            [
                [Cell(a.name), *(headline_cell(e, strong=False) for e in (a, b)), _gap(a, b)]
                for a, b in pairs
            ],
            "<>>>",
            [
                "The gap is shown with its 95% interval over subjects. Only the first score "
                "says how a model does on new people."
            ],
        )
        for name, pairs in by_benchmark.items()
    ]
