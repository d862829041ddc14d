"""The 16 joints of a gait: its 29 affective features, its own clock, and a drawing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from affectbench.core.samples import Pixels

Joints = NDArray[np.floating[Any]]

ROOT, SPINE, NECK, HEAD = 0, 1, 2, 3
LEFT_SHOULDER, LEFT_HAND, RIGHT_SHOULDER, RIGHT_HAND, LEFT_FOOT, RIGHT_FOOT = 4, 6, 7, 9, 12, 15
# Each joint's parent; the root has none. Arms and legs run outwards, the left one first.
PARENTS = (-1, 0, 1, 2, 2, 4, 5, 2, 7, 8, 0, 10, 11, 0, 13, 14)
FRAME_RATE = 30
# The first 12 features need no motion.
FEATURES, POSTURE_FEATURES = 29, 12
_MOVING = (LEFT_HAND, RIGHT_HAND, HEAD, LEFT_FOOT, RIGHT_FOOT)


def centred(joints: Joints) -> NDArray[np.float32]:
    """About each frame's root, in units of the mean distance from root to neck."""
    about_root = joints - joints[..., ROOT : ROOT + 1, :]
    torso = float(_length(about_root[..., NECK, :]).mean())
    return (about_root / (torso if torso > 1e-6 else 1)).astype(np.float32)


def affective_features(joints: Joints) -> NDArray[np.float32]:
    """Of T × 16 × 3 joints with y up. Angles are radians; what T is too short for is 0."""
    joints = joints.astype(np.float64)
    features = [*_posture(joints), *_motion(joints), *_stride(joints)]
    return np.array(features, np.float32)


def _posture(joints: Joints) -> Joints:
    at = joints.swapaxes(0, 1)
    neck, left, right = at[NECK], at[LEFT_SHOULDER], at[RIGHT_SHOULDER]
    shoulders = [_angle(neck, left, right), _angle(left, neck, right), _angle(right, neck, left)]
    per_frame = [
        np.ptp(joints, axis=1).prod(axis=1) / 1000,
        # A neck midway between the shoulders makes these constant: scaling must find no noise.
        *np.round(shoulders, 5),
        _angle(at[ROOT], at[HEAD], np.add(at[ROOT], (0, 1, 0))),
        _angle(neck, at[HEAD], at[SPINE]),
        *_length(at[[LEFT_HAND, RIGHT_HAND, LEFT_FOOT, RIGHT_FOOT]] - at[ROOT]) / 10,
        _parallelogram(neck, at[LEFT_HAND], at[RIGHT_HAND]) / 2 / 100,
        _parallelogram(at[ROOT], at[LEFT_FOOT], at[RIGHT_FOOT]) / 2 / 100,
    ]
    means: Joints = np.mean(per_frame, axis=1)
    return means


def _motion(joints: Joints) -> list[float]:
    """Speed, then acceleration, then jerk."""
    change, features = joints[:, _MOVING], []
    for _ in range(3):
        change = np.diff(change, axis=0) * FRAME_RATE
        features += list(_length(change).sum(axis=0) / max(1, len(change)) / 10)
    return features


def _stride(joints: Joints) -> tuple[float, float]:
    feet = (LEFT_FOOT, RIGHT_FOOT)
    gaps = np.concatenate([np.diff(_strikes(joints[:, foot, 1])) for foot in feet])
    frames = float(gaps.mean()) if len(gaps) else len(joints)
    return frames, frames / FRAME_RATE


def _strikes(heights: Joints) -> NDArray[np.intp]:
    """The local minima. A foot that rests strikes once, on landing."""
    steps = np.diff(heights)
    moves = np.flatnonzero(steps)
    falls = steps[moves] < 0
    return moves[:-1][falls[:-1] & ~falls[1:]] + 1


def _length(vectors: Joints) -> Joints:
    lengths: Joints = np.linalg.norm(vectors, axis=-1)
    return lengths


def _parallelogram(corner: Joints, one: Joints, other: Joints) -> Joints:
    return _length(np.cross(one - corner, other - corner))


def _angle(corner: Joints, one: Joints, other: Joints) -> Joints:
    """0 where two of the points coincide."""
    along = ((one - corner) * (other - corner)).sum(axis=-1)
    angles: Joints = np.arctan2(_parallelogram(corner, one, other), along + 0.0)
    return angles


FEWEST_GAIT_FRAMES, LONGEST_GAP_SECONDS = 10, 0.5
# Unsmoothed, the pose model's jitter gives a person at rest the speeds of a walk.
_SMOOTHING_FRAMES = 1.5
# In a step, the feet swing past each other by this many torso lengths or more.
_LEAST_SWING, _LONGEST_STEP_FRAMES, _FEWEST_STEPS = 0.5, 1.5 * FRAME_RATE, 2


def even_gait(seconds: Sequence[float], joints: Joints) -> NDArray[np.float32] | None:
    """T × 48 at 30 frames a second, smoothed, from the longest stretch without a long gap."""
    from scipy.ndimage import gaussian_filter1d

    times = np.array(seconds)
    breaks = np.flatnonzero(np.diff(times) > LONGEST_GAP_SECONDS) + 1
    stretch = max(np.split(np.arange(len(times)), breaks), key=lambda s: np.ptp(times[s]))
    times, values = times[stretch] - times[stretch[0]], joints[stretch].reshape(len(stretch), -1)
    ticks = np.arange(round(times[-1] * FRAME_RATE) + 1) / FRAME_RATE
    if len(ticks) < FEWEST_GAIT_FRAMES:
        return None
    even = np.column_stack([np.interp(ticks, times, column) for column in values.T])
    return np.asarray(gaussian_filter1d(even, _SMOOTHING_FRAMES, 0, mode="nearest"), np.float32)


def walking_part(gait: NDArray[np.float32]) -> NDArray[np.float32] | None:
    """The longest run of steps, with a step's time on either side. None if there is no walk."""
    from scipy.signal import find_peaks

    joints = centred(gait.reshape(len(gait), -1, 3))
    apart = (joints[:, LEFT_FOOT] - joints[:, RIGHT_FOOT])[:, ::2]
    apart = apart - apart.mean(axis=0)
    swing = apart @ np.linalg.svd(apart, full_matrices=False)[2][0]
    peaks = (find_peaks(side * swing, prominence=_LEAST_SWING)[0] for side in (1, -1))
    steps = np.sort(np.concatenate(list(peaks)))
    run = max(np.split(steps, np.flatnonzero(np.diff(steps) > _LONGEST_STEP_FRAMES) + 1), key=len)
    if len(run) < _FEWEST_STEPS:
        return None
    step = round(float(np.diff(run).mean()))
    return gait[max(0, run[0] - step) : run[-1] + step + 1]


SEEN, GUESSED, MASK = (80, 220, 120), (255, 150, 40), (60, 90, 255)
_MASK_OPACITY = 0.4


def draw_skeleton(
    pixels: Pixels,
    joints: NDArray[Any],
    seen: NDArray[np.bool_],
    parents: Sequence[int],
    mask: NDArray[np.bool_] | None = None,
) -> Pixels:
    """`joints` are in pixels, and a negative parent is none. What is not `seen` is orange."""
    tinted = pixels.copy()
    if mask is not None:
        tinted[mask] = (1 - _MASK_OPACITY) * pixels[mask] + _MASK_OPACITY * np.array(MASK)
    image = Image.fromarray(tinted)
    pen, width = ImageDraw.Draw(image), max(2, min(image.size) // 160)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            colour = SEEN if seen[joint] and seen[parent] else GUESSED
            pen.line([*joints[joint].tolist(), *joints[parent].tolist()], colour, width)
    for point, visible in zip(joints.tolist(), seen, strict=True):
        pen.circle(point, 2 * width, SEEN if visible else GUESSED)
    return np.array(image)
