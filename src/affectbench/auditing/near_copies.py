"""Pictures that are the same but for encoding, size, brightness or a mirror flip."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affectbench.core.parallel import batches
from affectbench.core.samples import Pixels

LEAST_SIMILARITY = 0.9

_SIDE = 32
_FREQUENCIES = 16
_SIMILARITIES_PER_CHUNK = 2**24

_FREQUENCY = np.arange(_FREQUENCIES)
_COSINES = np.cos(np.pi * np.outer(_FREQUENCY, np.arange(_SIDE) + 0.5) / _SIDE).astype(np.float32)
# All faces share their coarse shape, so fine detail must weigh as much. The mean weighs nothing.
_WEIGHTS = np.hypot(*np.meshgrid(_FREQUENCY, _FREQUENCY)).astype(np.float32)
_MIRROR = np.tile((-1.0) ** _FREQUENCY, _FREQUENCIES).astype(np.float32)

Signature = NDArray[np.float32]


def signature(pixels: Pixels) -> Signature:
    """A unit vector of weighted cosine-transform coefficients; zeros for a flat image."""
    small = Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    gray = np.asarray(small, np.float32)
    vector: Signature = (_COSINES @ (gray - gray[0, 0]) @ _COSINES.T * _WEIGHTS).ravel()
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-6))


def near_copies(
    ids: Sequence[str], originals: Sequence[str], signatures: Mapping[str, Signature]
) -> dict[str, str]:
    """For each id, the most similar original, as it is or mirrored, if it is similar enough."""
    if not originals:
        return {}
    known = np.stack([signatures[original] for original in originals])
    found = {}
    for chunk in batches(ids, max(1, _SIMILARITIES_PER_CHUNK // len(originals))):
        queries = np.stack([signatures[sample_id] for sample_id in chunk])
        similarity = np.maximum(queries @ known.T, (queries * _MIRROR) @ known.T)
        for sample_id, row in zip(chunk, similarity, strict=True):
            if row[best := row.argmax()] >= LEAST_SIMILARITY:
                found[sample_id] = originals[best]
    return found
