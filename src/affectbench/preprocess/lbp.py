"""Histograms of uniform local binary patterns (Ojala et al. 2002; Ahonen et al. 2006)."""

import numpy as np
from numpy.typing import NDArray

from affectbench.core.samples import Pixels

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
# A pattern is uniform if its ring changes between 0 and 1 at most twice. The rest share one bin.
_UNIFORM = [code for code in range(256) if (code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2]
BINS = len(_UNIFORM) + 1
_BIN_OF = np.full(256, BINS - 1)
_BIN_OF[_UNIFORM] = np.arange(BINS - 1)


def _codes(planes: Pixels, tall: int, wide: int) -> Pixels:
    """The ring lies `tall` rows and `wide` columns away. Beyond the edge, the edge repeats."""
    _, height, width = planes.shape
    padded = np.pad(planes, ((0, 0), (tall, tall), (wide, wide)), mode="edge")
    codes = np.zeros(planes.shape, np.uint8)
    for bit, (down, right) in enumerate(_RING):
        top, left = tall * (1 + down), wide * (1 + right)
        codes |= (padded[:, top : top + height, left : left + width] >= planes).astype(
            np.uint8
        ) << bit
    return codes


def _histograms(codes: Pixels, grid: int) -> NDArray[np.float32]:
    count, height, width = codes.shape
    cell = (np.arange(height) * grid // height)[:, None] * grid + np.arange(width) * grid // width
    slots = (np.arange(count)[:, None, None] * grid**2 + cell) * BINS + _BIN_OF[codes]
    counts = np.bincount(slots.ravel(), minlength=count * grid**2 * BINS).reshape(count, -1, BINS)
    return np.asarray(counts / counts.sum(axis=2, keepdims=True), np.float32).reshape(count, -1)


def lbp_histograms(planes: Pixels, radius: int, grid: int) -> NDArray[np.float32]:
    """For images × height × width: each grid cell's histogram as shares, side by side."""
    return _histograms(_codes(planes, radius, radius), grid)


def lbp_top_histograms(
    frames: Pixels, radius: int, time_radius: int, grid: int
) -> NDArray[np.float32]:
    """For time × height × width: the cells' histograms on the XY, then the XT, then the YT planes,
    each over the whole clip (Zhao and Pietikäinen 2007).
    """
    codes = (
        _codes(frames, radius, radius),
        _codes(frames.transpose(1, 0, 2), time_radius, radius).transpose(1, 0, 2),
        _codes(frames.transpose(2, 0, 1), time_radius, radius).transpose(1, 2, 0),
    )
    return np.concatenate([_histograms(plane, grid).mean(axis=0) for plane in codes])
