"""Results and comparisons as terminal text, with the same tables as a report."""

from collections import Counter
from collections.abc import Iterable, Iterator

from affectbench.cli.text import columns, labelled, notice_lines
from affectbench.core.errors import counted
from affectbench.core.names import printable_line
from affectbench.reporting import sweeps, tables, training
from affectbench.reporting.costs import cost_line
from affectbench.reporting.document import Table, marked
from affectbench.reporting.kinds import class_tables
from affectbench.scoring.compare import Comparison
from affectbench.scoring.result import Result, Robustness, by_noise
from affectbench.scoring.wording import in_percent, metric_label, shown

_PUBLISHED_SHOWN = 3


def _marked(title: str, marks: list[str]) -> str:
    title = printable_line(title)
    return f"{title} [{', '.join(marks).upper()}]" if marks else title


def _lines(table: Table, keys: Iterable[str] = ()) -> list[str]:
    """A table without its caption and small print. A `%` in the corner holds for all `keys`."""
    header = ["%" if in_percent(keys) else table.header[0], *table.header[1:]]
    rows = [[marked(f"{c.text} {c.interval}".strip(), c.marks) for c in row] for row in table.cells]
    return columns([header, *rows], table.sides)


def describe_result(result: Result, verbose: bool = False) -> str:
    if result.robustness:
        sections = _sweep(result, result.robustness, verbose)
    else:
        sections = _set(result, verbose) if result.parts else _score(result, verbose)
    sections.append(notice_lines([*result.warnings, *result.notes]))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _score(result: Result, verbose: bool) -> list[list[str]]:
    size = counted(result.samples, "sample")
    if result.correct is not None:
        size = f"{result.correct:,} of {result.samples:,} correct"
    return [
        [_marked(f"{result.model} on {result.where}: {size}", result.marks)],
        _lines(tables.scores_table(result), result.metrics) if result.metrics else [],
        *map(_lines, class_tables(result) if verbose else ()),
        *_slices(result),
        *map(_lines, training.trials_tables(result)),
        labelled(_facts(result, verbose)),
    ]


def _slices(result: Result) -> Iterator[list[str]]:
    for column in result.slices:
        yield _lines(tables.slice_table(result, column))
        if gaps := tables.gap_table(result, column):
            yield [*_lines(gaps), *gaps.notes]
        if column in result.gaps:
            yield [printable_line(result.gaps[column].verdict)]


def _sweep(result: Result, found: Robustness, verbose: bool) -> list[list[str]]:
    """The clean run, and then the others in two tables."""
    clean, *others = result.parts
    title = f"{result.model} on {result.where}, under {counted(len(others), 'condition')}"
    return [
        [describe_result(clean, verbose)],
        [_marked(title, result.marks)],
        _lines(sweeps.severity_table([found])),
        _lines(sweeps.kept_table([found])),
        labelled([("Saved in", result.run or "")]),
        notice_lines(sweeps.further_warnings(result.model, clean, others)),
    ]


def _set(result: Result, verbose: bool) -> list[list[str]]:
    """Each part, and then any mean."""
    parts = [[describe_result(part, verbose)] for part in result.parts]
    if by_noise(result.parts) and result.parts[0].metrics:
        return [*parts, _lines(training.rates_table(result.parts))]
    if not result.headline:
        return parts
    spread = "".join(tables.spread(result, result.headline))
    return [
        *parts,
        [_marked(f"{result.model} on {result.where}", result.marks)],
        _lines(tables.mean_table(result), result.metrics),
        labelled([("Seeds", spread), ("Published", "" if result.partial else _published(result))]),
    ]


def _published(result: Result) -> str:
    if not result.published:
        return ""
    key = result.published[0].metric
    best = [figure for figure in result.published if figure.metric == key][:_PUBLISHED_SHOWN]
    figures = ", ".join(f"{figure.method} {shown(figure.metric, figure.value)}" for figure in best)
    reason = next((figure.reason for figure in best if figure.reason), None)
    status = f"context only: {reason}" if reason else "comparable"
    return f"{metric_label(key)}: {figures} ({status})"


def _facts(result: Result, verbose: bool) -> list[tuple[str, str]]:
    choices, spread = dict(result.choices), result.interval
    facts = [
        ("Split", choices.pop("split")),
        ("Brackets", f"95% intervals over {counted(spread.units, spread.unit)}" if spread else ""),
        ("Published", _published(result)),
        ("Saved in", result.run or ""),
    ]
    if not verbose:
        return [*facts, ("More", "Add --verbose or --json, or write a page with `report`.")]
    tokens = (f"{n:,} {kind.partition('_')[0]}" for kind, n in result.usage.items())
    return [
        *facts,
        ("Choices", "; ".join(f"{k.replace('_', ' ')}: {value}" for k, value in choices.items())),
        ("Tokens", ", ".join(tokens)),
        ("Cost", cost_line(result)),
        ("Ran on", _devices(result)),
    ]


def _devices(result: Result) -> str:
    jobs = Counter(p.describe() for each in result.devices.values() for p in each if p.device)
    return "; ".join(f"{where} ({counted(count, 'job')})" for where, count in jobs.items())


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
        table = _lines(tables.pair_table(pair), pair.metrics)
        lines += ["", *table, "", printable_line(pair.verdict)]
        if differences := [(name, " | ".join(both)) for name, both in pair.differences.items()]:
            lines += ["", *labelled([("What differs", "first | second"), *differences])]
    if comparison.robustness:
        kept = sweeps.kept_table(comparison.robustness)
        lines += ["", *_lines(kept), *kept.notes, ""]
        lines += [printable_line(pair.verdict) for pair in comparison.robustness_pairs]
    if comparison.correction:
        lines += [
            "",
            f"p-values and intervals are {comparison.correction}-corrected for all pairs.",
        ]
    notes = notice_lines(comparison.notes)
    return "\n".join([*lines, "", *notes] if notes else lines)
