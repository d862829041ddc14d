"""Samples as tensors: resized once, and normalised a batch at a time on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.preprocess.images import resized_batch
from affectbench.training.augmentation import augmented
from affectbench.training.devices import memory_format
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.recipe import Recipe
from affectbench.training.transfers import send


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
