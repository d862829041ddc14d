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


def lbp_histograms(planes: Pixels, radius: int, grid: int) -> NDArray[np.float32]:
    """For images × height × width: each grid cell's histogram as shares, side by side."""
    count, height, width = planes.shape
    padded = np.pad(planes, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    codes = np.zeros(planes.shape, np.uint8)
    for bit, (down, right) in enumerate(_RING):
        top, left = radius * (1 + down), radius * (1 + right)
        codes |= (padded[:, top : top + height, left : left + width] >= planes).astype(
            np.uint8
        ) << bit
    cell = (np.arange(height) * grid // height)[:, None] * grid + np.arange(width) * grid // width
    slots = (np.arange(count)[:, None, None] * grid**2 + cell) * BINS + _BIN_OF[codes]
    counts = np.bincount(slots.ravel(), minlength=count * grid**2 * BINS).reshape(count, -1, BINS)
    return np.asarray(counts / counts.sum(axis=2, keepdims=True), np.float32).reshape(count, -1)
