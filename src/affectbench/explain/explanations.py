"""Why a model of several streams gave its answer.

docs/guides/whole-people.md describes the fields.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from affectbench.core.model import Explained
from affectbench.core.records import Fallback

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Scores = dict[str, float]


def top_class(scores: Scores) -> str:
    """Of tied classes the first, as in scoring."""
    return max(scores, key=scores.__getitem__)


@dataclass(frozen=True)
class StreamEvidence:
    """Probabilities from this stream alone, and from all the others if there are any.

    `frames` counts the frames of a clip that a face was read in.
    """

    alone: Scores
    without: Scores | None = None
    frames: int | None = None


@dataclass(frozen=True)
class Scene:
    """Each `_by` is the model that named it, or None where the user did.

    `unknown` lists `place` and `pairs` where the built-in model looked, and was unsure.
    """

    place: str | None = None
    place_by: str | None = None
    pairs: tuple[str, ...] = ()
    pairs_by: str | None = None
    time: str | None = None
    unknown: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelPrior:
    """The labels of the training samples from this place and time. None stands for any."""

    counts: dict[str, int]
    place: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Explanation(Explained):
    """`left_out` says of each unused stream whether it is `untrained`, `unchosen` or `missing`.

    `joined` streams were trained apart, and no fusion was learned for them. `caveats` say what
    was guessed in making the streams, and why one is missing.
    """

    label: str
    scores: Scores
    streams: dict[str, StreamEvidence]
    left_out: dict[str, str] = field(default_factory=dict)
    joined: bool = False
    scene: Scene = Scene()
    usual: LabelPrior | None = None
    caveats: tuple[str, ...] = ()
    sentence: str = ""

    def to_text(self) -> str:
        """JSON without what is unknown."""
        known = asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if _known(v)})
        return json.dumps(known)

    def with_caveats(self, of_input: Callable[[str], Iterable[Fallback]]) -> "Explanation":
        from affectbench.explain.sentences import with_caveats

        return with_caveats(self, of_input)

    @staticmethod
    def from_text(text: str) -> "Explanation":
        """Raises ValueError where it is damaged."""
        return _reader().validate_json(text)


def _known(value: object) -> bool:
    return value not in (None, (), {})


@cache
def _reader() -> "TypeAdapter[Explanation]":
    from pydantic import TypeAdapter

    return TypeAdapter(Explanation)
