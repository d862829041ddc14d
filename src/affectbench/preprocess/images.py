"""An ImageSpec applied: per image to small bytes, then per batch to floats."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Pixels


def resized(pixels: Pixels, spec: ImageSpec) -> Pixels:
    """Height × width × channels bytes. Both kinds of grey have one channel here."""
    image = Image.fromarray(pixels)
    if spec.color.startswith("gray"):
        image = image.convert("L")
    height, width = spec.size
    image = image.resize((width, height), Image.Resampling[spec.resize.upper()])
    array = np.asarray(image).reshape(height, width, -1)
    return array[..., ::-1] if spec.color == "bgr" else array


def resized_batch(images: Iterable[Pixels], spec: ImageSpec) -> Pixels:
    return np.stack([resized(pixels, spec) for pixels in images])


def normalised(batch: Pixels, spec: ImageSpec) -> NDArray[np.float32]:
    """A resized batch as the network takes it."""
    mean, std = (
        np.broadcast_to(np.array(values, np.float32), spec.channels)
        for values in (spec.mean, spec.std)
    )
    values = (batch.astype(np.float32) / 255 - mean) / std
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2) if spec.layout == "nchw" else values)
