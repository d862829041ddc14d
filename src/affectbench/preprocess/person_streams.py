"""From the frames of one person to their face, posture, gait and context."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import SampleError
from affectbench.core.records import Fallback
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, inside
from affectbench.media.video import Frame
from affectbench.preprocess import stream_fallbacks as fallback
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.pose import ANKLES, WRISTS, Pose, find_pose, follow
from affectbench.preprocess.stream_pictures import (
    FACE_SIZE,
    box_mask,
    face_of,
    framed,
    resized,
    without,
)
from affectbench.preprocess.stream_timing import Opening, Spread, even_gait


@dataclass(frozen=True)
class Streams:
    """One person's inputs, each None where missing.

    `image` is the person's box, or the whole picture, of a middle frame. `face` is 96 × 96 × 3 and
    `context` 128 × 128 × 3. `pose` is T × 16 × 3 and `gait` T × 48, in metres with y up.
    `fallbacks` says what is missing or guessed.
    """

    image: Pixels | None = None
    face: Pixels | None = None
    pose: NDArray[np.float32] | None = None
    gait: NDArray[np.float32] | None = None
    context: Pixels | None = None
    fallbacks: tuple[Fallback, ...] = ()


@dataclass(frozen=True, slots=True)
class _Body:
    seconds: float
    joints: NDArray[np.float32]
    shows_feet: bool
    shows_hands: bool


def streams_of(
    frames: Iterable[Frame],
    box: Box | None = None,
    face_box: Box | None = None,
    detector: FaceDetector = MEDIAPIPE,
) -> Streams:
    """From the first 10 seconds, in one pass. One frame is a still, which may have a `face_box`."""
    opening, bodies, pose = Opening(frames), [], None
    kept = Spread[tuple[Pixels, Pose | None]]()
    for frame in opening:
        pixels = frame.pixels
        pose = find_pose(pixels, box, face_box) if face_box else follow(pose, pixels, box)
        kept.add((pixels, pose))
        if pose:
            bodies.append(_Body(frame.seconds, pose.joints, pose.shows(ANKLES), pose.shows(WRISTS)))
    if not kept.count:
        raise SampleError("unreadable", "no frames")
    middle, pose = (tried := kept.middle_first())[0]
    image = inside(middle, box) if box else middle
    in_middle: Box | None
    if face_box:
        face, in_middle = boxed_face(middle, face_box), face_box
    else:
        face, in_middle = _nearest_face(tried, box, detector)
    hidden = box or in_middle or (0, 0, 0, 0)
    mask = pose.mask(*middle.shape[:2]) if pose else box_mask(middle, hidden)
    joints = np.stack([body.joints for body in bodies]) if bodies else None
    gait = None if joints is None else even_gait([body.seconds for body in bodies], joints)
    applies = {
        fallback.NO_FACE: face is None,
        fallback.FACE_ELSEWHERE: face is not None and not in_middle,
        fallback.NO_POSE: not bodies,
        fallback.NO_GAIT: gait is None and kept.count > 1,
        fallback.POSE_GAPS: 0 < len(bodies) < kept.count,
        fallback.GUESSED_LEGS: 2 * sum(body.shows_feet for body in bodies) < len(bodies),
        fallback.GUESSED_ARMS: 2 * sum(body.shows_hands for body in bodies) < len(bodies),
        fallback.BOXED_OUT: not pose and mask.any(),
        fallback.UNMASKED: not mask.any(),
        fallback.CUT_SHORT: opening.cut_short,
    }
    fallbacks = tuple(case for case, holds in applies.items() if holds)
    return Streams(image, face, joints, gait, without(middle, mask), fallbacks)


def middle_image(frames: Iterable[Frame], box: Box | None = None) -> Streams:
    """Only the `image` that `streams_of` gives, which takes no detector."""
    opening, kept = Opening(frames), Spread[Pixels]()
    for frame in opening:
        kept.add(frame.pixels)
    middle = kept.middle_first()[0]
    fallbacks = (fallback.CUT_SHORT,) if opening.cut_short else ()
    return Streams(inside(middle, box) if box else middle, fallbacks=fallbacks)


def boxed_streams(pixels: Pixels, face_box: Box) -> Streams:
    """What a still's face box gives without a detector."""
    context = without(pixels, box_mask(pixels, face_box))
    face = boxed_face(pixels, face_box)
    return Streams(pixels, face, context=context, fallbacks=(fallback.NO_FACE,) * (face is None))


def boxed_face(pixels: Pixels, box: Box) -> Pixels | None:
    return resized(inside(pixels, box), FACE_SIZE) if box_mask(pixels, box).any() else None


def _nearest_face(
    tried: Sequence[tuple[Pixels, Pose | None]], box: Box | None, detector: FaceDetector
) -> tuple[Pixels | None, Box | None]:
    """The face nearest to the middle frame, and its box if it is in that frame."""
    for distance, (pixels, pose) in enumerate(tried):
        if face := face_of(pixels, pose, box, detector):
            return framed(pixels, face), None if distance else face.box
    return None, None
