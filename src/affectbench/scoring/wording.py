"""How figures are written, in the terminal and in every report alike."""

from affectbench.core import registry
from affectbench.core.errors import counted
from affectbench.metrics.intervals import Estimate
from affectbench.scoring.result import Result


def percent(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{100 * value:.{digits}f}"


def shown(key: str, value: float | None, digits: int = 1, sign: str = "") -> str:
    """A fraction in percent; a metric with a scale of its own as it is."""
    top = registry.load("metrics", key).top
    if value is None:
        return "–"
    return f"{100 * value if top == 1 else value:{sign}.{max(digits, 2) if top == 10 else digits}f}"


def bounds(key: str, interval: tuple[float, float] | None, digits: int = 1) -> str:
    if interval is None:
        return "[no interval]"
    return f"[{shown(key, interval[0], digits)}, {shown(key, interval[1], digits)}]"


def coverage_marks(estimate: Estimate) -> list[str]:
    return ["partial: {:,} of {:,}".format(*estimate.coverage)] if estimate.coverage else []


def with_interval(key: str, estimate: Estimate) -> str:
    figures = (shown(key, estimate.value), bounds(key, estimate.interval))
    return " ".join((*figures, *coverage_marks(estimate)))


def metric_label(key: str) -> str:
    return str(registry.load("metrics", key).label)


def interval_basis(result: Result) -> str:
    """As in `95% jackknife intervals over 24 groups`."""
    assert result.interval is not None
    units = counted(result.interval.units, result.interval.unit)
    return f"{result.interval.level:.0%} jackknife intervals over {units}"
