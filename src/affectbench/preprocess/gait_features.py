"""The 16 joints of a gait, and the 29 affective features that are defined on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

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
