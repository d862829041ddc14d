"""Faces and their five points, from MediaPipe's BlazeFace and face mesh."""

import numpy as np

from affectbench.core.samples import Pixels
from affectbench.preprocess.found import Face
from affectbench.preprocess.litert import Detection, Detector, Square, infer, sigmoid

DESCRIPTION = "MediaPipe 0.10.21 BlazeFace and face mesh"
# The first misses faces below about a fifth of the picture, and the second is slower.
_DETECTORS = (
    Detector("face_detection_short_range", 128, ((8, 2), (16, 6))),
    Detector("face_detection_full_range_sparse", 192, ((4, 1),)),
)
_MESH_SIZE, _MESH_MARGIN = 192, 1.5
_MESH_POINTS = ((33, 133), (362, 263), (1, 1), (61, 61), (291, 291))


def find_faces(pixels: Pixels) -> list[Face]:
    """The largest first."""
    for detector in _DETECTORS:
        detections = sorted(detector(pixels), key=lambda found: -found.extent.prod())
        if faces := [face for found in detections if (face := _with_mesh(pixels, found))]:
            return faces
    return []


def _with_mesh(pixels: Pixels, found: Detection) -> Face | None:
    across, down = found.points[1] - found.points[0]
    square = Square(found.centre, _MESH_MARGIN * found.extent.max(), np.arctan2(down, across))
    mesh, presence = infer("face_landmark", square.cut(pixels, _MESH_SIZE) / 255)
    if sigmoid(presence).item() < 0.5:
        return None
    points = mesh.reshape(-1, 3)[np.array(_MESH_POINTS), :2].mean(axis=1)
    corners = np.concatenate([found.centre - found.extent / 2, found.centre + found.extent / 2])
    left, top, right, bottom = (round(edge) for edge in corners.tolist())
    return Face((left, top, right, bottom), square.to_image(points, _MESH_SIZE), found.score)
