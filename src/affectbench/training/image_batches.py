"""Samples as tensors: resized once, and normalised a batch at a time on the device."""

from collections.abc import Sequence

import torch

from affectbench.core.image_spec import ImageSpec
from affectbench.core.parallel import batches
from affectbench.core.progress import track
from affectbench.core.samples import Sample
from affectbench.preprocess.images import resized_batch
from affectbench.training.devices import memory_format

_BYTES_KEPT = 2**31


def byte_batch(samples: Sequence[Sample], spec: ImageSpec) -> torch.Tensor:
    """Batch × height × width × channels."""
    return torch.from_numpy(resized_batch((sample.image for sample in samples), spec))


def to_unit_range(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Batch × channels × height × width, from 0 to 1. Bytes cross to the device, not floats."""
    return batch.to(device).permute(0, 3, 1, 2).float() / 255


def standardised(images: torch.Tensor, spec: ImageSpec) -> torch.Tensor:
    mean, std = (images.new_tensor(values).view(1, -1, 1, 1) for values in (spec.mean, spec.std))
    values = ((images - mean) / std).expand(-1, spec.channels, -1, -1)
    return values.contiguous(memory_format=memory_format(images.device))


class ImageBank:
    """Training images by row. A set too large for memory is decoded batch by batch instead."""

    def __init__(self, samples: Sequence[Sample], spec: ImageSpec) -> None:
        self._samples, self._spec, self._kept = samples, spec, None
        if byte_batch(samples[:1], spec).numel() * len(samples) <= _BYTES_KEPT:
            chunks = track(batches(samples, 512), "Resizing")
            self._kept = torch.cat([byte_batch(chunk, spec) for chunk in chunks])

    def __getitem__(self, rows: torch.Tensor) -> torch.Tensor:
        if self._kept is not None:
            return self._kept[rows]
        return byte_batch([self._samples[row] for row in rows.tolist()], self._spec)
