"""What each answer kind adds to a run's report, looked up by the kind's name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from affectbench.core import registry
from affectbench.kinds.labels import Labels
from affectbench.kinds.labels.breakdowns import ClassFigures
from affectbench.kinds.values.metrics import CCC
from affectbench.metrics.base import NO_CLASS, Floats, rows_by
from affectbench.reporting.document import Block, Facts, Line, Matrix, Plot, Plots, Table
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.scoring.wording import axis_label, percent, shown

Sections = dict[str, list[Block]]

_MOST_POINTS = 1500
_CELLS_PER_SIDE = 6
_THRESHOLDS = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_QUADRANTS = ("negative, calm", "negative, aroused", "positive, calm", "positive, aroused")


def kind_sections(joined: JoinedRun, result: Result) -> Sections:
    """A plug-in may register a function for its kind. Without one, its breakdown is listed."""
    protocol, found = joined.run.record.protocol, Sections()
    for kind in protocol.kinds:
        if kind in registry.names("sections"):
            found |= registry.load("sections", kind)(joined, result)
        else:
            found |= _SECTIONS.get(kind, _breakdown)(joined, result)
    return found


def class_tables(result: Result) -> list[Table]:
    """The figures per class or unit, which the terminal shows too."""
    each = {"Class": result.per_class, "Unit": result.per_au}
    tables = [_per_class(result, figures, heading) for heading, figures in each.items() if figures]
    return [*tables, *_detail_tables(result).values()]


def _detail_tables(result: Result) -> dict[str, Table]:
    """A detail such as `per_unit` is a table, if each of its entries has some of the metrics."""

    def cell(key: str, value: Any) -> str:
        return shown(key, value) if key in result.metrics else str(value)

    tables = {}
    for name, rows in result.details.items():
        first = next(iter(rows.values()), None) if isinstance(rows, Mapping) else None
        if name.startswith("per_") and isinstance(first, Mapping) and first.keys() & result.metrics:
            header = [axis_label(k) if k in result.metrics else k.capitalize() for k in first]
            cells = [[row, *(cell(k, own.get(k)) for k in first)] for row, own in rows.items()]
            tables[name] = Table(f"Per {name[4:]}", [name[4:].capitalize(), *header], cells)
    return tables


def _breakdown(joined: JoinedRun, result: Result) -> Sections:
    tables = _detail_tables(result)
    facts = [(key, str(value)) for key, value in result.details.items() if key not in tables]
    return (
        {"Breakdown": [*tables.values(), *[Facts(facts)] * bool(facts)]} if result.details else {}
    )


def _labels(joined: JoinedRun, result: Result) -> Sections:
    return {
        "Classes": [_confusion(result), _per_class(result, result.per_class, "Class")],
        "Calibration": [*_reliability(result), *_abstention(joined, result)],
    }


def _units(joined: JoinedRun, result: Result) -> Sections:
    return {"Action units": [_per_class(result, result.per_au, "Unit")]}


def _confusion(result: Result) -> Matrix:
    unanswered = any(row[-1] for row in result.confusion)
    columns = [*result.classes, "no valid answer"] if unanswered else result.classes
    caption = f"Confusion matrix, gold in rows{result.summed}"
    return Matrix(caption, result.classes, columns, [r[: len(columns)] for r in result.confusion])


def _per_class(result: Result, figures: Mapping[str, ClassFigures], heading: str) -> Table:
    ranked = any(f.average_precision is not None for f in figures.values())
    header = [heading, "Samples", "Precision", "Recall", "F1", *(["AP"] if ranked else [])]
    rows = []
    for name, f in figures.items():
        shares = map(percent, (f.precision, f.recall, f.f1, f.average_precision))
        rows.append([name, f"{f.gold // len(result.seeds):,}", *shares][: len(header)])
    return Table(f"Per {heading.lower()}, in %", header, rows)


def _reliability(result: Result) -> Iterator[Plots]:
    if not (bins := result.reliability):
        return
    x, y = [100 * b.confidence for b in bins], [100 * b.accuracy for b in bins]
    line = Line(result.model, x, y, weights=[b.samples for b in bins])
    caption = (
        "Under the diagonal, the model is too sure of itself. A larger point has more samples."
    )
    plot = Plot("Reliability", caption, "Confidence, %", "Accuracy, %", [line], True, (0, 100))
    rows = [[percent(b.confidence), percent(b.accuracy), f"{b.samples:,}"] for b in bins]
    header = ["Confidence", "Accuracy", "Samples"]
    yield Plots([plot], Table(f"Reliability, in %{result.summed}", header, rows, ">>>"))


def _abstention(joined: JoinedRun, result: Result) -> Iterator[Plots]:
    """A failed sample is never answered. Seeds are pooled."""
    if not result.reliability:
        return
    seeds: list[Any] = [decisions.by_kind[Labels.name] for decisions in joined.decisions]
    sure, right = (
        np.concatenate([getattr(one, name)[one.gold != NO_CLASS] for one in seeds])
        for name in ("confidence", "correct")
    )

    def points(thresholds: Iterable[float]) -> list[tuple[float, float, float]]:
        answered = ((least, sure >= least) for least in thresholds)
        return [(least, kept.mean(), right[kept].mean()) for least, kept in answered if kept.any()]

    curve = 100 * np.array(points(np.unique(np.nanquantile(sure, np.linspace(0.95, 0, 40)))[::-1]))
    line = Line(result.model, curve[:, 1].tolist(), curve[:, 2].tolist())
    caption = "Only the surest samples are answered."
    if not result.validation:
        caption += " To choose a threshold, look at a run with --on validation."
    plot = Plot("Accuracy by share answered", caption, "Answered, %", "Accuracy, %", [line])
    rows = [[f"{least:g}", *map(percent, shares)] for least, *shares in points(_THRESHOLDS)]
    header = ["Least confidence", "Answered", "Accuracy"]
    yield Plots(
        [plot], Table("Abstaining below a confidence, in %", header, rows, ">>>", [caption])
    )


def _values(joined: JoinedRun, result: Result) -> Sections:
    """Over all seeds' answers, with failed samples at the scale's centre."""
    scale = joined.run.record.protocol.setting("scale")
    centre = sum(scale) / 2
    seeds = joined.seeds(CCC)
    gold = np.vstack([outcomes.gold for outcomes in seeds]) + centre
    given = np.vstack([outcomes.predicted for outcomes in seeds]) + centre
    drawn = np.random.default_rng(0).permutation(len(gold))[:_MOST_POINTS]
    limits = min(scale[0], given.min()), max(scale[1], given.max())
    caption = "On the diagonal, the answer is right."
    caption += f" A sample of {len(drawn):,} is drawn." if len(drawn) < len(gold) else ""
    plots = [
        Plot(
            f"{name.capitalize()}, predicted against true",
            caption,
            f"True {name}",
            f"Predicted {name}",
            [Line(name, gold[drawn, index].tolist(), given[drawn, index].tolist(), joined=False)],
            diagonal=True,
            limits=limits,
        )
        for index, name in enumerate(("valence", "arousal"))
    ]
    table = _by_quadrant(gold, given, centre, len(seeds))
    return {"Valence and arousal": [Plots([*plots, _plane(gold, given, scale, limits)], table)]}


def _plane(
    gold: Floats, given: Floats, scale: tuple[float, float], limits: tuple[float, float]
) -> Plot:
    place = (gold - scale[0]) / (scale[1] - scale[0]) * _CELLS_PER_SIDE
    cells = rows_by(place.astype(np.int64).clip(0, _CELLS_PER_SIDE - 1) @ (_CELLS_PER_SIDE, 1))
    starts, ends = (np.array([v[rows].mean(axis=0) for rows in cells]) for v in (gold, given))
    x, y = starts.T.tolist()
    line = Line("errors", x, y, weights=list(map(len, cells)), joined=False, ends=ends.tolist())
    caption = (
        "Each arrow leads from the mean gold of a region's samples to their mean prediction. A "
        "larger point has more samples."
    )
    return Plot("Errors on the plane", caption, "Valence", "Arousal", [line], limits=limits)


def _by_quadrant(gold: Floats, given: Floats, centre: float, seeds: int) -> Table:
    quadrant, cells = (gold >= centre) @ np.array([2, 1]), []
    for rows in rows_by(quadrant):
        errors = given[rows] - gold[rows]
        figures = [f"{mean:+.3f}" for mean in errors.mean(axis=0)]
        figures.append(f"{np.hypot(*errors.T).mean():.3f}")
        cells.append([_QUADRANTS[quadrant[rows[0]]], f"{len(rows) // seeds:,}", *figures])
    header = ["Gold", "Samples", "Valence error", "Arousal error", "Distance"]
    return Table("Mean errors by quadrant, prediction minus gold", header, cells)


_SECTIONS = {"labels": _labels, "action-units": _units, "values": _values}
