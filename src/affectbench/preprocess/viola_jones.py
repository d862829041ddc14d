"""Viola-Jones face detection."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from affectbench.core.errors import InputError, SampleError
from affectbench.core.extras import require
from affectbench.core.hashing import fingerprint
from affectbench.core.parallel import WORKING_MEMORY
from affectbench.core.records import Source
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box, crop

SCALE_FACTOR, NEIGHBOURS, SMALLEST_FACE = 1.1, 10, 64
DESCRIPTION = (
    f"Viola-Jones (scale {SCALE_FACTOR}, {NEIGHBOURS} neighbours, at least {SMALLEST_FACE} px)"
)

_per_thread = threading.local()
_DETECTING_BYTES_PER_PIXEL, _MOST_BYTES_KEPT = 60, 2**27


def _cascade() -> Any:
    """One per thread, since a cascade keeps buffers between calls."""
    if not hasattr(_per_thread, "cascade"):
        require("video", "cv2")
        import cv2
        from cv2.data import haarcascades

        file = haarcascades + "haarcascade_frontalface_default.xml"
        if not (hasattr(cv2, "CascadeClassifier") and Path(file).is_file()):
            raise InputError(
                f"OpenCV {cv2.__version__}, as installed here, has no Haar cascades to find faces "
                "with. Uninstall every opencv package, and run pip install '.[video]' in "
                "affectbench's folder."
            )
        _per_thread.cascade = cv2.CascadeClassifier(file)
    return _per_thread.cascade


def detect_faces(pixels: Pixels) -> list[Box]:
    """Every face, from left to right."""
    gray = np.asarray(Image.fromarray(pixels).convert("L"))
    with WORKING_MEMORY.taking(size := _DETECTING_BYTES_PER_PIXEL * gray.size):
        found = _cascade().detectMultiScale(
            gray, SCALE_FACTOR, NEIGHBOURS, minSize=(SMALLEST_FACE,) * 2
        )
        if size > _MOST_BYTES_KEPT:
            del _per_thread.cascade
    return sorted(
        (int(x), int(y), int(x + width), int(y + height)) for x, y, width, height in found
    )


def largest_face(pixels: Pixels) -> Pixels:
    boxes = detect_faces(pixels)
    if not boxes:
        raise SampleError("no_face", "no face found")
    return crop(pixels, max(boxes, key=lambda box: box[2] - box[0]))


@dataclass(frozen=True, slots=True)
class DetectedFace:
    source: Source

    def load(self) -> Pixels:
        return largest_face(self.source.load())

    def digest(self) -> str:
        return fingerprint(self.source.digest(), DESCRIPTION)
