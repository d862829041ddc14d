"""One run, taken apart."""

from collections.abc import Iterator, Sequence

from affectbench.core.errors import counted
from affectbench.reporting.cells import estimate_cells, metric_keys, texts
from affectbench.reporting.curves import learning_curves
from affectbench.reporting.document import (
    Block,
    Cell,
    Command,
    Facts,
    Line,
    Matrix,
    Notices,
    Paragraph,
    Plot,
    Plots,
    Section,
    Table,
)
from affectbench.reporting.methods import methods_paragraph
from affectbench.reporting.standings import Entry
from affectbench.reporting.streams import stream_blocks
from affectbench.scoring.breakdowns import SMALL_BELOW_GROUPS, SMALL_BELOW_SAMPLES
from affectbench.scoring.decisions import FAILURES
from affectbench.scoring.result import Result
from affectbench.scoring.wording import interval_basis, metric_label, percent, shown

_MOST_FAILED_SAMPLES = 20
_METRICS_PER_SLICE = 3


def run_section(entry: Entry, faces: Sequence[Section]) -> Section:
    result = entry.result
    curves = learning_curves(entry)
    parts: dict[str, list[Block]] = {
        "Classes": [_confusion(result), _per_class(result)] if result.classes else [],
        "Action units": [_per_class(result, "Unit")] if result.per_au else [],
        **stream_blocks(entry),
        "Failures": list(_failures(result)),
        "Slices": list(_slices(entry)),
        "Folds": list(_folds(entry)),
        "Calibration": list(_reliability(result)),
        "Learning curves": [curves] if curves else [],
    }
    notices = [*result.warnings, *result.notes]
    blocks: list[Block] = [
        _scores(entry),
        *([Notices(notices)] if notices else []),
        *(Section(title, found, result.marks) for title, found in parts.items() if found),
        *faces,
        Section("Choices", [_choices(entry)]),
        Section("Methods paragraph", [methods_paragraph(entry)]),
        Section("To repeat this run", [Command(result.command)]),
    ]
    return Section(
        f"{entry.name} on {result.benchmark}", blocks, result.marks, f"run-{entry.number}"
    )


def _scores(entry: Entry) -> Table:
    result, keys = entry.result, metric_keys([entry])
    columns = {
        "Metric": texts(*map(metric_label, keys)),
        f"All {counted(result.samples, 'sample')}": estimate_cells(result.metrics, keys),
    }
    if clean := result.without_leaks:
        columns[f"Without leaked images ({clean.samples:,})"] = estimate_cells(clean.metrics, keys)
    for _, title, part in result.beside:
        columns[title] = estimate_cells(part.metrics, keys)
    if len(result.seeds) > 1:
        spreads = (shown(key, result.metrics[key].seed_sd, 2) for key in keys)
        columns[f"SD over {result.repeats}"] = texts(*spreads)
    rows = list(zip(*columns.values(), strict=True))
    caption = f"Scores in %, with {interval_basis(result)}"
    return Table(caption, list(columns), rows, "<".ljust(len(columns), ">"))


def _summed(result: Result) -> str:
    return f", summed over {result.repeats}" if len(result.seeds) > 1 else ""


def _confusion(result: Result) -> Matrix:
    unanswered = any(row[-1] for row in result.confusion)
    columns = [*result.classes, "no valid answer"] if unanswered else result.classes
    caption = f"Confusion matrix, gold in rows{_summed(result)}"
    return Matrix(caption, result.classes, columns, [r[: len(columns)] for r in result.confusion])


def _per_class(result: Result, kind: str = "Class") -> Table:
    figures = result.per_class if kind == "Class" else result.per_au
    ranked = any(f.average_precision is not None for f in figures.values())
    header = [kind, "Samples", "Precision", "Recall", "F1", *(["AP"] if ranked else [])]
    rows = [
        texts(
            name,
            f"{f.gold // len(result.seeds):,}",
            *map(percent, (f.precision, f.recall, f.f1, f.average_precision)),
        )[: len(header)]
        for name, f in figures.items()
    ]
    return Table(f"Per {kind.lower()}, in %", header, rows, "<".ljust(len(header), ">"))


def _failures(result: Result) -> Iterator[Block]:
    tally = [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]
    if not tally:
        yield Paragraph("None: every sample got a valid answer.")
        return
    yield Paragraph(f"Counted as wrong{_summed(result)} ({'; '.join(tally)}).")
    listed = result.failed_samples[:_MOST_FAILED_SAMPLES]
    rows = [texts(s.id, FAILURES.get(s.failure, s.failure), s.detail or "") for s in listed]
    cut = len(listed) < len(result.failed_samples)
    notes = [f"The first {len(listed)}. The run's scores.json lists more."] if cut else []
    yield Table("Failed samples", ["Sample", "Failure", "Detail"], rows, "<<<", notes)


def _slices(entry: Entry) -> Iterator[Table]:
    keys = metric_keys([entry])[:_METRICS_PER_SLICE]
    grouped = entry.joined.unit != "sample"
    least = f"{SMALL_BELOW_SAMPLES} samples" + (
        f" or {SMALL_BELOW_GROUPS} groups" if grouped else ""
    )
    for column, parts in entry.result.slices.items():
        rows = [
            [
                Cell(part.name, marks=["small"] if part.small else []),
                Cell(
                    f"{part.samples:,}",
                    remarks=[counted(part.groups, "group")] if part.groups else [],
                ),
                *estimate_cells(part.metrics, keys),
            ]
            for part in parts
        ]
        small = any(part.small for part in parts)
        notes = [f"Small: under {least}, too little to rely on."] if small else []
        header = [column, "Samples", *map(metric_label, keys)]
        yield Table(f"By {column}, in %", header, rows, "<".ljust(len(header), ">"), notes)


def _folds(entry: Entry) -> Iterator[Table]:
    result, keys = entry.result, metric_keys([entry])
    if not result.folds:
        return
    rows = [
        texts(fold.name, f"{fold.samples:,}", *(shown(key, fold.metrics.get(key)) for key in keys))
        for fold in result.folds
    ]
    for name, values in result.aggregations.items():
        used = name == result.choices["aggregation"]
        label = f"{name} (reported)" if used else name
        figures = (label, f"{result.samples:,}", *(shown(key, values.get(key)) for key in keys))
        rows.append([Cell(text, strong=used) for text in figures])
    header = ["Fold", "Samples", *map(metric_label, keys)]
    yield Table("Each fold and both aggregations, in %", header, rows, "<".ljust(len(header), ">"))


def _reliability(result: Result) -> Iterator[Plots]:
    if not (bins := result.reliability):
        return
    line = Line(
        result.model,
        [100 * found.confidence for found in bins],
        [100 * found.accuracy for found in bins],
        weights=[found.samples for found in bins],
    )
    caption = (
        "Under the diagonal, the model is too sure of itself. A larger point has more samples."
    )
    plot = Plot("Reliability", caption, "Confidence, %", "Accuracy, %", [line], diagonal=True)
    rows = [texts(percent(b.confidence), percent(b.accuracy), f"{b.samples:,}") for b in bins]
    header = ["Confidence", "Accuracy", "Samples"]
    yield Plots([plot], Table(f"Reliability, in %{_summed(result)}", header, rows, ">>>"))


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
