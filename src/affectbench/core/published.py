"""Figures from the papers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    """`value` is a fraction. `caveat` says why it can never be more than context."""

    method: str
    metric: str
    value: float
    source: str
    caveat: str | None = None
