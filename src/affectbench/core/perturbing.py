"""What `--perturb` asks for: one change to the test pictures, or a sweep of them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from affectbench.core import registry
from affectbench.core.errors import OptionError, did_you_mean

SEVERITIES = range(1, 6)
CLEAN, ALL = "clean", "all"


@dataclass(frozen=True)
class Perturbation:
    name: str
    severity: int

    def __str__(self) -> str:
        return f"{self.name}:{self.severity}"

    @classmethod
    def parse(cls, text: str) -> "Perturbation":
        """As it was stored, so its plug-in may be absent."""
        name, _, severity = text.rpartition(":")
        return cls(name, int(severity))


def perturbations_in(entries: str | Iterable[str]) -> list[Perturbation]:
    """From entries such as `blur:3`, `blur:1-5,mask:2`, `all:3` or `all`, each once."""
    listed = [entries] if isinstance(entries, str) else entries
    words = (word.strip() for entry in listed for word in str(entry).split(","))
    return list(dict.fromkeys(found for word in words for found in _meant_by(word)))


def _meant_by(word: str) -> Iterator[Perturbation]:
    name, colon, levels = word.partition(":")
    known = registry.names("perturbations")
    if name not in (ALL, *known):
        raise OptionError(
            f"--perturb has no '{name}'.{did_you_mean(name, known)} Give NAME:SEVERITY with "
            f"one of: {', '.join(known)}, {ALL}."
        )
    ends = re.fullmatch(r"([1-5])(?:-([1-5]))?", "1-5" if name == ALL and not colon else levels)
    if not ends or not (severities := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
        raise OptionError(
            f"--perturb '{word}' needs a severity from 1 to 5, as in {name}:3. For a sweep, give a "
            f"range such as {name}:1-5."
        )
    for each in known if name == ALL else [name]:
        yield from (Perturbation(each, severity) for severity in severities)


def noise_mark(rate: float) -> str:
    """The mark of a model that was trained with this share of flipped labels, if any."""
    return f"label-noise:{rate:g}" if rate else ""
