"""The motion from onset to apex as tensors: batch × (u, v, strain) × side × side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Sample
from affectbench.preprocess.flow import Field, motion
from affectbench.preprocess.needed import needed
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.recipe import Recipe
from affectbench.training.transfers import send

# Less flow (in pixels) or strain than this is not magnified to full size, and none stays none.
_LEAST_FLOW, _LEAST_STRAIN = 0.01, 0.001


def _scaled(planes: torch.Tensor, least: float) -> torch.Tensor:
    """To a root mean square of one per clip, since people differ in how far they move."""
    return planes / planes.square().mean(dim=(1, 2, 3), keepdim=True).sqrt().clamp(min=least)


@dataclass(frozen=True)
class FlowFeed(Feed):
    """The feed of a network on optical flow. `known` caches one data set's by sample key."""

    side: int
    known: dict[str, Field] | None = None
    thread_safe = False  # It spreads each batch over the cores by itself.

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        known = {} if self.known is None else self.known
        new = [sample for sample in samples if sample.key not in known]
        found = map_ahead(self._motion, new, usable_cores())
        known.update(zip((sample.key for sample in new), found, strict=True))
        return {"motion": torch.from_numpy(np.stack([known[sample.key] for sample in samples]))}

    def _motion(self, sample: Sample) -> Field:
        return motion(needed(sample, "onset"), needed(sample, "image"), self.side)

    def network_input(
        self, batch: Arrays, device: torch.device, recipe: Recipe | None
    ) -> torch.Tensor:
        flow, strain = torch.split(batch["motion"], [2, 1], dim=1)
        fields = torch.cat([_scaled(flow, _LEAST_FLOW), _scaled(strain, _LEAST_STRAIN)], dim=1)
        if recipe and recipe.flip:
            # In a mirror, what moved to the right moves to the left.
            mirrored = fields.flip(3) * torch.tensor([-1, 1, 1]).view(1, 3, 1, 1)
            fields = torch.where(torch.rand(len(fields), 1, 1, 1) < 0.5, mirrored, fields)
        return send(fields, device)
