"""Classes in a report: the confusion matrix, the figures per class, and calibration."""

from collections.abc import Iterator, Mapping

from affectbench.reporting.document import Block, Cell, Line, Matrix, Plot, Plots, Table
from affectbench.scoring.result import ClassFigures, Result
from affectbench.scoring.wording import percent


def sections(result: Result) -> dict[str, list[Block]]:
    return {
        "Classes": [_confusion(result), per_class(result, result.per_class, "Class")],
        "Calibration": list(_reliability(result)),
    }


def _confusion(result: Result) -> Matrix:
    unanswered = any(row[-1] for row in result.confusion)
    columns = [*result.classes, "no valid answer"] if unanswered else result.classes
    caption = f"Confusion matrix, gold in rows{result.summed}"
    return Matrix(caption, result.classes, columns, [r[: len(columns)] for r in result.confusion])


def per_class(result: Result, figures: Mapping[str, ClassFigures], heading: str) -> Table:
    ranked = any(f.average_precision is not None for f in figures.values())
    header = [heading, "Samples", "Precision", "Recall", "F1", *(["AP"] if ranked else [])]
    rows = []
    for name, f in figures.items():
        shares = map(percent, (f.precision, f.recall, f.f1, f.average_precision))
        rows.append(
            [*map(Cell, (name, f"{f.gold // len(result.seeds):,}", *shares))][: len(header)]
        )
    return Table(f"Per {heading.lower()}, in %", header, rows, "<".ljust(len(header), ">"))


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
    plot = Plot("Reliability", caption, "Confidence, %", "Accuracy, %", [line], True, (0, 100))
    rows = [
        [*map(Cell, (percent(b.confidence), percent(b.accuracy), f"{b.samples:,}"))] for b in bins
    ]
    header = ["Confidence", "Accuracy", "Samples"]
    yield Plots([plot], Table(f"Reliability, in %{result.summed}", header, rows, ">>>"))
