"""The two streams that are pictures: a person's face, and the scene without them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop
from affectbench.preprocess.alignment import Face, Square
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.pose import NOSE, SHOULDERS, Pose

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
