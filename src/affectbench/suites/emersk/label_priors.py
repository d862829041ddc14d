"""Label priors: which emotions the training data holds for each place and time of day."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from affectbench.explain.explanations import LabelPrior, Scene

_CLOCK = re.compile(r"(?<![\d:+-])(\d{1,2}):[0-5]\d(?::[\d.]+)?\s*([ap]m)?")
_SLOTS = ((5, "night"), (12, "morning"), (17, "afternoon"), (22, "evening"), (25, "night"))


def tidy(text: str | None) -> str | None:
    return " ".join((text or "").split()) or None


def time_slot(text: str | None) -> str | None:
    """A clock time, also within a date, as a part of the day. Other words stay as they are."""
    found = _CLOCK.search((text or "").casefold())
    if not found:
        return tidy(text)
    hour = int(found[1]) % 12 + 12 * (found[2] == "pm") if found[2] else int(found[1])
    return next((name for end, name in _SLOTS if hour < end), tidy(text))


def _key(scene: Scene) -> tuple[str | None, str | None]:
    return scene.place and scene.place.casefold(), scene.time and scene.time.casefold()


def count_priors(seen: Iterable[tuple[Scene, str]]) -> list[LabelPrior]:
    """From each training sample's scene and label: per place and time, per place and per time."""
    counts: dict[tuple[str | None, str | None], Counter[str]] = {}
    for scene, label in seen:
        for key in _widening(*_key(scene)):
            counts.setdefault(key, Counter())[label] += 1
    return [LabelPrior(dict(sorted(labels.items())), *key) for key, labels in counts.items()]


def closest_prior(scene: Scene, priors: Sequence[LabelPrior]) -> LabelPrior | None:
    """The closest situation that the training data has: both, else the place, else the time."""
    for key in _widening(*_key(scene)):
        for prior in priors:
            if (prior.place, prior.time) == key:
                return prior
    return None


def _widening(place: str | None, time: str | None) -> list[tuple[str | None, str | None]]:
    return [key for key in dict.fromkeys([(place, time), (place, None), (None, time)]) if any(key)]
