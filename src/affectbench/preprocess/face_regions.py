"""A padded face crop and its five landmarks: from annotations, else from the cached detector."""

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import DataError, SampleError, require_choice
from affectbench.core.hashing import fingerprint, opaque_key
from affectbench.core.options import DataOptions
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.records import Dataset, Fallback, Record, Source
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, Cropped, FivePoints, Scene, inside
from affectbench.media.video import VideoFile
from affectbench.preprocess.detectors import WITH_POINTS, FaceDetector, point_detector
from affectbench.store.cache import cached_arrays

Floats = NDArray[np.float32]

# The detector's mean on 367 of FER2013's training faces, made symmetric.
MEAN_LANDMARKS = np.array(
    [[0.32, 0.38], [0.68, 0.38], [0.50, 0.61], [0.36, 0.75], [0.64, 0.75]], np.float32
)
_WHOLE_PICTURE = Fallback("whole_picture", "no face was found, so the whole picture stands in")
_MEAN_POSITIONS = Fallback(
    "mean_landmarks", "no landmarks were found on the face, so mean positions stand in"
)


def padded(box: Box) -> Box:
    """A tenth more on each side, rounded down."""
    left, top, right, bottom = box
    across, down = (right - left) // 10, (bottom - top) // 10
    return left - across, top - down, right + across, bottom + down


def shares_of(
    points: NDArray[Any], region: Box, size: tuple[int, int], *, within: bool = False
) -> Floats | None:
    """A picture's points as shares of a region, or None if they lie beside it.

    With `within`, the points already count from the region's corner.
    """
    corner, far_corner = np.reshape(region, (2, 2)).clip(0, size)
    moved = points if within else points - corner
    shares: Floats = (moved / np.maximum(far_corner - corner, 1)).astype(np.float32)
    return shares.clip(0, 1) if (abs(shares.mean(axis=0) - 0.5) < 0.5).all() else None


class _Detections:
    """The faces of some pictures, found together and kept in one cache file."""

    def __init__(self, detector: FaceDetector) -> None:
        self._detector = detector
        self.pictures: list[Source] = []
        self._rows: Floats | None = None
        self._lock = threading.Lock()

    def row(self, index: int) -> Floats:
        """Width and height (NaN if unreadable), then box and points (NaN if missed)."""
        with self._lock:
            if self._rows is None:
                key = fingerprint(self._detector.description, [p.digest() for p in self.pictures])
                self._rows = cached_arrays("five-points", key, self._detect)["rows"]
            row: Floats = self._rows[index]
            return row

    def _detect(self) -> dict[str, Floats]:
        rows = map_ahead(partial(_detected, self._detector), self.pictures, usable_cores())
        return {"rows": np.stack(list(rows))}


def _detected(detector: FaceDetector, picture: Source) -> Floats:
    row = np.full(16, np.nan, np.float32)
    try:
        pixels = picture.load()
        row[:2] = pixels.shape[1::-1]
        # A face that fills the picture is often found only with some room around it.
        for edge in (0, len(pixels) // 4):
            for face in detector.find(np.pad(pixels, ((edge, edge), (edge, edge), (0, 0)))):
                row[2:] = np.append(detector.square_box(face), face.points) - edge
                return row
    except SampleError:
        pass
    return row


@dataclass(slots=True)
class _Face:
    """With `finds_box` the detector sees the whole picture, and otherwise the crop."""

    picture: Source
    box: Box | None
    points: Source | None
    finds_box: bool
    found_by: str
    detections: _Detections | None = None
    index: int = 0
    size: tuple[int, int] | None = None

    def found(self) -> tuple[Box, Floats] | None:
        if self.detections is None:
            return None
        row = self.detections.row(self.index)
        if np.isnan(row[0]):
            return None
        if self.box is None:
            self.size = int(row[0]), int(row[1])
        if np.isnan(row[2]):
            return None
        left, top, right, bottom = map(int, row[2:6])
        return (left, top, right, bottom), row[6:].reshape(5, 2)

    def region(self) -> Box | None:
        if self.finds_box and (found := self.found()):
            return padded(found[0])
        return self.box

    def pixels(self) -> Pixels:
        whole: Pixels = self.picture.load()
        self.size = whole.shape[1], whole.shape[0]
        return inside(whole, region) if (region := self.region()) else whole

    def fractions(self) -> Floats | None:
        """None where there are no landmarks, or they lie beside the crop."""
        found = None if self.points else self.found()
        if self.size is None:
            self.pixels()
        assert self.size is not None
        region = self.region() or (0, 0, *self.size)
        if self.points:
            return shares_of(self.points.load(), region, self.size)
        if not found:
            return None
        return shares_of(found[1], region, self.size, within=not self.finds_box)


@dataclass(frozen=True, slots=True)
class _Crop:
    face: _Face

    def load(self) -> Pixels:
        return self.face.pixels()

    def digest(self) -> str:
        face = self.face
        return fingerprint(face.picture.digest(), face.box, face.finds_box and face.found_by)

    def fallbacks(self) -> list[Fallback]:
        face = self.face
        return [_WHOLE_PICTURE] if face.finds_box and not face.found() and face.size else []


@dataclass(frozen=True, slots=True)
class _Landmarks:
    face: _Face

    def load(self) -> Floats:
        found = self.face.fractions()
        return MEAN_LANDMARKS.copy() if found is None else found

    def digest(self) -> str:
        face = self.face
        origin = face.points.digest() if face.points else face.found_by
        return fingerprint(_Crop(face).digest(), origin)

    def fallbacks(self) -> list[Fallback]:
        try:
            return [_MEAN_POSITIONS] if self.face.fractions() is None else []
        except SampleError:
            return []


class _MeanLandmarks:
    def load(self) -> Floats:
        return MEAN_LANDMARKS.copy()

    def digest(self) -> str:
        return fingerprint(MEAN_LANDMARKS.tolist())


def with_face_regions(dataset: Dataset, options: DataOptions) -> Dataset:
    """`image` is the padded box, not resized. `landmarks` is 5 × 2 fractions of it."""
    require_choice("--detect on this benchmark", options.detect, (*WITH_POINTS, "none"))
    detects, detector = options.detect != "none", point_detector(options.detect)
    detector = replace(detector, description=f"{detector.description}, retried with a border")
    all_scenes = options.detect in WITH_POINTS and not dataset.cropped
    batches: dict[tuple[str | None, str], _Detections] = defaultdict(partial(_Detections, detector))
    records, boxes, points = [], set(), set()
    for record in dataset.records:
        face = _face_of(record, dataset.location, detects, all_scenes, detector.description)
        if detects and (face.finds_box or not face.points):
            # 256 files a split, filled in the order in which the runner reads.
            face.detections = batch = batches[record.split, opaque_key(record.id)[:3]]
            face.index = len(batch.pictures)
            batch.pictures.append(Cropped(face.picture, face.box) if face.box else face.picture)
        marks = _Landmarks(face) if detects else _MeanLandmarks()
        records.append(replace(record, inputs={"image": _Crop(face), "landmarks": marks}))
        boxes.add("given boxes" if face.box else "detected boxes" if face.finds_box else "whole")
        points.add("mean" if not detects else "given" if face.points else "detected")
    cut = " or ".join(sorted(boxes)).replace("whole", "whole pictures")
    marked = f", {' or '.join(sorted(points))} landmarks"
    by = f" ({detector.description})" if batches else ""
    steps = {marked if "detected boxes" in boxes else marked + by: ("landmarks",)}
    packaging = f"{dataset.packaging}, {cut}{marked}{by}"
    return replace(dataset, records=records, packaging=packaging, steps=steps)


def _face_of(record: Record, location: str, detects: bool, all_scenes: bool, by: str) -> _Face:
    image, given = record.inputs["image"], record.inputs.get("landmarks")
    picture = image.source if isinstance(image, Cropped | Scene) else image
    if isinstance(picture, VideoFile):
        raise DataError(f"{location}: {record.id} is a video. This benchmark takes images only.")
    box = padded(image.box) if isinstance(image, Cropped) else None
    finds_box = detects and not box and (all_scenes or isinstance(image, Scene))
    return _Face(picture, box, given if isinstance(given, FivePoints) else None, finds_box, by)
