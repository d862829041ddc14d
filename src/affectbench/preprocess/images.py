"""Pictures as a network takes them: by an ImageSpec, or by the user's own transform."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affectbench.core.errors import ModelError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Pixels, Sample

_SMALL_SIDES = range(16, 113)


def resized(pixels: Pixels, spec: ImageSpec) -> Pixels:
    """Height × width × channels bytes. Both kinds of grey have one channel here."""
    if spec.color == "rgb" and pixels.shape == (*spec.size, 3) and not spec.center_crop:
        return pixels
    image = Image.fromarray(pixels)
    if spec.color.startswith("gray"):
        image = image.convert("L")
    height, width = spec.size
    method = Image.Resampling[spec.resize.upper()]
    if spec.center_crop:
        image = _center_cropped(image, spec, spec.center_crop, method)
    else:
        image = image.resize((width, height), method)
    array = np.asarray(image).reshape(height, width, -1)
    return array[..., ::-1] if spec.color == "bgr" else array


def _center_cropped(
    image: Image.Image, spec: ImageSpec, share: float, method: Image.Resampling
) -> Image.Image:
    """Rounded as torchvision and timm round, since a shift of one pixel changes predictions."""
    height, width = spec.size
    across, down = int(width / share), int(height / share)
    if spec.crop_mode == "border":
        ratio = max(image.width / across, image.height / down)
        across, down = (max(1, round(side / ratio)) for side in image.size)
    elif spec.crop_mode == "center" and image.width * down > image.height * across:
        across = down * image.width // image.height
    elif spec.crop_mode == "center":
        down = across * image.height // image.width
    image = image.resize((across, down), method)
    left, top = (
        round(spare / 2) if spare > 0 else -(-spare // 2)
        for spare in (across - width, down - height)
    )
    if spec.crop_mode != "border":
        return image.crop((left, top, left + width, top + height))
    mean = np.broadcast_to(spec.mean, 3)[:: -1 if spec.color == "bgr" else 1]
    canvas = Image.new("RGB", (width, height), tuple(round(255 * float(value)) for value in mean))
    canvas.paste(image, (-left, -top))
    return canvas.convert(image.mode)


def resized_batch(images: Iterable[Pixels], spec: ImageSpec) -> Pixels:
    """Large images are resized as they come, so only one of them is in memory at a time."""
    rest = iter(images)
    alike = [next(rest)]
    if _strips_serve(shape := alike[0].shape, spec):
        for pixels in rest:
            alike.append(pixels)
            if pixels.shape != shape:
                break
        else:
            return _resized_as_strips(alike, spec)
    return np.stack([resized(pixels, spec) for pixels in chain(alike, rest)])


def _resized_as_strips(images: Sequence[Pixels], spec: ImageSpec) -> Pixels:
    """Two calls for the whole batch: the rows of a tall strip, then the columns of a wide one."""
    count, (height, width) = len(images), spec.size
    tall = np.concatenate(images)
    wide = np.hstack(np.split(resized(tall, replace(spec, size=(len(tall), width))), count))
    strip = Image.fromarray(wide[..., 0] if wide.shape[2] == 1 else wide)
    strip = strip.resize((count * width, height), Image.Resampling[spec.resize.upper()])
    return np.asarray(strip).reshape(height, count, width, -1).transpose(1, 0, 2, 3).copy()


@lru_cache(maxsize=256)
def _strips_serve(shape: tuple[int, ...], spec: ImageSpec) -> bool:
    """For small images, whose calls cost more than their pixels, and only if no byte changes.

    Pillow rounds between its two passes, and their order depends on the sizes and its version.
    """
    if spec.center_crop or not all(side in _SMALL_SIDES for side in (*shape[:2], *spec.size)):
        return False
    noise = list(np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8))
    return np.array_equal(_resized_as_strips(noise, spec), [resized(one, spec) for one in noise])


def normalised(batch: Pixels, spec: ImageSpec) -> NDArray[np.float32]:
    """A resized batch as the network takes it."""
    mean, std = (
        np.broadcast_to(np.array(values, np.float32), spec.channels)
        for values in (spec.mean, spec.std)
    )
    values = (batch.astype(np.float32) / 255 - mean) / std
    return np.ascontiguousarray(values.transpose(0, 3, 1, 2) if spec.layout == "nchw" else values)


Transform = ImageSpec | Callable[[Image.Image], Any]


def require_transform(given: object, argument: str) -> None:
    if not (isinstance(given, ImageSpec) or callable(given)):
        raise ModelError(
            f"`{argument}` says how a picture is prepared for the network. Give an ImageSpec, as "
            "in ImageSpec((224, 224), mean=(0.5,), std=(0.5,)), or a function of a PIL image."
        )


def transformed(images: Sequence[Pixels], transform: Transform) -> Any:
    """One array for an ImageSpec. For a function, the list of what it returned."""
    if isinstance(transform, ImageSpec):
        return normalised(resized_batch(images, transform), transform)
    return [transform(Image.fromarray(pixels)) for pixels in images]


def needed(sample: Sample, name: str) -> Pixels:
    pixels: Pixels | None = sample.input(name)
    if pixels is None:
        raise ModelError(
            f"This model reads clips, and these samples have no '{name}'. Run it on a "
            "benchmark of clips, such as custom/micro."
        )
    return pixels
