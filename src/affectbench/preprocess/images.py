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
    method = Image.Resampling[spec.resize.upper()]
    if spec.center_crop:
        image = _center_cropped(image, width, height, spec.center_crop, method)
    else:
        image = image.resize((width, height), method)
    array = np.asarray(image).reshape(height, width, -1)
    return array[..., ::-1] if spec.color == "bgr" else array


def _center_cropped(
    image: Image.Image, width: int, height: int, share: float, method: Image.Resampling
) -> Image.Image:
    """Rounded as torchvision rounds, since a shift of one pixel changes predictions."""
    across, down = int(width / share), int(height / share)
    if image.width * down > image.height * across:
        across = down * image.width // image.height
    else:
        down = across * image.height // image.width
    left, top = round((across - width) / 2), round((down - height) / 2)
    return image.resize((across, down), method).crop((left, top, left + width, top + height))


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
