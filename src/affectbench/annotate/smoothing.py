"""A person's scores as their mean over the last seconds."""

from collections import Counter, deque
from dataclasses import replace
from statistics import fmean

from affectbench.annotate.decisions import Decision


class Smoother:
    """It looks back only, so it also serves a camera. A failed answer stays one."""

    def __init__(self, seconds: float) -> None:
        self._span = seconds
        self._recent: dict[int, deque[tuple[float, Decision]]] = {}

    def smoothed(self, track: int, seconds: float, decision: Decision) -> Decision:
        if decision.failure:
            return decision
        start = seconds - self._span + 1e-9
        self._recent = {key: seen for key, seen in self._recent.items() if seen[-1][0] > start}
        recent = self._recent.setdefault(track, deque())
        while recent and recent[0][0] <= start:
            recent.popleft()
        recent.append((seconds, decision))
        found = [one for _, one in recent]
        scores, numbers = _means([d.scores for d in found]), _means([d.numbers for d in found])
        # A model that gives only names is put to a vote, which the latest wins in a tie.
        votes = scores or Counter(one.label or "" for one in reversed(found))
        return replace(
            decision, label=max(votes, key=votes.__getitem__), scores=scores, numbers=numbers
        )


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows if name in row) for name in rows[-1]}
