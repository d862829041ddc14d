"""How figures are written, in the terminal and in every report alike."""

import math
from collections.abc import Iterable, Sequence

from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import Estimate


def percent(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{100 * value:.{digits}f}"


def decimals(key: str) -> int:
    """Three for a correlation or an error, two on a scale to 10, and one on a scale to 100."""
    metric = find_metric(key)
    ends = [abs(end) for end in (metric.bottom, metric.top) if math.isfinite(end)]
    reach = metric.factor * (max(ends, default=0) or 1)
    return 1 if reach >= 100 else 2 if reach >= 10 else 3


def shown(key: str, value: float | None, digits: int = 1, sign: str = "") -> str:
    """A value on its metric's scale, with at least `digits` decimals."""
    if value is None:
        return "–"
    return f"{find_metric(key).factor * value:{sign}.{max(digits, decimals(key))}f}"


def unit(key: str) -> str:
    """What a shown value is in: `%` for a fraction, `× 10` for another scale, or nothing."""
    metric = find_metric(key)
    if (metric.bottom, metric.top, metric.factor) == (0, 1, 100):
        return "%"
    return "" if metric.factor == 1 else f"× {metric.factor:g}"


def in_percent(keys: Iterable[str]) -> str:
    """The words for a caption, if they are true of every one of these metrics."""
    return ", in %" if {unit(key) for key in keys} == {"%"} else ""


def with_unit(label: str, key: str) -> str:
    return f"{label}, {unit(key)}" if unit(key) else label


def axis_label(key: str) -> str:
    return with_unit(metric_label(key), key)


def in_sentence(key: str) -> str:
    """The label within a sentence. An abbreviation keeps its capitals."""
    label = metric_label(key)
    return label.lower() if label == label.capitalize() else label


def metric_labels(keys: Sequence[str]) -> list[str]:
    """Headings for one table. Each names its unit, unless `in_percent` does so for all."""
    alike = in_percent(keys)
    return [metric_label(key) if alike else axis_label(key) for key in keys]


def counts_points(key: str) -> bool:
    """Whether a difference is told in points. One in a correlation or an error is not."""
    return decimals(key) < 3


def shown_gap(key: str, difference: float) -> str:
    """As in `2.50 points`, or `0.025` for a correlation."""
    return shown(key, abs(difference), 2) + " points" * counts_points(key)


def bounds(key: str, interval: tuple[float, float] | None, digits: int = 1) -> str:
    if interval is None:
        return "[no interval]"
    return f"[{shown(key, interval[0], digits)}, {shown(key, interval[1], digits)}]"


def coverage_marks(estimate: Estimate) -> list[str]:
    return ["partial: {:,} of {:,}".format(*estimate.coverage)] if estimate.coverage else []


def metric_label(key: str) -> str:
    return find_metric(key).label


def without_twins(keys: Iterable[str]) -> list[str]:
    """UAR and mean class accuracy are one figure, shown once."""
    listed = list(dict.fromkeys(keys))
    twins = [key for key in listed if key in ("uar", "mean_class_accuracy")]
    return [key for key in listed if key not in twins[1:]]
