import json

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from affectbench.preprocess import pose as blaze
from affectbench.preprocess.detectors import MEDIAPIPE
from affectbench.preprocess.pose import NOSE, SHOULDERS, find_pose, pose_in
from affectbench.suites.emersk.skeletons import GUESSED, PARENTS, SEEN, draw_skeleton

pytestmark = pytest.mark.usefixtures("mediapipe_models")


@pytest.fixture(scope="module")
def pose():
    return find_pose(astronaut())


@pytest.fixture(scope="module")
def pair():
    """The astronaut, and to her right a copy at three quarters of the size."""
    both = Image.new("RGB", (768, 512), "grey")
    both.paste(Image.fromarray(astronaut()))
    both.paste(Image.fromarray(astronaut()).resize((384, 384)), (384, 128))
    return np.array(both)


def test_visible_points_and_face_points_are_where_mediapipe_puts_them(pose, real_data):
    reference = json.loads((real_data / "astronaut_reference.json").read_text())
    expected = np.array(reference["pose33_x_y_visibility_mediapipe_0_10_21"])
    visible = expected[:, 2] > 0.5
    errors = np.linalg.norm(pose.points - expected[:, :2], axis=1)[visible]
    assert len(errors) == 14
    assert errors.max() < 5
    assert errors.mean() < 1
    assert pose.visibility == pytest.approx(expected[:, 2], abs=0.05)
    off = MEDIAPIPE.largest(astronaut()).points - reference["five_points_litert_short_plus_mesh"]
    assert np.linalg.norm(off, axis=1).max() < 5


def test_joints_are_metres_with_y_up_and_the_body_is_not_mirrored(pose):
    joints = pose.joints
    assert joints[0] == pytest.approx(0, abs=0.01)
    assert 0.4 < joints[2, 1] < 0.6
    assert joints[3, 1] > joints[2, 1] > joints[1, 1] > 0 > joints[11, 1] > joints[12, 1]
    assert (joints[[4, 5, 6, 10, 11, 12], 0] > joints[[7, 8, 9, 13, 14, 15], 0]).all()
    forward = np.cross(joints[4] - joints[7], joints[2] - joints[0])
    assert forward @ (pose.world[NOSE] - joints[3]) > 0


def test_points_and_joints_turn_with_the_picture(pose):
    def lean(joints):
        across, up = joints[4, :2] - joints[7, :2]
        return np.degrees(np.arctan2(up, across))

    turned = find_pose(np.array(Image.fromarray(astronaut()).rotate(25, center=(220, 240))))
    assert lean(turned.joints) - lean(pose.joints) == pytest.approx(25, abs=6)
    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
    expected = (pose.points[NOSE] - (220, 240)) @ [[cos, -sin], [sin, cos]] + (220, 240)
    assert turned.points[NOSE] == pytest.approx(expected, abs=10)


def test_the_mask_covers_hair_and_suit_and_spares_flag_and_shuttle(pose):
    mask = pose.mask(512, 512)
    assert mask[[50, 120, 350], [220, 225, 150]].all()
    assert not mask[[100, 150, 30], [30, 420, 330]].any()


def test_a_box_or_a_face_says_who_is_meant(pair, pose):
    smaller = pose.points[NOSE] * 0.75 + (384, 128)
    assert find_pose(pair).points[NOSE] == pytest.approx(pose.points[NOSE], abs=12)
    assert find_pose(pair, (390, 120, 800, 600)).points[NOSE] == pytest.approx(smaller, abs=12)
    assert find_pose(pair, face=(515, 175, 590, 255)).points[NOSE] == pytest.approx(smaller, abs=12)
    assert find_pose(pair, face=(700, 0, 760, 60)) is None


@pytest.mark.parametrize("shape", [(200, 300, 3), (1, 1, 3)])
def test_a_black_picture_has_no_pose_even_after_one_that_had(pose, shape):
    assert pose_in(np.zeros(shape, np.uint8), pose.ahead, None) is None


def test_a_moving_person_is_followed_without_the_detector(pose, monkeypatch):
    monkeypatch.delattr(blaze, "_DETECTOR")
    tracked = pose
    for shift in range(20, 121, 20):
        tracked = pose_in(
            np.pad(astronaut(), ((0, 0), (shift, 0), (0, 0)), "edge"), tracked.ahead, None
        )
    moved = (tracked.points - pose.points)[[NOSE, *SHOULDERS]]
    assert np.abs(moved - (120, 0)).max() < 15


def test_tracking_does_not_leave_the_box(pair, pose):
    assert pose_in(pair, pose.ahead, (390, 120, 800, 600)) is None


def test_the_drawing_tells_seen_joints_from_guessed_ones(pose):
    pixels, (joints, seen) = astronaut(), pose.joints_in_picture()
    drawn = draw_skeleton(pixels, joints, seen, PARENTS, pose.mask(512, 512))
    neck, spine = (tuple(drawn[round(y), round(x)]) for x, y in joints[[2, 1]])
    assert (neck, spine) == (SEEN, GUESSED)
    assert drawn[50, 220, 2] > pixels[50, 220, 2]
    assert np.array_equal(drawn[:, 400:], pixels[:, 400:])
    assert np.array_equal(pixels, astronaut())
