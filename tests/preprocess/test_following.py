"""Following one person, and telling a walk from standing."""

import h5py
import numpy as np
import pytest
from clips import flat
from skimage.data import astronaut
from stream_toys import walk

from affectbench.media.video import Frame
from affectbench.suites.emersk import people
from affectbench.suites.emersk.people import Body, posture_and_gait, streams_of
from affectbench.suites.emersk.skeletons import walking_part

ORANGE = astronaut()[::2, ::2][:, :190]
BLUE = ORANGE[..., ::-1]


def crowd(*paths):
    """Each path is a person and their left edge in each frame. Later ones pass in front."""
    frames = []
    for index in range(len(paths[0][1])):
        pixels = flat(90, 256, 760)
        for person, lefts in paths:
            if lefts[index] is not None:
                pixels[:, lefts[index] : lefts[index] + 190] = person
        frames.append(Frame(index, index / 10, pixels))
    return frames


@pytest.mark.usefixtures("mediapipe_models")
def test_a_person_is_followed_out_of_their_box_while_another_enters_it():
    away, into = range(0, 480, 24), [None] * 10 + [0] * 10
    streams = streams_of(crowd((ORANGE, away), (BLUE, into)), (0, 0, 190, 256))
    for left, box in zip(away, streams.boxes.values(), strict=True):
        assert left < (box[0] + box[2]) / 2 < left + 190
    for picture in (streams.image, *streams.faces):
        assert picture[..., 0].mean() > picture[..., 2].mean()


@pytest.mark.usefixtures("mediapipe_models")
def test_nobody_replaces_a_person_who_has_gone():
    clip = crowd((ORANGE, [0] * 3 + [None] * 4), (BLUE, [None] * 3 + [0] * 4))
    found = streams_of(clip, (0, 0, 190, 256))
    assert [bool(box) for box in found.boxes.values()] == [True] * 3 + [False] * 4
    assert "person_lost" in {case.kind for case in found.fallbacks}


@pytest.mark.usefixtures("mediapipe_models")
@pytest.mark.parametrize(("seen", "has_face"), [(1, False), (2, True)])
def test_a_face_in_one_frame_of_many_is_not_trusted(seen, has_face, monkeypatch):
    real, left = people.face_of, iter(range(seen))
    monkeypatch.setattr(
        people, "face_of", lambda *given: None if next(left, -1) < 0 else real(*given)
    )
    assert (streams_of(crowd((ORANGE, [0] * 4))).face is not None) == has_face


@pytest.mark.usefixtures("mediapipe_models")
def test_a_pose_that_rebounds_is_taken_for_a_passer_bys():
    there_and_back = [*range(0, 280, 35), *range(280, 0, -35)]
    found = streams_of(crowd((ORANGE, there_and_back)), (0, 0, 190, 256)).boxes
    assert all(found[index] for index in range(9))
    assert not any(found[index] for index in range(12, 16))


def kinds_of(swing, feet=True, hands=True):
    joints = walk(60, swing, np.random.default_rng(0)).reshape(-1, 16, 3)
    bodies = [Body(index / 30, one, feet, hands) for index, one in enumerate(joints)]
    pose, gait, applies = posture_and_gait(bodies, len(bodies))
    return pose is not None, gait is not None, {case.kind for case in applies if applies[case]}


def test_a_gait_needs_steps_in_sight_and_a_posture_limbs():
    assert kinds_of(0.4) == (True, True, set())
    assert kinds_of(0.02) == (True, False, {"not_walking"})
    assert kinds_of(0.4, feet=False) == (True, False, {"legs_unseen", "guessed_legs"})
    assert kinds_of(0.4, feet=False, hands=False) == (False, False, {"legs_unseen", "limbs_unseen"})


def test_standing_before_a_walk_is_cut_off():
    random = np.random.default_rng(0)
    assert 55 <= len(walking_part(np.vstack([walk(90, 0, random), walk(60, 0.4, random)]))) <= 75


def test_captured_walks_count_as_walks(real_data):
    with h5py.File(real_data / "gait/bandai-namco/features.h5") as file:
        walks = [walking_part(np.float32(gait)) is not None for gait in file.values()]
    assert sum(walks) == len(walks)
