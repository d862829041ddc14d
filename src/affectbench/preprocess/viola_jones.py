"""Viola-Jones face detection."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from affectbench.core.errors import NotInstalledError
from affectbench.core.parallel import WORKING_MEMORY
from affectbench.core.registry import CORE, install_command
from affectbench.core.samples import Pixels
from affectbench.media.crops import Box
from affectbench.media.images import opencv
from affectbench.preprocess.alignment import NO_POINTS, Face

SCALE_FACTOR, NEIGHBOURS, SMALLEST_FACE = 1.1, 10, 64
DESCRIPTION = (
    f"Viola-Jones (scale {SCALE_FACTOR}, {NEIGHBOURS} neighbours, at least {SMALLEST_FACE} px)"
)

_per_thread = threading.local()
_DETECTING_BYTES_PER_PIXEL, _MOST_BYTES_KEPT = 60, 2**27


def _cascade() -> Any:
    """One per thread, since a cascade keeps buffers between calls."""
    if not hasattr(_per_thread, "cascade"):
        cv2 = opencv()
        file = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
        if not (hasattr(cv2, "CascadeClassifier") and Path(file).is_file()):
            raise NotInstalledError(
                f"OpenCV {cv2.__version__}, as installed here, has no Haar cascades to find faces "
                "with. Use --detect yunet, or uninstall every opencv package and run: "
                f"{install_command(CORE)}"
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


def find_faces(pixels: Pixels) -> list[Face]:
    """The largest first."""
    boxes = sorted(detect_faces(pixels), key=lambda box: box[0] - box[2])
    return [Face(box, NO_POINTS, 1.0) for box in boxes]
