"""One run, taken apart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from affectbench.core import registry
from affectbench.metrics.catalog import find_metric
from affectbench.reporting.document import (
    Block,
    Facts,
    Line,
    Notices,
    Paragraph,
    Plot,
    Plots,
    Section,
    Table,
)
from affectbench.reporting.kinds import kind_sections
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.methods import methods_paragraph
from affectbench.reporting.tables import fold_tables, gap_table, scores_table, slice_table
from affectbench.reporting.training import feature_map, trials_tables
from affectbench.scoring.answers import FAILURES, failures_count
from affectbench.scoring.result import Result
from affectbench.scoring.wording import metric_label, shown, unit, with_unit

_MOST_FAILED_SAMPLES = 20
_NOT_CURVES = ("epoch", "seconds", "selected")
Rows = Sequence[Mapping[str, Any]]


def run_section(entry: Entry, where: str) -> Section:
    result = entry.result
    curves = learning_curves(entry)
    parts: dict[str, list[Block]] = {
        **kind_sections(entry.joined, result),
        **explanation_sections(entry),
        "Failures": list(_failures(result, failures_count(entry.record.protocol))),
        "Slices": list(_slices(result)),
        "Folds": list(fold_tables(result)),
        "Tuning": [*trials_tables(result)],
        "Learning curves": [curves] if curves else [],
        "Features": feature_map(entry),
    }
    notices = [*result.warnings, *result.notes]
    blocks: list[Block] = [
        scores_table(result),
        *([Notices(notices)] if notices else []),
        *(Section(title, found, result.marks) for title, found in parts.items() if found),
        Section("Choices", [_choices(entry)]),
        Section("Methods paragraph", [methods_paragraph([entry])]),
        Section("To repeat this run", [Paragraph(result.command, "command")]),
    ]
    return Section(f"{entry.name} on {where}", blocks, result.marks, f"run-{entry.number}")


def explanation_sections(entry: Entry) -> dict[str, list[Block]]:
    """Sections by title. A model that stored no explanations has none."""
    if entry.joined.run.predictions["explanation"].is_null().all():
        return {}
    readers = (registry.load("explanations", name) for name in registry.names("explanations"))
    return {title: blocks for read in readers for title, blocks in read(entry).items()}


def _slices(result: Result) -> Iterator[Block]:
    for column in result.slices:
        yield from filter(None, [slice_table(result, column), gap_table(result, column)])
        if column in result.gaps:
            yield Paragraph(result.gaps[column].verdict)


def _failures(result: Result, counted_as: str) -> Iterator[Block]:
    tally = [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]
    if not tally:
        yield Paragraph("None: every sample got a valid answer.")
        return
    yield Paragraph(f"Counted {counted_as}{result.summed} ({'; '.join(tally)}).")
    listed = result.failed_samples[:_MOST_FAILED_SAMPLES]
    rows = [[s.id, FAILURES.get(s.failure, s.failure), s.detail or ""] for s in listed]
    cut = len(listed) < len(result.failed_samples)
    notes = [f"The first {len(listed)}. The run's scores.json lists more."] if cut else []
    yield Table("Failed samples", ["Sample", "Failure", "Detail"], rows, "<<<", notes)


def _choices(entry: Entry) -> Facts:
    record = entry.record
    facts = {name.replace("_", " "): value for name, value in entry.result.choices.items()}
    further = {
        "settings": ", ".join(f"{key}={value}" for key, value in record.model.settings.items()),
        "seeds": ", ".join(map(str, record.model.seeds)) if record.model.trained_here else "",
        "tokens": ", ".join(f"{name}={count:,}" for name, count in entry.result.usage.items()),
        "trained on": ", ".join(record.model.trained_on),
        "versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }
    return Facts(
        [(name.capitalize(), text) for name, text in [*facts.items(), *further.items()] if text]
    )


def _number(value: object) -> float | None:
    """A diverged loss is NaN, and a flag is no measurement."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if math.isfinite(value) else None


def _epochs(rows: Rows) -> list[float]:
    """The stored numbers, unless they are missing or start again with each stage."""
    stored = [epoch for row in rows if (epoch := _number(row.get("epoch"))) is not None]
    usable = len(stored) == len(rows) and all(a < b for a, b in pairwise(stored))
    return stored if usable else list(range(1, len(rows) + 1))


def _line(job: str, rows: Rows, key: str, factor: float) -> Line:
    points = [
        (epoch, factor * value, row.get("selected") is True)
        for epoch, row in zip(_epochs(rows), rows, strict=True)
        if (value := _number(row.get(key))) is not None
    ]
    kept = next((index for index, point in enumerate(points) if point[2]), None)
    return Line(job, [point[0] for point in points], [point[1] for point in points], kept)


def learning_curves(entry: Entry) -> Plots | None:
    histories: dict[str, Rows] = {
        job.removeprefix("fit-"): rows
        for job, rows in entry.folder.histories().items()
        if isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    }
    metric = find_metric(entry.headline)
    sign = 1 if metric.higher_is_better else -1  # A fit stores an error with a minus sign.
    data = "the test set (oracle)" if entry.result.oracle else "validation data"
    titles = {"score": f"{metric_label(entry.headline)} on {data}", "train_loss": "Training loss"}
    keys = dict.fromkeys(
        [*titles, *(k for rows in histories.values() for row in rows for k in row)]
    )
    plots = []
    for key in (key for key in keys if key not in _NOT_CURVES):
        scored = key == "score"
        factor = sign * metric.factor if scored else 1
        drawn = (_line(job, rows, key, factor) for job, rows in histories.items())
        if lines := [line for line in drawn if line.x]:
            ringed = any(line.kept is not None for line in lines)
            caption = "A line per fit." + (" The ring is the kept epoch." if ringed else "")
            y_label = unit(entry.headline) if scored else ""
            plots.append(Plot(titles.get(key, key), caption, "Epoch", y_label, lines))
    cells = []
    for job, rows in histories.items():
        numbered = zip(_epochs(rows), rows, strict=True)
        kept = [(f"{epoch:g}", row) for epoch, row in numbered if row.get("selected") is True]
        epoch, row = kept[0] if kept else ("–", {})
        score = _number(row.get("score"))
        cells.append([job, str(len(rows)), epoch, shown(entry.headline, score and sign * score)])
    header = ["Fit", "Epochs", "Kept", with_unit(titles["score"], entry.headline)]
    return Plots(plots, Table("Kept epochs", header, cells)) if plots else None
