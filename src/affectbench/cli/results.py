"""Results and comparisons as terminal text."""

from affectbench.cli.text import columns, labelled, notice_lines
from affectbench.core.errors import counted
from affectbench.core.names import printable_line
from affectbench.metrics.intervals import Estimate
from affectbench.scoring.compare import Comparison, format_p
from affectbench.scoring.result import Result, Subset
from affectbench.scoring.wording import (
    bounds,
    interval_basis,
    metric_label,
    percent,
    shown,
    with_interval,
)

_PUBLISHED_SHOWN = 3


def _marked(title: str, marks: list[str]) -> str:
    title = printable_line(title)
    return f"{title} [{', '.join(marks).upper()}]" if marks else title


def describe_result(result: Result) -> str:
    if result.parts:
        mean = ["\n".join(_mean_table(result)).rstrip()] if result.metrics else []
        notices = "\n".join(notice_lines([*result.warnings, *result.notes]))
        return "\n\n".join(filter(None, [*map(describe_result, result.parts), *mean, notices]))
    size = counted(result.samples, "sample")
    if result.correct is not None:
        size = f"{result.correct:,} of {result.samples:,} correct"
    sections = [
        [_marked(f"{result.model} on {result.benchmark}: {size}", result.marks)],
        _metric_table(result) if result.metrics else [],
        _class_table(result),
        *(_slice_table(result, column, parts) for column, parts in result.slices.items()),
        labelled(_facts(result)),
        notice_lines([*result.warnings, *result.notes]),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _mean_table(result: Result) -> list[str]:
    [key] = result.metrics
    named = [*((part.benchmark, part) for part in result.parts), ("Unweighted mean", result)]
    rows = [
        (name, f"{r.samples:,}", _cell(r.metrics, key), ", ".join(r.marks)) for name, r in named
    ]
    spread = result.metrics[key].seed_sd
    facts = [
        ("Seeds", "" if spread is None else f"SD {shown(key, spread, 2)} over {result.repeats}"),
        ("Published", "" if result.partial else _published(result)),
    ]
    return [
        _marked(f"{result.model} on {result.benchmark}", result.marks),
        "",
        *columns([("%", "Samples", metric_label(key), ""), *rows], "<>><"),
        "",
        *labelled(facts),
    ]


def _cell(estimates: dict[str, Estimate], key: str) -> str:
    return with_interval(key, estimates[key]) if key in estimates else "–"


def _metric_table(result: Result) -> list[str]:
    keys = list(result.metrics)
    over_folds = f", {result.choices['aggregation']}" if result.aggregations else ""
    table = {
        "%": [metric_label(key) + " (headline)" * (key == result.headline) for key in keys],
        f"All {result.samples:,}{over_folds}": [_cell(result.metrics, key) for key in keys],
    }
    if clean := result.without_leaks:
        table[f"Without copies ({clean.samples:,})"] = [_cell(clean.metrics, key) for key in keys]
    for _, title, part in result.beside:
        table[title] = [_cell(part.metrics, key) for key in keys]
    if len(result.seeds) > 1:
        spreads = [shown(key, result.metrics[key].seed_sd, 2) for key in keys]
        table[f"SD over {result.repeats}"] = spreads
    for name, values in result.aggregations.items():
        if name != result.choices["aggregation"]:
            table[f"If {name}"] = [shown(key, values.get(key)) for key in keys]
    return columns([list(table), *zip(*table.values(), strict=True)], "<".ljust(len(table), ">"))


def _class_table(result: Result) -> list[str]:
    rows = [
        (name, f"{f.gold // len(result.seeds):,}", *map(percent, (f.precision, f.recall, f.f1)))
        for name, f in (result.per_class | result.per_au).items()
    ]
    header = ("Class" if result.classes else "Unit", "Samples", "Precision", "Recall", "F1")
    return columns([header, *rows], "<>>>>") if rows else []


def _slice_table(result: Result, column: str, parts: list[Subset]) -> list[str]:
    keys = [key for key in result.metrics if key != "mean_class_accuracy"][:3]
    rows = [
        (p.name, f"{p.samples:,}", *(_cell(p.metrics, k) for k in keys), "small" if p.small else "")
        for p in parts
    ]
    header = (column, "Samples", *map(metric_label, keys), "")
    return columns([header, *rows], "<>" + ">" * len(keys) + "<")


def _published(result: Result) -> str:
    if not result.published:
        return ""
    key = result.published[0].metric
    best = [figure for figure in result.published if figure.metric == key][:_PUBLISHED_SHOWN]
    figures = ", ".join(f"{figure.method} {shown(figure.metric, figure.value)}" for figure in best)
    reason = next((figure.reason for figure in best if figure.reason), None)
    standing = f"context only: {reason}" if reason else "comparable"
    return f"{metric_label(key)}: {figures} ({standing})"


def _facts(result: Result) -> list[tuple[str, str]]:
    choices = dict(result.choices)
    split = choices.pop("split")
    return [
        ("Split", split),
        ("Intervals", interval_basis(result) if result.interval else ""),
        ("Choices", "; ".join(f"{k.replace('_', ' ')}: {value}" for k, value in choices.items())),
        ("Published", _published(result)),
        (
            "Tokens",
            ", ".join(f"{n:,} {kind.partition('_')[0]}" for kind, n in result.usage.items()),
        ),
        ("Saved in", result.run or ""),
    ]


def describe_comparison(comparison: Comparison) -> str:
    return "\n\n".join(map(_one_comparison, (*comparison.parts, comparison)))


def _one_comparison(comparison: Comparison) -> str:
    title = f"{comparison.benchmark}: {counted(comparison.samples, 'sample')}"
    if comparison.parts:
        title += f", the unweighted mean of {counted(len(comparison.parts), 'target')}"
    elif comparison.unit != "sample":
        title += f" in {counted(comparison.units, comparison.unit)}"
    lines = [_marked(title, comparison.marks)]
    for pair in comparison.pairs:
        rows = [
            (
                metric_label(key),
                shown(key, figure.first),
                shown(key, figure.second),
                f"{shown(key, figure.difference, 2, '+')} {bounds(key, figure.interval, 2)}",
                format_p(figure.p_value),
                figure.test,
            )
            for key, figure in pair.metrics.items()
        ]
        header = ("%", pair.first, pair.second, "Difference [95%]", "", "Test")
        lines += ["", *columns([header, *rows], "<>>><<"), "", printable_line(pair.verdict)]
    if comparison.correction:
        lines += ["", f"p-values are {comparison.correction}-corrected; intervals are not."]
    notes = notice_lines(comparison.notes)
    return "\n".join([*lines, "", *notes] if notes else lines)
