"""A clip as a reader gives it, and the format in which a benchmark hands it to models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from affectbench.core.errors import OptionError
from affectbench.core.hashing import fingerprint
from affectbench.core.samples import Pixels


@dataclass(frozen=True, kw_only=True)
class ClipFormat:
    """How a benchmark turns each clip into `frames` pictures.

    `sampling` is `uniform`, or `adaptive` to the apex. With `aligned`, every frame is cut to the
    face in the first. With `faces`, each frame is cut to its own largest face, unless the clip is
    cropped already. With `apex`, a clip that marks none is tallied. Without it, the middle frame
    is the clip's `image`, and a model of stills answers for every frame.
    """

    frames: int = 16
    sampling: str = "uniform"
    aligned: bool = False
    apex: bool = False
    faces: bool = False

    def __post_init__(self) -> None:
        rules = ("uniform", "adaptive") if self.apex else ("uniform",)
        if self.sampling not in rules or self.frames < 3:
            raise OptionError(
                f"These clips take 3 frames or more by {' or '.join(rules)} sampling, and not "
                f"{self.frames} by {self.sampling} sampling."
            )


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
