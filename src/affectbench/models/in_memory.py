"""An input that belongs to no data set, such as a camera's frame."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class InMemory:
    value: Any

    def load(self) -> Any:
        return self.value

    def digest(self) -> str:
        raise NotImplementedError("nothing is stored under a live frame's digest")
