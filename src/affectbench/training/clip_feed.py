"""Clips as tensors: batch × channels × time × height × width."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.preprocess.images import resized_batch
from affectbench.preprocess.needed import needed
from affectbench.training.augmentation import augmented
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.image_feed import standardised
from affectbench.training.recipe import Recipe
from affectbench.training.transfers import send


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
