import csv
import math
from itertools import pairwise

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import find_peaks

from affectbench.suites.emersk.skeletons import (
    PARENTS,
    POSTURE_FEATURES,
    affective_features,
    centred,
)


def random_gait(seed, frames=20):
    return np.random.default_rng(seed).normal(size=(frames, 16, 3))


def angle(corner, one, other):
    """By the law of cosines."""
    a, b, c = math.dist(corner, one), math.dist(corner, other), math.dist(one, other)
    return math.acos((a * a + b * b - c * c) / (2 * a * b))


def area(*corners):
    """By Heron's formula."""
    sides = [math.dist(corners[index - 1], corners[index]) for index in range(3)]
    half = sum(sides) / 2
    return math.sqrt(half * math.prod(half - side for side in sides))


def posture(j):
    head = j[3] - j[0]
    return [
        math.prod(max(axis) - min(axis) for axis in zip(*j, strict=True)) / 1000,
        angle(j[2], j[4], j[7]),
        angle(j[4], j[2], j[7]),
        angle(j[7], j[2], j[4]),
        math.acos(head[1] / math.hypot(*head)),
        angle(j[2], j[3], j[1]),
        *(math.dist(j[0], j[end]) / 10 for end in (6, 9, 12, 15)),
        area(j[9], j[2], j[6]) / 100,
        area(j[15], j[0], j[12]) / 100,
    ]


def motion(gait, stencil):
    windows = [gait[t : t + len(stencil)] for t in range(len(gait) - len(stencil) + 1)]
    return [
        np.mean([math.hypot(*np.dot(stencil, w[:, joint])) for w in windows])
        * 30 ** (len(stencil) - 1)
        / 10
        for joint in (6, 9, 3, 12, 15)
    ]


@given(st.integers(0, 2**32), st.integers(4, 24))
def test_each_feature_matches_another_formula(seed, frames):
    gait = random_gait(seed, frames)
    gaps = [b - a for foot in (12, 15) for a, b in pairwise(find_peaks(-gait[:, foot, 1])[0])]
    stride = np.mean(gaps) if gaps else frames
    expected = [
        *np.mean([posture(frame) for frame in gait], axis=0),
        *motion(gait, (-1, 1)),
        *motion(gait, (1, -2, 1)),
        *motion(gait, (-1, 3, -3, 1)),
        stride,
        stride / 30,
    ]
    np.testing.assert_allclose(affective_features(gait), expected, rtol=1e-4)


@pytest.mark.parametrize("floor", [-1, 0], ids=["touching", "resting"])
def test_a_foot_strikes_once_in_a_cycle(floor):
    gait = np.zeros((100, 16, 3))
    gait[:, 12, 1] = np.sin(np.arange(100) % 24 * 2 * np.pi / 24).clip(floor)
    assert affective_features(gait)[27:] == pytest.approx([24, 0.8])


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 4), st.just(16), st.just(3)),
        elements=st.floats(-100, 100, width=32),
    )
)
def test_short_and_degenerate_gaits_give_finite_values(gait):
    features = affective_features(gait)
    assert features.shape == (29,)
    assert np.isfinite(features).all()
    assert np.isfinite(centred(gait)).all()


def test_a_still_has_the_posture_of_someone_standing_and_no_motion():
    still = random_gait(0, 1)
    features, standing = affective_features(still), affective_features(still.repeat(9, 0))
    assert features[:POSTURE_FEATURES] == pytest.approx(standing[:POSTURE_FEATURES])
    assert features[:POSTURE_FEATURES].all()
    assert not features[POSTURE_FEATURES:27].any()


def test_a_neck_between_the_shoulders_leaves_no_noise_to_scale_up():
    gaits = [random_gait(seed, 1).astype(np.float32) for seed in range(20)]
    for gait in gaits:
        gait[:, 2] = (gait[:, 4] + gait[:, 7]) / 2
    assert len({tuple(affective_features(gait)[1:4]) for gait in gaits}) == 1


def test_centring_removes_position_and_size():
    gait = random_gait(1)
    moved = 3 * gait + np.arange(20)[:, None, None]
    np.testing.assert_allclose(centred(moved), centred(gait), atol=1e-5)
    assert not centred(gait)[:, 0].any()
    assert np.linalg.norm(centred(gait)[:, 2], axis=1).mean() == pytest.approx(1)


@pytest.fixture(scope="module")
def walks(real_data):
    folder = real_data / "gait" / "bandai-namco"
    rows = list(csv.DictReader((folder / "index.csv").read_text().splitlines()))
    with h5py.File(folder / "features.h5") as file:
        return [
            (row["emotion"], file[row["key"]][()].reshape(-1, 16, 3))
            for row in rows
            if row["motion"].startswith("walk")
        ]


@pytest.mark.parametrize(
    ("emotion", "degrees", "speed"),
    [
        ("happy", 3.31, 1.651),
        ("angry", 9.93, 1.644),
        ("sad", 19.95, 0.438),
        ("neutral", 2.76, 0.857),
    ],
)
def test_acted_walks_have_their_known_stoop_and_hand_speed(walks, emotion, degrees, speed):
    features = np.array([affective_features(gait) for acted, gait in walks if acted == emotion])
    assert len(features) == 5
    assert np.degrees(features[:, 4].mean()) == pytest.approx(degrees, abs=0.005)
    assert 10 * features[:, 12].mean() == pytest.approx(speed, abs=0.0005)


def test_the_bones_of_captured_walks_keep_their_length(walks):
    joints = np.concatenate([gait for _, gait in walks])
    bones = np.linalg.norm(joints[:, 1:] - joints[:, PARENTS[1:]], axis=2)
    assert bones.std(axis=0).max() < 0.02
