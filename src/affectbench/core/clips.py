"""A clip as a reader gives it: its footage, and the frames that its sheet marks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from affectbench.core.hashing import fingerprint
from affectbench.core.samples import Pixels


class Footage(Protocol):
    """Numbered frames, which prints as its path. Each method may raise SampleError."""

    def numbers(self) -> Sequence[int]:
        """Those that exist, rising, and at least one."""

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        """One picture for each of the rising numbers."""

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        """It covers the needed frames. A video is one file, and need not ask for them."""


@dataclass(frozen=True, slots=True)
class MarkedClip:
    """Without `ends` (onset and offset) it is all of the footage. `apex` is as the sheet has it."""

    footage: Footage
    ends: tuple[int, int] | None = None
    apex: int | None = None
    aligned: bool = False

    def _numbers(self) -> list[int]:
        present = self.footage.numbers()
        onset, offset = self.ends or (present[0], present[-1])
        return [number for number in present if onset <= number <= offset]

    def load(self) -> Iterator[Pixels]:
        """Every frame from onset to offset. Runs get a sample of them instead."""
        return self.footage.read(self._numbers())

    def digest(self) -> str:
        return fingerprint(self.footage.digest(self._numbers), self.ends, self.apex)
