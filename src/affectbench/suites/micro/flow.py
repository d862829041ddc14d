"""The motion from onset to apex: TV-L1 optical flow (Zach et al. 2007), and its strain."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affectbench.core.errors import NotInstalledError
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.samples import Pixels
from affectbench.media.images import opencv
from affectbench.store.cache import cached_arrays

Field = NDArray[np.float32]
FLOW_SIDE = 112
# OpenCV's defaults take over three times as long, and find a subtle motion no better.
_SOLVER = {"nscales": 3, "scaleStep": 0.5, "warps": 3, "outerIterations": 1}
DESCRIPTION = f"TV-L1 flow from onset to apex at {FLOW_SIDE}×{FLOW_SIDE} (3 scales, 3 warps)"
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255


def _grey(pixels: Pixels) -> Field:
    return np.asarray(pixels @ _LUMA, np.float32)


def _shrunk(plane: Field, side: int) -> Field:
    """In floats: rounding to grey levels would cost more than a subtle motion changes."""
    return np.asarray(Image.fromarray(plane).resize((side, side), Image.Resampling.BOX))


def optical_flow(onset: Pixels, apex: Pixels) -> Field:
    """u to the right and v downwards, in pixels of a picture of FLOW_SIDE."""
    cv2 = opencv()
    if not hasattr(cv2, "optflow"):
        raise NotInstalledError(
            "Optical flow needs OpenCV's contrib build. Uninstall opencv-python and "
            "opencv-python-headless, then reinstall opencv-contrib-python-headless."
        )
    before, after = (_shrunk(_grey(pixels), FLOW_SIDE) for pixels in (onset, apex))
    flow: Field = cv2.optflow.DualTVL1OpticalFlow_create(**_SOLVER).calc(before, after, None)
    return flow.transpose(2, 0, 1)


def strain(flow: Field) -> Field:
    """The size of the strain tensor: zero where the skin only shifts or turns."""
    (u_y, u_x), (v_y, v_x) = np.gradient(flow[0]), np.gradient(flow[1])
    return np.asarray(np.sqrt(u_x**2 + v_y**2 + (u_y + v_x) ** 2 / 2), np.float32)


def reduced(planes: Iterable[Field], side: int) -> Field:
    return np.stack([_shrunk(plane, side) for plane in planes])


def motion(onset: Pixels, apex: Pixels, side: int) -> Field:
    """(u, v, strain) × side × side. It is computed once for these pixels, then read from disk."""

    def compute() -> dict[str, Field]:
        flow = optical_flow(onset, apex)
        return {"motion": reduced((*flow, strain(flow)), side)}

    frames = [(pixels.shape, digest_bytes(pixels.tobytes())) for pixels in (onset, apex)]
    key = fingerprint(FLOW_SIDE, _SOLVER, frames, side)
    return cached_arrays("flow", key, compute)["motion"]
