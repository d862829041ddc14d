"""How figures are written, in the terminal and in every report alike."""

from affectbench.core import registry
from affectbench.core.errors import counted
from affectbench.metrics.intervals import Estimate
from affectbench.scoring.result import Result


def percent(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{100 * value:.{digits}f}"


def bounds(interval: tuple[float, float] | None, digits: int = 1) -> str:
    if interval is None:
        return "[no interval]"
    return f"[{percent(interval[0], digits)}, {percent(interval[1], digits)}]"


def with_interval(estimate: Estimate, digits: int = 1) -> str:
    return f"{percent(estimate.value, digits)} {bounds(estimate.interval, digits)}"


def metric_label(key: str) -> str:
    return str(registry.load("metrics", key).label)


def interval_basis(result: Result) -> str:
    """As in `95% jackknife intervals over 24 groups`."""
    assert result.interval is not None
    units = counted(result.interval.units, result.interval.unit)
    return f"{result.interval.level:.0%} jackknife intervals over {units}"
