"""One run, taken apart."""

from collections.abc import Iterator, Sequence

from affectbench.reporting.cells import texts
from affectbench.reporting.curves import learning_curves
from affectbench.reporting.document import (
    Block,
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
from affectbench.reporting.tables import fold_tables, scores_table, slice_tables
from affectbench.scoring.decisions import FAILURES
from affectbench.scoring.result import Result
from affectbench.scoring.wording import percent

_MOST_FAILED_SAMPLES = 20


def run_section(entry: Entry, faces: Sequence[Section]) -> Section:
    result = entry.result
    curves = learning_curves(entry)
    parts: dict[str, list[Block]] = {
        "Classes": [_confusion(result), _per_class(result)] if result.classes else [],
        "Action units": [_per_class(result, "Unit")] if result.per_au else [],
        **stream_blocks(entry),
        "Failures": list(_failures(result)),
        "Slices": list(slice_tables(result)),
        "Folds": list(fold_tables(result)),
        "Calibration": list(_reliability(result)),
        "Learning curves": [curves] if curves else [],
    }
    notices = [*result.warnings, *result.notes]
    blocks: list[Block] = [
        scores_table(result),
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


def _summed(result: Result) -> str:
    return f", summed over {result.repeats}" if len(result.seeds) > 1 else ""


def _confusion(result: Result) -> Matrix:
    unanswered = any(row[-1] for row in result.confusion)
    columns = [*result.classes, "no valid answer"] if unanswered else result.classes
    caption = f"Confusion matrix, gold in rows{_summed(result)}"
    return Matrix(caption, result.classes, columns, [r[: len(columns)] for r in result.confusion])


def class_tables(result: Result) -> list[Table]:
    """The figures per class and per action unit, for the terminal."""
    kinds = {"Class": result.per_class, "Unit": result.per_au}
    return [_per_class(result, kind) for kind, figures in kinds.items() if figures]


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
