"""Figures from the papers, and the scales that figures are shown on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    """`value` is a fraction. `caveat` says why it can never be more than context.

    An `oracle` figure is its run's best test epoch, and compares only with another such.
    """

    method: str
    metric: str
    value: float
    source: str
    caveat: str | None = None
    oracle: bool = False


@dataclass(frozen=True)
class MetricScale:
    """How a metric is shown, kept for when its plug-in is absent. None is an open end."""

    label: str
    definition: str
    higher_is_better: bool = True
    bottom: float | None = None
    top: float | None = None
    scale: float = 1.0


@dataclass(frozen=True)
class PublishedTable:
    """A paper's table of a mean. Each row has a method, its score on each part, and their mean."""

    caption: str
    rows: list[list[str]]
    note: str
