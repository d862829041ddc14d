"""Which cards there are, where a job ran, and what it cost. No framework is imported here."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import OptionError, counted
from affectbench.core.parallel import usable_cores
from affectbench.core.progress import say

VISIBLE_CARDS = "CUDA_VISIBLE_DEVICES"
_causes: ContextVar[list[str] | None] = ContextVar("causes", default=None)
_announcer: Callable[[str], object] = say


@dataclass(frozen=True)
class Placement:
    """Where a job computed, and in which precision. None stands for what the model doesn't tell.

    `card` is the GPU's name. `visible` is CUDA_VISIBLE_DEVICES, within which `device` counts.
    `fallback` says why `auto` passed over a card.
    """

    device: str | None = None
    precision: str | None = None
    card: str | None = None
    visible: str | None = None
    fallback: str | None = None

    def describe(self) -> str:
        details = [self.card, self.visible and f"{VISIBLE_CARDS}={self.visible}"]
        words = [self.device or "a device that the model does not name"]
        words += [f"({', '.join(filter(None, details))})"] if any(details) else []
        return " ".join([*words, f"in {self.precision}"] if self.precision else words)


def announce(message: str) -> None:
    """A line about devices, which the user also gets from a local job's process."""
    _announcer(message)


def announce_through(send: Callable[[str], object]) -> None:
    global _announcer
    _announcer = send


def fall_back(cause: str) -> None:
    """Say that `auto` does without a card, and keep the cause for the run's record."""
    announce(f"The GPU is not used: {cause}")
    if (causes := _causes.get()) is not None:
        causes.append(cause)


@contextmanager
def noting_fallbacks() -> Iterator[list[str]]:
    """The causes that `fall_back` is given, also for a model in a model."""
    outer = _causes.get()
    causes = [] if outer is None else outer
    token = _causes.set(causes)
    try:
        yield causes
    finally:
        _causes.reset(token)


def processor_name() -> str:
    """The processor and the number of cores that this process may use."""
    name = platform.processor() or platform.machine()
    with suppress(OSError):
        stated = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        name = stated[1].strip() if stated else name
    return f"{name}, {counted(usable_cores(), 'core')}"


def installed_cards() -> list[str] | None:
    """The lines in which NVIDIA's driver lists its cards, or None if it can't be asked."""
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            listing = subprocess.check_output([program, "-L"], text=True, timeout=30)
            return [line for line in listing.splitlines() if line.startswith("GPU ")]
    return None


def visible_names(devices: Sequence[str]) -> list[str]:
    """Each of `--devices` as a value for CUDA_VISIBLE_DEVICES, within the one that we inherited."""
    inherited = os.environ.get(VISIBLE_CARDS)
    if inherited is not None:
        names = map(str.strip, inherited.split(","))
        cards = [name for name in names if name and not name.startswith("-")]
        limit = f"{VISIBLE_CARDS}={inherited} leaves"
    elif devices and (listed := installed_cards()) is not None:
        cards, limit = [str(index) for index in range(len(listed))], "nvidia-smi lists"
    else:
        cards, limit = None, ""
    found = []
    for given in devices:
        name = given.removeprefix("cuda:")
        if name.isdecimal() and (cards is None or int(name) < len(cards)):
            found.append(str(int(name)) if cards is None else cards[int(name)])
        elif not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            raise OptionError(
                f"--devices takes CUDA cards, as in 0,1 or cuda:0, and got '{given}'. For another "
                "kind of device, leave it out and use --set device=NAME."
            )
        elif not name.isdecimal() and (inherited is None or name in (cards or ())):
            found.append(name)
        else:
            raise OptionError(
                f"--devices names the card {given}, and {limit} "
                f"{counted(len(cards or ()), 'card')}. Number those from 0, or leave --devices out."
            )
    return found


@dataclass(frozen=True)
class Cost:
    """None stands for what could not be counted.

    `multiply_adds` are those of one sample's convolutions and matrix products. The speed covers
    the model's own `predict` on `device`, without its first batch and without reading the data.
    """

    parameters: int | None = None
    multiply_adds: int | None = None
    file_bytes: int | None = None
    samples_per_second: float | None = None
    device: str | None = None
