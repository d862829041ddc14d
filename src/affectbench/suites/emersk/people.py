"""From the frames of one person to their face, posture, gait and context, or why they lack."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from affectbench.core.errors import SampleError
from affectbench.core.records import Fallback
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop, inside
from affectbench.media.video import Frame
from affectbench.preprocess.alignment import Face, Square
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.pose import ANKLES, NOSE, SHOULDERS, WRISTS, Follower, Pose, find_pose
from affectbench.suites.emersk.skeletons import FRAME_RATE, even_gait, walking_part

# Each stream, and the sample's input that it reads.
STREAM_INPUTS = {"face": "face", "posture": "pose", "gait": "gait", "context": "context"}

NO_FACE = Fallback("no_face_stream", "no face was found, so the face stream is missing")
NO_POSE = Fallback("no_pose_stream", "no body was found, so the posture stream is missing")
NO_GAIT = Fallback(
    "no_gait_stream", "a body was found in too few frames, so the gait stream is missing"
)
NO_LIMBS = Fallback(
    "limbs_unseen", "hands and feet are out of sight, so the posture stream is missing"
)
NO_LEGS = Fallback("legs_unseen", "the feet are out of sight, so the gait stream is missing")
NO_WALK = Fallback("not_walking", "no steps were seen, so the gait stream is missing")
NOT_FOLLOWED = Fallback(
    "not_followed", "no body was found in the box, so only the first frame was read"
)
LOST = Fallback("person_lost", "the person was seen in under half of the frames")
POSE_GAPS = Fallback("pose_gaps", "some frames have no pose, and were bridged or left out")
GUESSED_LEGS = Fallback("guessed_legs", "the feet are out of sight, so the legs are guessed")
GUESSED_ARMS = Fallback("guessed_arms", "the hands are out of sight, so the arms are guessed")
BOXED_OUT = Fallback("context_by_box", "no mask was found, so a box is blacked out of the context")
UNMASKED = Fallback("context_unmasked", "nobody was found, so the context is the whole picture")
CUT_SHORT = Fallback("clip_cut_short", "only the clip's first 10 seconds were read")
SKELETON_ONLY = Fallback("skeleton_only", "there is only a skeleton, so no face or context")

WHY_MISSING = (NO_FACE, NO_POSE, NO_GAIT, NO_LIMBS, NO_LEGS, NO_WALK)
TOUCHED = {
    NO_FACE: ("face",),
    NO_POSE: ("pose",),
    NO_GAIT: ("gait",),
    NO_LIMBS: ("pose",),
    NO_LEGS: ("gait",),
    NO_WALK: ("gait",),
    NOT_FOLLOWED: ("image", "face", "context"),
    LOST: ("image", "face", "pose", "gait", "context"),
    POSE_GAPS: ("pose", "gait"),
    GUESSED_LEGS: ("pose", "gait"),
    GUESSED_ARMS: ("pose", "gait"),
    BOXED_OUT: ("context",),
    UNMASKED: ("context",),
    CUT_SHORT: ("image", "face", "pose", "gait", "context"),
    SKELETON_ONLY: ("face", "context"),
}


def touching(name: str, cases: Iterable[Fallback]) -> list[Fallback]:
    """Those of the cases that touch this input."""
    return [case for case in cases if ("face" if name == "faces" else name) in TOUCHED[case]]


FACE_SIZE, CONTEXT_SIZE = 96, 128
# FER2013's medians, as shares of the side: from the top to the eyes, and from there to the mouth.
_ABOVE_EYES, _EYES_TO_MOUTH = 0.39, 0.37


def resized(pixels: Pixels, size: int) -> Pixels:
    return np.array(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR))


def face_of(
    pixels: Pixels, pose: Pose | None, box: Box | None, detector: FaceDetector = MEDIAPIPE
) -> Face | None:
    """The face on this body, which is never a bystander's. Without a body, the largest one."""
    if pose is None:
        return next(iter(_faces_in(pixels, box, detector)), None)
    nose = pose.points[NOSE]
    # Searching around the head also finds faces that are too small for a search of the frame.
    reach = 1.2 * np.linalg.norm(pose.points[list(SHOULDERS)] - nose, axis=1).max()
    left, top, right, bottom = (round(edge) for edge in (*nose - reach, *nose + reach))
    for face in _faces_in(pixels, (left, top, right, bottom), detector):
        if (face.box[:2] <= nose).all() and (nose <= face.box[2:]).all():
            return face
    return None


def _faces_in(pixels: Pixels, box: Box | None, detector: FaceDetector) -> list[Face]:
    region = crop(pixels, box) if box else pixels
    x, y = (max(0, box[0]), max(0, box[1])) if box else (0, 0)
    found = []
    for face in detector.find(region) if region.size else ():
        left, top, right, bottom = face.box
        moved = (left + x, top + y, right + x, bottom + y)
        found.append(Face(moved, np.add(face.points, (x, y)), face.score))
    return found


def framed(pixels: Pixels, face: Face) -> Pixels:
    """Upright, and framed as FER2013's faces are: by eyes and mouth, which holds in profile too."""
    eyes, mouth = face.points[:2].mean(axis=0), face.points[3:].mean(axis=0)
    across, down = mouth - eyes
    square = Square(
        eyes + (mouth - eyes) * (0.5 - _ABOVE_EYES) / _EYES_TO_MOUTH,
        float(np.hypot(across, down)) / _EYES_TO_MOUTH,
        float(np.arctan2(-across, down)),
    )
    # Cut at full size: only Pillow's filter averages the pixels that shrinking drops.
    return resized(square.cut(pixels, max(FACE_SIZE, round(square.side))), FACE_SIZE)


def box_mask(pixels: Pixels, box: Box) -> NDArray[np.bool_]:
    left, top, right, bottom = (max(0, edge) for edge in box)
    mask = np.zeros(pixels.shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask


def without(pixels: Pixels, mask: NDArray[np.bool_]) -> Pixels:
    """The context: black wherever the mask reaches, and one pixel further."""
    small = Image.fromarray(mask.astype(np.float32)).resize(
        (CONTEXT_SIZE, CONTEXT_SIZE), Image.Resampling.BOX
    )
    context = resized(pixels, CONTEXT_SIZE)
    context[np.asarray(small.filter(ImageFilter.MaxFilter(3))) > 0] = 0
    return context


T = TypeVar("T")
MOST_FRAMES, _MOST_KEPT = 10 * FRAME_RATE, 9


class Opening:
    """A clip's first 10 seconds, at no more than 30 frames a second. The rest is never decoded."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames, self.cut_short = frames, False

    def __iter__(self) -> Iterator[Frame]:
        start, last = None, -1
        for frame in self._frames:
            start = frame.seconds if start is None else start
            tick = round((frame.seconds - start) * FRAME_RATE)
            if tick >= MOST_FRAMES:
                self.cut_short = True
                return
            if tick > last:
                last = tick
                yield frame


class Spread(Generic[T]):
    """A few items, evenly spread over a sequence whose length is not known beforehand."""

    def __init__(self) -> None:
        self._kept: list[T] = []
        self._step, self.count = 1, 0

    def add(self, item: T) -> None:
        if self.count % self._step == 0:
            self._kept.append(item)
        if len(self._kept) > _MOST_KEPT:
            self._kept, self._step = self._kept[::2], 2 * self._step
        self.count += 1

    def middle_first(self) -> list[T]:
        """The first is within a ninth of the length from the middle."""
        middle = (self.count - 1) / 2 / self._step
        order = sorted(range(len(self._kept)), key=lambda place: abs(place - middle))
        return [self._kept[place] for place in order]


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
        NO_FACE: not faces,
        NOT_FOLLOWED: box is not None and not bodies and count > 1,
        LOST: 0 < 2 * len(bodies) < count,
        BOXED_OUT: not pose and mask.any(),
        UNMASKED: not mask.any(),
        CUT_SHORT: opening.cut_short,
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
        NO_POSE: not bodies,
        NO_LIMBS: bool(bodies) and not posed,
        NO_GAIT: frames > 1 and even is None and not legless,
        NO_LEGS: frames > 1 and legless,
        NO_WALK: even is not None and gait is None,
        POSE_GAPS: 0 < len(posed) < frames,
        GUESSED_LEGS: bool(posed) and not footed,
        GUESSED_ARMS: bool(posed) and not handed,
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
    fallbacks = (CUT_SHORT,) if opening.cut_short else ()
    return Streams(inside(middle, box) if box else middle, fallbacks=fallbacks)


def boxed_streams(pixels: Pixels, face_box: Box) -> Streams:
    """What a still's face box gives without a detector."""
    context = without(pixels, box_mask(pixels, face_box))
    face = boxed_face(pixels, face_box)
    return Streams(pixels, face, context=context, fallbacks=(NO_FACE,) * (face is None))


def boxed_face(pixels: Pixels, box: Box) -> Pixels | None:
    return resized(inside(pixels, box), FACE_SIZE) if box_mask(pixels, box).any() else None
