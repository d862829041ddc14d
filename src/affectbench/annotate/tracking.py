"""Following faces from frame to frame by place and look, and smoothing each one's scores."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.annotate.decisions import Decision
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop
from affectbench.media.images import opencv

Floats = NDArray[np.floating[Any]]
LOST_AFTER_SECONDS = 2.0
_STEPS_REMEMBERED, _LOOK_SIZE = 12, 12
# In face widths: how far from where it should be a face may lie, and how that grows per second.
_REACH, _REACH_PER_SECOND = 0.8, 2.0
# The mean difference of two thumbnails, from 0 to 1, that weighs as much as one face width.
_LOOK_PER_WIDTH = 0.1
_MOST_LOOK_DIFFERENCE, _MOST_GROWTH, _LOOK_RENEWAL = 0.2, 2.0, 0.3
# A picture changes suddenly if it does so by this much, and several times more than just before.
_SUDDEN_CHANGE, _SUDDEN_TIMES, _SCENE_SIZE = 0.03, 3, 32
_SAME_LOOK = 0.04
_NO_MATCH = 1e6


def _thumbnail(pixels: Pixels, side: int) -> Floats:
    """Each cell averages 64 of its pixels: all of them would cost a tenth of a frame's time."""
    cv2 = opencv()
    sampled = cv2.resize(pixels, (4 * side, 4 * side), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA) / 255)


@dataclass(frozen=True)
class Sighting:
    """A face in one frame. `look` is a thumbnail, and `width` the side of a square of its area."""

    centre: Floats
    width: float
    look: Floats

    @classmethod
    def of(cls, pixels: Pixels, box: Box) -> "Sighting":
        left, top, right, bottom = box
        centre = np.array([(left + right) / 2, (top + bottom) / 2])
        width = math.sqrt((right - left) * (bottom - top))
        return cls(centre, width, _thumbnail(crop(pixels, box), _LOOK_SIZE))


@dataclass
class _Track:
    number: int
    width: float
    look: Floats
    steps: deque[tuple[float, Floats]] = field(
        default_factory=lambda: deque(maxlen=_STEPS_REMEMBERED)
    )

    @property
    def last_seen(self) -> float:
        return self.steps[-1][0]

    def expected(self, seconds: float) -> Floats:
        """Where it gets at the speed of its last steps."""
        (began, start), (ended, end) = self.steps[0], self.steps[-1]
        return end + (end - start) * (seconds - ended) / (ended - began) if ended > began else end

    def cost(self, seconds: float, seen: Sighting) -> float:
        moved_on, stopped = (
            math.dist(seen.centre, place) / self.width
            for place in (self.expected(seconds), self.steps[-1][1])
        )
        unlike, growth = float(abs(seen.look - self.look).mean()), seen.width / self.width
        if (
            min(moved_on, stopped) > _REACH + _REACH_PER_SECOND * (seconds - self.last_seen)
            or unlike > _MOST_LOOK_DIFFERENCE
            or max(growth, 1 / growth) > _MOST_GROWTH
        ):
            return _NO_MATCH
        return min(moved_on, stopped + 0.5) + unlike / _LOOK_PER_WIDTH


class Tracker:
    """Numbers the people of one video from 0. Whoever is lost and comes back gets a new number."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._count, self._before = 0, 0.0
        self._scene: Floats | None = None
        self._changes: deque[float] = deque(maxlen=5)

    def follow(
        self, seconds: float, faces: Sequence[Sighting], pixels: Pixels | None = None
    ) -> list[int]:
        """The number of each face. Frames must come in order."""
        if pixels is not None:
            self._end_tracks_at_a_cut(_thumbnail(pixels, _SCENE_SIZE), faces)
        # Counted to the frame before, so that a wide gap between frames alone loses nobody.
        tracks = [t for t in self._tracks if self._before - t.last_seen < LOST_AFTER_SECONDS]
        matched = self._matched(seconds, faces, tracks) if faces and tracks else {}
        for index, seen in enumerate(faces):
            if index not in matched:
                matched[index] = _Track(self._count, seen.width, seen.look)
                tracks.append(matched[index])
                self._count += 1
            track = matched[index]
            others = (other for other in tracks if other is not track and other.steps)
            # Next to someone else, its box may hold a part of their face.
            if all(math.dist(o.expected(seconds), seen.centre) > seen.width for o in others):
                track.look = track.look + (seen.look - track.look) * _LOOK_RENEWAL
            track.width = seen.width
            track.steps.append((seconds, seen.centre))
        self._tracks, self._before = tracks, seconds
        return [matched[index].number for index in range(len(faces))]

    def _end_tracks_at_a_cut(self, scene: Floats, faces: Sequence[Sighting]) -> None:
        """Where the background stays, as in a studio, a face that looks just as it did goes on."""
        before, self._scene = self._scene, scene
        if before is None:
            return
        change = abs(scene - before)
        if change.mean() > max(_SUDDEN_CHANGE, _SUDDEN_TIMES * max(self._changes, default=1)):
            staying = faces if np.median(change) < _SUDDEN_CHANGE else ()
            self._tracks = [
                track
                for track in self._tracks
                if any(abs(seen.look - track.look).mean() < _SAME_LOOK for seen in staying)
            ]
        self._changes.append(float(change.mean()))

    @staticmethod
    def _matched(
        seconds: float, faces: Sequence[Sighting], tracks: Sequence[_Track]
    ) -> dict[int, _Track]:
        from scipy.optimize import linear_sum_assignment

        costs = np.array([[track.cost(seconds, seen) for track in tracks] for seen in faces])
        pairs = np.transpose(linear_sum_assignment(costs)).tolist()
        return {row: tracks[column] for row, column in pairs if costs[row, column] < _NO_MATCH}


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
        label = max(votes, key=votes.__getitem__) or None
        return replace(decision, label=label, scores=scores, numbers=numbers)


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows if name in row) for name in rows[-1]}
