"""Images and clips as tensors: resized once, then augmented and normalised on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.preprocess.images import needed, resized_batch
from affectbench.training.devices import memory_format, send
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.recipe import Recipe

# At strength 1: radians, log of the scale, and shift in half-widths. The mean view is zoomed in.
_TURN, _SCALE, _SHIFT, _MEAN_ZOOM = 0.2, 0.15, 0.12, 0.05
_CONTRAST, _BRIGHTNESS = 0.25, 0.125
_ERASED_SIDE = 0.3


def byte_batch(samples: Sequence[Sample], spec: ImageSpec) -> torch.Tensor:
    """Batch × height × width × channels."""
    return torch.from_numpy(resized_batch((sample.image for sample in samples), spec))


def to_unit_range(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Batch × channels × height × width, from 0 to 1. Bytes cross to the device, not floats."""
    return send(batch, device).permute(0, 3, 1, 2).to(torch.float32, copy=True).div_(255)


def standardised(images: torch.Tensor, spec: ImageSpec) -> torch.Tensor:
    mean, std = (
        send(torch.tensor(values, dtype=images.dtype), images.device).view(1, -1, 1, 1)
        for values in (spec.mean, spec.std)
    )
    values = (images - mean).div_(std).expand(-1, spec.channels, -1, -1)
    return values.contiguous(memory_format=memory_format(images.device))


@dataclass(frozen=True)
class ImageFeed(Feed):
    spec: ImageSpec

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        return {"image": byte_batch(samples, self.spec)}

    def network_input(
        self, batch: Arrays, device: torch.device, recipe: Recipe | None
    ) -> torch.Tensor:
        images = to_unit_range(batch["image"], device)
        return standardised(augmented(images, recipe) if recipe else images, self.spec)


def augmented(images: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """`images` are batch × channels × height × width, from 0 to 1."""
    count, size = len(images), images.shape[2:]
    # Drawn on the CPU, so that a seed gives the same pictures on every device.
    draws = send(torch.rand(10, count) * 2 - 1, images.device)
    flip, turn, scale, across, down, contrast, brightness, erase, erase_x, erase_y = draws
    if recipe.flip:
        images = torch.where(flip.view(-1, 1, 1, 1) < 0, images.flip(3), images)
    if recipe.warp:
        angle, shift = turn * _TURN * recipe.warp, _SHIFT * recipe.warp
        zoom = torch.exp((scale * _SCALE - _MEAN_ZOOM) * recipe.warp)
        cos, sin = zoom * angle.cos(), zoom * angle.sin()
        matrices = torch.stack([cos, -sin, across * shift, sin, cos, down * shift], 1).view(
            -1, 2, 3
        )
        grid = functional.affine_grid(matrices, [count, 1, *size], align_corners=False)
        # Clamping repeats the border, and unlike padding_mode="border" it exists on MPS.
        limit = 1 - 1 / max(size)
        images = functional.grid_sample(images, grid.clamp(-limit, limit), align_corners=False)
    if recipe.light:
        gain = 1 + contrast.view(-1, 1, 1, 1) * _CONTRAST * recipe.light
        images = (
            (images - 0.5) * gain + 0.5 + brightness.view(-1, 1, 1, 1) * _BRIGHTNESS * recipe.light
        )
    if recipe.erase:
        rows, columns = (
            (torch.linspace(-1, 1, side, device=images.device) - centre[:, None]).abs()
            < _ERASED_SIDE
            for side, centre in zip(size, (erase_y, erase_x), strict=True)
        )
        chosen = (erase + 1) / 2 < recipe.erase
        square = rows[:, :, None] & columns[:, None, :] & chosen[:, None, None]
        images = images.masked_fill(square[:, None], 0.5)
    return images


@dataclass(frozen=True)
class ClipFeed(Feed):
    """The feed of a network on clips. `spec` applies to every frame."""

    spec: ImageSpec
    bytes_kept = 2**28

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        clips = [resized_batch(needed(sample, "clip"), self.spec) for sample in samples]
        return {"clip": torch.from_numpy(np.stack(clips))}

    def network_input(
        self, batch: Arrays, device: torch.device, recipe: Recipe | None
    ) -> torch.Tensor:
        clips = send(batch["clip"], device).permute(0, 4, 1, 2, 3).float() / 255
        if recipe:
            # As channels of one image, the frames share one draw: a draw each would be motion.
            clips = augmented(clips.flatten(1, 2), recipe).reshape(clips.shape)
        return torch.unflatten(standardised(clips.flatten(2, 3), self.spec), 2, clips.shape[2:4])
