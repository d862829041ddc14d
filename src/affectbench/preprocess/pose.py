"""One person's body points and mask from MediaPipe's BlazePose, and following them in a crowd."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop
from affectbench.media.images import opencv
from affectbench.preprocess.alignment import Floats, Square
from affectbench.preprocess.litert import Detection, Detector, infer, sigmoid

DESCRIPTION = "MediaPipe 0.10.21 BlazePose (full)"
NOSE, EARS, SHOULDERS, WRISTS = 0, (7, 8), (11, 12), (15, 16)
HIPS, KNEES, ANKLES = (23, 24), (25, 26), (27, 28)
_DETECTOR = Detector("pose_detection", 224, ((8, 2), (16, 2), (32, 6)))
_SIZE, _POINTS, _HEAT_CELL, _HEAT_REACH = 256, 33, 4, 3
# The points whose mean is each of a gait's joints.
_JOINTS = (
    HIPS,
    HIPS + SHOULDERS,
    SHOULDERS,
    EARS,
    *((point,) for point in (11, 13, 15, 12, 14, 16, 23, 25, 27, 24, 26, 28)),
)
_TO_JOINTS = np.array([np.bincount(points, minlength=_POINTS) / len(points) for points in _JOINTS])


@dataclass(frozen=True)
class Pose:
    """BlazePose's 33 points: `points` in pixels, and `world` in metres about the hips.

    In `world`, x is the picture's, y is up and z points at the camera. The model places every
    point, also those that it can't see. `square` is where it looked, `ahead` where to look next.
    """

    points: Floats
    visibility: Floats
    world: Floats
    square: Square
    ahead: Square
    mask_logits: Floats

    @property
    def joints(self) -> NDArray[np.float32]:
        """16 × 3, in the order of a gait's joints."""
        return np.asarray(_TO_JOINTS @ self.world, np.float32)

    @property
    def neck(self) -> Floats:
        neck: Floats = self.points[list(SHOULDERS)].mean(axis=0)
        return neck

    def box(self, height: int, width: int) -> Box:
        """Around the mask and the visible points, within the picture."""
        masked = self.square.to_image(np.argwhere(self.mask_logits > 0)[:, ::-1] + 0.5, _SIZE)
        spots = np.concatenate([masked, self.points[self.visibility >= 0.5]])
        # The mask also covers the guessed body beyond the picture's edge.
        spots = np.vstack([self.neck, spots[((spots >= 0) & (spots < (width, height))).all(1)]])
        left, top = np.floor(spots.min(axis=0)).clip(0, (width - 1, height - 1)).tolist()
        right, bottom = np.ceil(spots.max(axis=0)).clip(1, (width, height)).tolist()
        return int(left), int(top), int(right), int(bottom)

    def joints_in_picture(self) -> tuple[Floats, NDArray[np.bool_]]:
        """The 16 joints in pixels, and which of them are visible."""
        return _TO_JOINTS @ self.points, _TO_JOINTS @ (self.visibility < 0.5) == 0

    def shows(self, points: tuple[int, ...]) -> bool:
        """Whether any of these points is visible."""
        return bool(self.visibility[list(points)].max() >= 0.5)

    def mask(self, height: int, width: int) -> NDArray[np.bool_]:
        """True on the person, for the picture that the pose was found in."""
        cv2 = opencv()
        share = cv2.warpAffine(
            sigmoid(self.mask_logits), self.square.matrix(_SIZE), (width, height)
        )
        return np.asarray(share) > 0.5


def find_pose(pixels: Pixels, box: Box | None = None, face: Box | None = None) -> Pose | None:
    """The largest person: in `box`, and with their nose in `face`, where these are given."""
    region = pixels if box is None else crop(pixels, box)
    corner = np.maximum(box[:2], 0) if box else np.zeros(2)
    found: list[Detection] = _DETECTOR(region) if region.size else []
    for person in sorted(found, key=lambda person: -person.extent.prod()):
        pose = pose_in(pixels, _around(*(person.points[:2] + corner)), box)
        if pose and _holds(face, pose.points[NOSE]):
            return pose
    return None


def _holds(box: Box | None, point: Floats) -> bool:
    return box is None or bool(box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3])


def _around(hips: Floats, top: Floats) -> Square:
    across, down = top - hips
    return Square(hips, 2.5 * float(np.hypot(across, down)), float(np.arctan2(across, -down)))


def pose_in(pixels: Pixels, square: Square, box: Box | None) -> Pose | None:
    """The person who fills the square, if their neck is in `box`."""
    image = square.cut(pixels, _SIZE) / np.float32(255)
    rows, presence, mask, heat, world = infer("pose_landmark_full", image)
    if presence.item() < 0.5:
        return None
    rows = rows.reshape(-1, 5)
    points = square.to_image(_refined(rows[:, :2], heat), _SIZE)
    cos, sin = np.cos(square.angle), np.sin(square.angle)
    # Turning z over with y keeps the axes right-handed; y alone would mirror the body.
    upright = np.array([[cos, -sin, 0], [-sin, -cos, 0], [0, 0, -1]])
    pose = Pose(
        points[:_POINTS],
        sigmoid(rows[:_POINTS, 3]),
        world.reshape(-1, 3)[:_POINTS] @ upright.T,
        square,
        _around(*points[_POINTS : _POINTS + 2]),
        mask[..., 0],
    )
    return pose if pose.shows(SHOULDERS) and _holds(box, pose.neck) else None


def _refined(points: Floats, heat: Floats) -> Floats:
    """Each point moved to the centre of its heat map's nearby peak, where there is one."""
    refined = points.astype(np.float64)
    for index, cell in enumerate((points // _HEAT_CELL).astype(int)):
        if cell.min() < 0 or cell.max() >= len(heat):
            continue
        (left, top), (right, bottom) = np.maximum(cell - _HEAT_REACH, 0), cell + _HEAT_REACH + 1
        weights = sigmoid(heat[top:bottom, left:right, index])
        if weights.max() >= 0.5:
            down, across = (np.indices(weights.shape) * weights).sum(axis=(1, 2)) / weights.sum()
            refined[index] = (left + across) * _HEAT_CELL, (top + down) * _HEAT_CELL
    return refined


# A box says where someone is when the clip starts. Later, it may hold a passer-by.
_BOX_HOLDS_SECONDS, _LOST_AFTER_SECONDS, _SECONDS_REMEMBERED = 0.5, 1.5, 1.0
# In sides of the square around the body: how far from where it should be the neck may lie.
_REACH, _REACH_PER_SECOND = 0.12, 0.2
_MOST_GROWTH, _MOST_LOOK_DIFFERENCE = 1.35, 0.19
# The look changes slowly, or it would become that of someone who walks in front.
_SIDE_RENEWAL, _LOOK_RENEWAL = 0.2, 0.03
# Nobody turns back at this pace, in sides a second, from one moment to the next.
_MOMENT_SECONDS, _MOST_REBOUND = 0.3, 0.75
_MARGIN = 1.25  # As BlazePose leaves around a body.


class Follower:
    """Takes the person in `box`, else the largest. Once they are lost, nobody replaces them."""

    def __init__(self, box: Box | None) -> None:
        self._box, self._start = box, np.inf
        self._steps: deque[tuple[float, Floats]] = deque()
        self._last: Pose | None = None
        self._side = 0.0
        self._look: Floats = np.zeros(0)

    def pose(self, seconds: float, pixels: Pixels) -> Pose | None:
        """None where the person is hidden or gone. Frames must come in order."""
        self._start = min(self._start, seconds)
        if self._last:
            pose = self._again(self._last, seconds, pixels)
        elif self._box and seconds - self._start > _BOX_HOLDS_SECONDS:
            pose = None
        else:
            pose = first_pose(pixels, self._box)
        if pose:
            self._remember(pose, seconds, pixels)
        return pose

    def _again(self, last: Pose, seconds: float, pixels: Pixels) -> Pose | None:
        (began, start), (ended, end) = self._steps[0], self._steps[-1]
        gap = seconds - ended
        if self._box and (gap > _LOST_AFTER_SECONDS or self._has_rebounded()):
            return None
        moved = (end - start) * min(gap, _LOST_AFTER_SECONDS) / max(ended - began, 0.3)
        square = Square(last.ahead.centre + moved, self._side, last.ahead.angle)
        pose = pose_in(pixels, square, (0, 0, pixels.shape[1], pixels.shape[0]))
        reach = (_REACH + _REACH_PER_SECOND * gap) * self._side
        if pose and self._fits(pose, pixels, end + moved, reach):
            return pose
        pose = find_pose(pixels, square.box if self._box else None)
        return pose if pose and self._fits(pose, pixels, end + moved, reach) else None

    def _has_rebounded(self) -> bool:
        """If so, the pose has passed to someone who came the other way."""
        times, necks = zip(*self._steps, strict=True)
        moments = times[-1] - _MOMENT_SECONDS * np.array([2, 1, 0])
        path = np.column_stack([np.interp(moments, times, axis) for axis in np.transpose(necks)])
        before, after = np.diff(path, axis=0) / (_MOMENT_SECONDS * self._side)
        return bool(before @ after < 0 and np.linalg.norm(after - before) > _MOST_REBOUND)

    def _fits(self, pose: Pose, pixels: Pixels, expected: Floats, reach: float) -> bool:
        growth = pose.ahead.side / self._side
        unlike = np.nan_to_num(abs(_look(pose, pixels) - self._look).mean(axis=1)).max()
        return bool(
            np.linalg.norm(pose.neck - expected) <= reach
            and max(growth, 1 / growth) <= _MOST_GROWTH
            and unlike <= _MOST_LOOK_DIFFERENCE
        )

    def _remember(self, pose: Pose, seconds: float, pixels: Pixels) -> None:
        look = _look(pose, pixels)
        if not self._last:
            self._side, self._look = pose.ahead.side, look
        self._side += (pose.ahead.side - self._side) * _SIDE_RENEWAL
        renewed = self._look + np.nan_to_num(look - self._look) * _LOOK_RENEWAL
        self._look, self._last = np.where(np.isnan(renewed), look, renewed), pose
        self._steps.append((seconds, pose.neck))
        while len(self._steps) > 2 and seconds - self._steps[0][0] > _SECONDS_REMEMBERED:
            self._steps.popleft()


def first_pose(pixels: Pixels, box: Box | None) -> Pose | None:
    """The detector needs a face, so it misses people who are small or seen from behind."""
    found = find_pose(pixels, box)
    if found or not box:
        return found
    corner, far_corner = np.reshape(box, (2, 2))
    around = Square((corner + far_corner) / 2, _MARGIN * float(max(far_corner - corner)))
    return pose_in(pixels, around, box)


def _look(pose: Pose, pixels: Pixels) -> Floats:
    """The colours of chest and thighs, from 0 to 1. NaN for a part outside the picture."""
    shoulders, hips, knees = (pose.points[list(pair)] for pair in (SHOULDERS, HIPS, KNEES))
    along, colours = np.linspace(0.2, 0.8, 7)[:, None, None], []
    for top, bottom in ((shoulders, hips[::-1]), (hips, knees)):
        spots = (top + along * (bottom - top)).reshape(-1, 2)
        x, y = spots[((spots >= 0) & (spots < pixels.shape[1::-1])).all(axis=1)].astype(int).T
        colours.append(np.median(pixels[y, x], axis=0) / 255 if len(x) else np.full(3, np.nan))
    return np.array(colours)
