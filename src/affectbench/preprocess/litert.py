"""MediaPipe's models: running one, decoding its boxes, and finding faces with five points."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from affectbench.core.registry import require
from affectbench.core.samples import Pixels
from affectbench.preprocess.alignment import Face, Floats, Square
from affectbench.store.mediapipe import model_folder, read_model

_LEAST_SCORE, _SAME_OBJECT_OVERLAP = 0.5, 0.3
_idle: dict[tuple[str, str], list[Any]] = {}
_lock = threading.Lock()


def infer(model: str, image: Floats) -> list[Floats]:
    """The outputs for one height × width × 3 image. An interpreter serves one thread at a time."""
    with _lock:
        idle = _idle.setdefault((str(model_folder()), model), [])
        interpreter = idle.pop() if idle else _interpreter(model)
    given = interpreter.get_input_details()[0]["index"]
    interpreter.set_tensor(given, image[None].astype(np.float32))
    interpreter.invoke()
    outputs = [interpreter.get_tensor(out["index"])[0] for out in interpreter.get_output_details()]
    idle.append(interpreter)
    return outputs


def _interpreter(model: str) -> Any:
    require("video", "ai_edge_litert", "cv2")
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=read_model(model), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def sigmoid(logits: Floats) -> Floats:
    squashed: Floats = 1 / (1 + np.exp(-np.clip(logits, -80, 80)))
    return squashed


@dataclass(frozen=True)
class Detection:
    """In the image's pixels: the box's centre, its width and height, and the key points."""

    centre: Floats
    extent: Floats
    points: Floats
    score: float


@dataclass(frozen=True)
class Detector:
    """`anchors` gives each stride with its number of anchors per cell."""

    model: str
    size: int
    anchors: tuple[tuple[int, int], ...]

    def __call__(self, pixels: Pixels) -> list[Detection]:
        """The surest first."""
        height, width = pixels.shape[:2]
        whole = Square(np.array([width / 2, height / 2]), max(height, width))
        image = whole.cut(pixels, self.size, black_borders=True)
        rows, logits = infer(self.model, image / 127.5 - 1)
        scores = sigmoid(logits[:, 0])
        kept = scores > _LEAST_SCORE
        pairs, scores = rows[kept].reshape(-1, rows.shape[1] // 2, 2), scores[kept]
        anchors = _anchor_centres(self)[kept, None]
        points, extents = np.delete(pairs, 1, axis=1) + anchors, pairs[:, 1]
        found = []
        while len(scores):
            best = int(scores.argmax())
            same = _overlaps(points[:, 0], extents, best) > _SAME_OBJECT_OVERLAP
            same[best] = True
            mean = whole.to_image(np.average(points[same], 0, scores[same]), self.size)
            extent = np.average(extents[same], 0, scores[same]) * whole.side / self.size
            found.append(Detection(mean[0], extent, mean[1:], float(scores[best])))
            points, extents, scores = points[~same], extents[~same], scores[~same]
        return found


@cache
def _anchor_centres(detector: Detector) -> Floats:
    layers = []
    for stride, repeats in detector.anchors:
        steps = np.arange(stride / 2, detector.size, stride)
        layers.append(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2).repeat(repeats, 0))
    return np.concatenate(layers)


def _overlaps(centres: Floats, extents: Floats, row: int) -> Floats:
    """Intersection over union of each box with the one in `row`."""
    low, high = centres - extents / 2, centres + extents / 2
    shared = (np.minimum(high, high[row]) - np.maximum(low, low[row])).clip(0).prod(axis=1)
    areas = extents.prod(axis=1)
    overlaps: Floats = shared / np.maximum(areas + areas[row] - shared, 1e-9)
    return overlaps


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
