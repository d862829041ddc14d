import math
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectbench.preprocess.sampling import adaptive_frames, nearest, uniform_frames

lengths = st.integers(0, 20) | st.integers(0, 800)
marks = st.tuples(st.integers(0, 10_000), lengths, lengths).map(
    lambda drawn: (drawn[0], sum(drawn[:2]), sum(drawn))
)


@pytest.mark.parametrize(
    ("key_frames", "expected"),
    [
        ((0, 30, 100), "0 6 12 18 24 30 37 44 51 58 65 72 79 86 93 100"),
        ((10, 12, 200), "10 12 25 39 52 66 79 93 106 119 133 146 160 173 187 200"),
        ((5, 5, 12), "5 5 6 6 7 7 8 8 9 9 10 10 11 11 12 12"),
        ((7, 7, 7), "7 " * 16),
    ],
)
def test_known_examples(key_frames, expected):
    assert adaptive_frames(*key_frames, 16) == list(map(int, expected.split()))


@settings(max_examples=300)
@given(marks)
def test_sixteen_ordered_frames_hold_onset_apex_and_offset(key_frames):
    onset, apex, offset = key_frames
    frames = adaptive_frames(onset, apex, offset, 16)
    assert len(frames) == 16
    assert frames == sorted(frames)
    assert (frames[0], frames[-1]) == (onset, offset)
    assert apex in frames
    assert len(set(frames)) == min(16, offset - onset + 1)


@settings(max_examples=300)
@given(marks.filter(lambda drawn: drawn[0] < drawn[2]))
def test_the_rule_is_the_documented_one(key_frames):
    def half_up(numerator, denominator):
        return math.floor(Fraction(numerator, denominator) + Fraction(1, 2))

    onset, apex, offset = key_frames
    k = min(14, max(1, half_up(15 * (apex - onset), offset - onset)))
    k = {onset: 0, offset: 15}.get(apex, k)
    rise = [onset + half_up(i * (apex - onset), k) for i in range(k)]
    fall = [apex + half_up(j * (offset - apex), 15 - k) for j in range(1, 16 - k)]
    assert adaptive_frames(*key_frames, 16) == [*rise, apex, *fall]


@given(marks)
def test_uniform_steps_differ_by_one_frame_at_most(key_frames):
    onset, _, offset = key_frames
    frames = uniform_frames(onset, offset, 16)
    steps = [later - earlier for earlier, later in pairwise(frames)]
    assert (len(frames), frames[0], frames[-1]) == (16, onset, offset)
    assert max(steps) - min(steps) <= 1


@given(st.sets(st.integers(0, 30), min_size=1), st.integers(-5, 35))
def test_the_nearest_frame_is_the_earlier_in_a_tie(present, wanted):
    assert nearest(sorted(present), wanted) == min(present, key=lambda n: (abs(n - wanted), n))
