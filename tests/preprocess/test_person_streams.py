import tracemalloc
from itertools import count

import numpy as np
import pytest
from clips import flat
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.data import astronaut

from affectbench.media.video import Frame, read_frames
from affectbench.preprocess.detectors import MEDIAPIPE
from affectbench.preprocess.litert import find_faces
from affectbench.suites.emersk.people import Opening, Spread, middle_image, streams_of
from affectbench.suites.emersk.skeletons import even_gait

pytestmark = pytest.mark.usefixtures("mediapipe_models")
PERSON, NOBODY = astronaut(), flat(90, 512, 512)


def frames(*pictures, rate=10):
    return [Frame(index, index / rate, pixels) for index, pixels in enumerate(pictures)]


def kinds(streams):
    return {fallback.kind for fallback in streams.fallbacks}


def walking(seconds):
    """Every coordinate is the time."""
    return even_gait(seconds, np.ones((1, 16, 3)) * np.reshape(seconds, (-1, 1, 1)))


def test_a_portrait_has_no_posture():
    streams = streams_of(frames(PERSON))
    assert np.array_equal(streams.image, PERSON)
    assert (streams.face.shape, streams.face.dtype) == ((96, 96, 3), np.uint8)
    assert (streams.pose, streams.gait, kinds(streams)) == (None, None, {"limbs_unseen"})
    assert not streams.context[15:45, 47:65].any()
    scene = np.array(Image.fromarray(PERSON).resize((128, 128), Image.Resampling.BILINEAR))
    assert np.array_equal(streams.context[:, 100:], scene[:, 100:])


def test_a_turned_face_is_framed_as_fer2013s_are(fer2013):
    files = sorted(fer2013.glob("train/*/*.jpg"))[::700]
    found = [find_faces(np.array(Image.open(file).convert("RGB"))) for file in files]
    usual = np.median([faces[0].points / 48 for faces in found if faces], axis=0)
    turned = np.array(Image.fromarray(PERSON).rotate(20, center=(224, 200)))
    points = MEDIAPIPE.largest(streams_of(frames(turned)).face).points / 96
    # Her smile is wider than most, so the mouth is compared at its centre.
    off = points - usual
    assert np.abs([*off[:3], off[3:].mean(axis=0)]).max() < 0.06


def test_each_box_gets_its_own_person_and_leaves_the_other_in_the_context():
    both = np.hstack([PERSON, PERSON[..., ::-1]])
    left, right = (streams_of(frames(both), (x - 5, -5, x + 400, 600)) for x in (0, 512))
    assert np.array_equal(right.image, both[:, 507:912])
    assert left.face[..., 0].mean() > left.face[..., 2].mean()
    assert right.face[..., 0].mean() < right.face[..., 2].mean()
    assert [s.context[30, [28, 92]].any(axis=1).tolist() for s in (left, right)] == [
        [False, True],
        [True, False],
    ]


def test_without_a_person_the_box_is_blacked_out_or_nothing_is():
    boxed, whole = streams_of(frames(NOBODY), (0, 0, 256, 128)), streams_of(frames(NOBODY, NOBODY))
    assert (boxed.face, boxed.pose, boxed.gait) == (None, None, None)
    assert kinds(boxed) == {"no_face_stream", "no_pose_stream", "context_by_box"}
    assert not boxed.context[:32, :64].any()
    assert boxed.context[34:].all()
    assert kinds(whole) == {
        "no_face_stream",
        "no_pose_stream",
        "no_gait_stream",
        "context_unmasked",
    }
    assert (whole.context == 90).all()


def test_an_empty_middle_frame_gives_no_face():
    clip = frames(PERSON, PERSON, NOBODY, PERSON, PERSON)
    assert streams_of(clip).faces.shape == (4, 96, 96, 3)


@pytest.mark.parametrize("rate", [5, 25, 29.97, 60])
def test_a_gait_keeps_its_speed_at_any_frame_rate(rate):
    gait = walking(7 + np.arange(round(2 * rate) + 1) / rate)
    assert gait.shape == (61, 48)
    np.testing.assert_allclose(np.diff(gait[6:-6], axis=0), 1 / 30, atol=1e-4)


def test_a_long_gap_leaves_the_longest_stretch_and_a_short_one_no_gait():
    gait = walking([0, 0.1, 0.2, 0.3, 0.4, 2, 2.5, 3, 5])
    assert len(gait) == 31
    assert gait[15] == pytest.approx(2.5)
    assert walking([0, 0.1, 0.2, 1]) is None


def test_smoothing_removes_jitter_and_keeps_a_step():
    seconds = np.arange(120) / 30
    swing, jitter = np.sin(2 * np.pi * seconds), np.resize([0.2, -0.2], 120)
    gait = even_gait(seconds, np.ones((1, 16, 3)) * (swing + jitter)[:, None, None])
    assert np.abs(gait[:, 0] - swing)[6:-6].max() < 0.06


@given(st.integers(1, 300))
def test_the_middle_frame_is_found_without_knowing_the_length(length):
    kept = Spread()
    for index in range(length):
        kept.add(index)
    order = kept.middle_first()
    assert len(order) <= 9
    assert abs(order[0] - (length - 1) / 2) <= max(0.5, length / 9)


@pytest.mark.parametrize(("rate", "used"), [(25, 250), (30, 300), (200, 300)])
def test_an_endless_video_is_read_for_ten_seconds(rate, used):
    opening = Opening(Frame(index, 60 + index / rate, NOBODY) for index in count())
    assert len(list(opening)) == used
    assert opening.cut_short


def test_only_a_few_frames_are_held():
    tracemalloc.start()
    streams = middle_image(Frame(index, index / 30, NOBODY.copy()) for index in count())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 13 * NOBODY.nbytes
    assert kinds(streams) == {"clip_cut_short"}


@pytest.mark.slow
def test_a_talking_head_has_several_faces_and_no_body(real_data):
    streams = streams_of(read_frames(real_data / "crema-d/VideoFlash/1001_DFA_HAP_XX.flv"))
    assert (len(streams.faces), streams.pose, streams.gait) == (7, None, None)
    assert kinds(streams) == {"limbs_unseen", "legs_unseen"}
    assert streams.boxes[28] == pytest.approx((35, 45, 400, 360), abs=20)
    red, green, _ = streams.context[streams.context.any(axis=2)].T
    assert (green > red).all(), "only the green screen is left"
    assert 0.2 < 1 - len(red) / 128**2 < 0.4
