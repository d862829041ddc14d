"""What a result says besides its numbers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    """A warning makes the score doubtful; a note only informs. Codes are stable."""

    code: str
    message: str
    level: Literal["warning", "note"] = "warning"
