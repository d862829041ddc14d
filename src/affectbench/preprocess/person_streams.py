"""From the frames of one person to their face, posture, gait and context."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import SampleError
from affectbench.core.records import Fallback
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, inside
from affectbench.media.video import Frame
from affectbench.preprocess import stream_fallbacks as fallback
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.pose import ANKLES, WRISTS, Follower, Pose, find_pose
from affectbench.preprocess.stream_pictures import (
    FACE_SIZE,
    box_mask,
    face_of,
    framed,
    resized,
    without,
)
from affectbench.preprocess.stream_timing import Opening, Spread, even_gait, walking_part


@dataclass(frozen=True)
class Streams:
    """One person's inputs, each None where missing.

    `image` is the person's box, or the whole picture, of a middle frame. `face` is 96 × 96 × 3 and
    `context` 128 × 128 × 3. `pose` is T × 16 × 3 and `gait` T × 48, in metres with y up.
    `fallbacks` says what is missing or guessed. `faces` is the face in several frames. `boxes` has
    the person's box, or None, for each frame that was searched.
    """

    image: Pixels | None = None
    face: Pixels | None = None
    pose: NDArray[np.float32] | None = None
    gait: NDArray[np.float32] | None = None
    context: Pixels | None = None
    fallbacks: tuple[Fallback, ...] = ()
    faces: Pixels | None = None
    boxes: Mapping[int, Box | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Body:
    seconds: float
    joints: NDArray[np.float32]
    shows_feet: bool
    shows_hands: bool

    @classmethod
    def of(cls, seconds: float, pose: Pose) -> "Body":
        return cls(seconds, pose.joints, pose.shows(ANKLES), pose.shows(WRISTS))


_View = tuple[Frame, Pose | None]
_MANY_VIEWS = 4


def streams_of(
    frames: Iterable[Frame],
    box: Box | None = None,
    face_box: Box | None = None,
    detector: FaceDetector = MEDIAPIPE,
) -> Streams:
    """From the first 10 seconds, in one pass. `box` holds the person in the first frame.

    One frame is a still, which may have a `face_box`.
    """
    opening, follower, kept = Opening(frames), Follower(box), Spread[_View]()
    bodies: list[Body] = []
    boxes: dict[int, Box | None] = {}
    count = 0
    for frame in opening:
        count, pixels = count + 1, frame.pixels
        pose = (
            find_pose(pixels, box, face_box) if face_box else follower.pose(frame.seconds, pixels)
        )
        boxes[frame.index] = pose.box(*pixels.shape[:2]) if pose else None
        if pose:
            kept = kept if bodies else Spread[_View]()
            bodies.append(Body.of(frame.seconds, pose))
        # Other frames may show someone else in the person's place.
        if pose or not (bodies or (box and kept.count)):
            kept.add((frame, pose))
    if not count:
        raise SampleError("unreadable", "no frames")
    middle, pose = (views := kept.middle_first())[0]
    pixels, moved = middle.pixels, count > 1 and boxes[middle.index]
    image = inside(pixels, moved or box) if box else pixels
    if face_box:
        face = boxed_face(pixels, face_box)
        faces = {} if face is None else {middle.index: (face, face_box)}
    else:
        faces = _faces(views, box, detector)
    if not bodies:
        boxes = {
            view.index: faces[view.index][1] if view.index in faces else None for view, _ in views
        }
    hidden = box or boxes[middle.index] or (0, 0, 0, 0)
    mask = pose.mask(*pixels.shape[:2]) if pose else box_mask(pixels, hidden)
    joints, gait, of_body = posture_and_gait(bodies, count)
    applies = {
        fallback.NO_FACE: not faces,
        fallback.NOT_FOLLOWED: box is not None and not bodies and count > 1,
        fallback.LOST: 0 < 2 * len(bodies) < count,
        fallback.BOXED_OUT: not pose and mask.any(),
        fallback.UNMASKED: not mask.any(),
        fallback.CUT_SHORT: opening.cut_short,
    }
    return Streams(
        image,
        next(iter(faces.values()))[0] if faces else None,
        joints,
        gait,
        without(pixels, mask),
        tuple(case for case, holds in (applies | of_body).items() if holds),
        np.stack([faces[index][0] for index in sorted(faces)]) if faces else None,
        boxes,
    )


def posture_and_gait(
    bodies: Sequence[Body], frames: int
) -> tuple[NDArray[np.float32] | None, NDArray[np.float32] | None, dict[Fallback, bool]]:
    """The pose model also places the limbs that it can't see, so they prove nothing."""

    def mostly(shown: Callable[[Body], bool]) -> list[Body]:
        found = list(filter(shown, bodies))
        return found if 2 * len(found) >= len(bodies) else []

    posed = mostly(lambda body: body.shows_feet or body.shows_hands)
    footed, handed = mostly(lambda body: body.shows_feet), mostly(lambda body: body.shows_hands)
    even = None
    if footed:
        even = even_gait([b.seconds for b in footed], np.stack([b.joints for b in footed]))
    gait = None if even is None else walking_part(even)
    legless = bool(bodies) and not footed
    applies = {
        fallback.NO_POSE: not bodies,
        fallback.NO_LIMBS: bool(bodies) and not posed,
        fallback.NO_GAIT: frames > 1 and even is None and not legless,
        fallback.NO_LEGS: frames > 1 and legless,
        fallback.NO_WALK: even is not None and gait is None,
        fallback.POSE_GAPS: 0 < len(posed) < frames,
        fallback.GUESSED_LEGS: bool(posed) and not footed,
        fallback.GUESSED_ARMS: bool(posed) and not handed,
    }
    return np.stack([body.joints for body in posed]) if posed else None, gait, applies


def _faces(
    views: Sequence[_View], box: Box | None, detector: FaceDetector
) -> dict[int, tuple[Pixels, Box]]:
    """By frame, in the order of `views`. Without a body, a face must overlap the first one."""
    found: dict[int, tuple[Pixels, Box]] = {}
    first = None
    for frame, pose in views:
        if face := face_of(frame.pixels, pose, box, detector):
            first = first or face.box
            if pose or (np.maximum(first, face.box)[:2] < np.minimum(first, face.box)[2:]).all():
                found[frame.index] = framed(frame.pixels, face), face.box
    # A face in just one of many frames is often the back of a head.
    return found if len(found) > 1 or len(views) < _MANY_VIEWS else {}


def middle_image(frames: Iterable[Frame], box: Box | None = None) -> Streams:
    """Only an `image`, by a box that stays where it is. This takes no detector."""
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
