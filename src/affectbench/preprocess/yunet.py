"""YuNet (Wu, Peng and Yu 2023): face boxes and five points from a small ONNX graph."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import IncompleteError, NotInstalledError
from affectbench.core.samples import Pixels
from affectbench.media.images import opencv
from affectbench.preprocess.alignment import Face, shrunk
from affectbench.preprocess.onnx_sessions import open_session
from affectbench.store.downloads import Download

WEIGHTS = Download(
    "yunet",
    "yunet_s_dynamic.onnx",
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_s_dynamic.onnx",
    "daede24002cc8590f457998cc5e6c9e8b82f45f6bd969506a8913cd4ed10a2d3",
    237_823,
    "Apache-2.0",
)
LEAST_SCORE, SAME_FACE_OVERLAP = 0.6, 0.3
# It finds faces of about 10 to 300 px, so it searches a smaller copy of a large picture.
SEARCHED_SIDE = 640
DESCRIPTION = f"YuNet-s (score from {LEAST_SCORE}, at {SEARCHED_SIDE} px)"
# Its median points on 1,215 of FER2013's training faces, made symmetric, as shares of the crop.
FER2013_POINTS = ((0.324, 0.405), (0.676, 0.405), (0.5, 0.596), (0.356, 0.745), (0.644, 0.745))
_STRIDES = (8, 16, 32)
_MOST_SHRINKING = 3
_opening = threading.Lock()


@cache
def _session(place: Path) -> Any:
    try:
        return open_session(WEIGHTS.file().read_bytes())
    except IncompleteError as error:
        raise NotInstalledError(f"Finding faces needs YuNet. {error}") from None


def find_faces(pixels: Pixels) -> list[Face]:
    """The largest first."""
    longer = max(pixels.shape[:2])
    sides = [min(longer, SEARCHED_SIDE)]
    if longer > _MOST_SHRINKING * SEARCHED_SIDE:
        sides.append(2 * SEARCHED_SIDE)  # Or its small faces would shrink to nothing.
    rows = np.concatenate([_candidates(pixels, side / longer) for side in sides])
    kept = opencv().dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, -1].tolist(), 0, SAME_FACE_OVERLAP)
    faces = []
    for row in sorted(rows[list(kept)], key=lambda row: -row[2] * row[3]):
        left, top, right, bottom = (round(float(e)) for e in (*row[:2], *row[:2] + row[2:4]))
        if min(right, pixels.shape[1]) > max(left, 0) and min(bottom, len(pixels)) > max(top, 0):
            faces.append(Face((left, top, right, bottom), row[4:14].reshape(5, 2), float(row[-1])))
    return faces


def _candidates(pixels: Pixels, scale: float) -> NDArray[np.float64]:
    """A row per candidate: left, top, width, height, five points, and the score."""
    size = np.array(pixels.shape[1::-1])
    width, height = np.maximum(1, np.round(size * scale)).astype(int).tolist()
    small = shrunk(pixels, width, height)
    padded = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
    padded[0, :, :height, :width] = small[..., ::-1].transpose(2, 0, 1)
    with _opening:
        session = _session(WEIGHTS.cached)
    names = [f"{part}_{stride}" for stride in _STRIDES for part in ("cls", "obj", "bbox", "kps")]
    outputs = iter(session.run(names, {session.get_inputs()[0].name: padded}))
    rows = []
    for stride in _STRIDES:
        is_face, is_object, boxes, points = (next(outputs)[0] for _ in range(4))
        scores = np.sqrt(is_face.clip(0, 1) * is_object.clip(0, 1))[:, 0]
        [cells] = np.nonzero(scores >= LEAST_SCORE)
        corners = np.column_stack(np.divmod(cells, padded.shape[3] // stride)[::-1])
        extents = np.exp(boxes[cells, 2:])
        places = [
            boxes[cells, :2] + corners - extents / 2,
            extents,
            points[cells] + np.tile(corners, 5),
        ]
        in_pixels = np.hstack(places) * stride * np.tile(size / (width, height), 7)
        rows.append(np.column_stack([in_pixels, scores[cells]]))
    return np.concatenate(rows)
