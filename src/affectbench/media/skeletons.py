"""A skeleton and a person's mask drawn over a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from affectbench.core.samples import Pixels

SEEN, GUESSED, MASK = (80, 220, 120), (255, 150, 40), (60, 90, 255)
_MASK_OPACITY = 0.4


def draw_skeleton(
    pixels: Pixels,
    joints: NDArray[Any],
    seen: NDArray[np.bool_],
    parents: Sequence[int],
    mask: NDArray[np.bool_] | None = None,
) -> Pixels:
    """`joints` are in pixels, and a negative parent is none. What is not `seen` is orange."""
    tinted = pixels.copy()
    if mask is not None:
        tinted[mask] = (1 - _MASK_OPACITY) * pixels[mask] + _MASK_OPACITY * np.array(MASK)
    image = Image.fromarray(tinted)
    pen, width = ImageDraw.Draw(image), max(2, min(image.size) // 160)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            colour = SEEN if seen[joint] and seen[parent] else GUESSED
            pen.line([*joints[joint].tolist(), *joints[parent].tolist()], colour, width)
    for point, visible in zip(joints.tolist(), seen, strict=True):
        pen.circle(point, 2 * width, SEEN if visible else GUESSED)
    return np.array(image)
