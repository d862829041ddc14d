"""The motion from onset to apex as tensors: batch × (u, v, strain) × side × side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from affectbench.core.errors import InputError
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Sample
from affectbench.preprocess.flow import Field, motion, reduced
from affectbench.preprocess.needed import needed
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.recipe import Recipe
from affectbench.training.transfers import send

# Less flow (in pixels) or strain than this is not magnified to full size, and none stays none.
_LEAST_FLOW, _LEAST_STRAIN = 0.01, 0.001
COMPUTED, PICTURES = "computed", "pictures"
_SOURCES = {COMPUTED: "flow that is computed from clips", PICTURES: "ready-made flow pictures"}


def _scaled(planes: Field, least: float) -> Field:
    """To a root mean square of one per clip, since people differ in how far they move."""
    return planes / np.float32(max(np.sqrt(np.square(planes).mean()), least))


def source_of(sample: Sample) -> str:
    return COMPUTED if sample.input("flow") is None else PICTURES


@dataclass(frozen=True)
class FlowFeed(Feed):
    """The feed of a network on optical flow. `known` caches one data set's by sample key.

    Ready-made pictures stay as they are, from 0 to 255. `source` is the only kind that it takes.
    """

    side: int
    known: dict[str, Field] | None = None
    source: str | None = None
    thread_safe = False  # It spreads each batch over the cores by itself.

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        known = {} if self.known is None else self.known
        new = [sample for sample in samples if sample.key not in known]
        found = map_ahead(self._motion, new, usable_cores())
        known.update(zip((sample.key for sample in new), found, strict=True))
        return {"motion": torch.from_numpy(np.stack([known[sample.key] for sample in samples]))}

    def _motion(self, sample: Sample) -> Field:
        source = source_of(sample)
        if self.source and source != self.source:
            raise InputError(
                f"These weights are for {_SOURCES[self.source]}, and the data gives "
                f"{_SOURCES[source]}, on another scale. Change --data, or add --train."
            )
        if source == PICTURES:
            return reduced(sample.image.astype(np.float32).transpose(2, 0, 1), self.side)
        field = motion(needed(sample, "onset"), needed(sample, "image"), self.side)
        return np.concatenate([_scaled(field[:2], _LEAST_FLOW), _scaled(field[2:], _LEAST_STRAIN)])

    def network_input(
        self, batch: Arrays, device: torch.device, recipe: Recipe | None
    ) -> torch.Tensor:
        fields = batch["motion"]
        if recipe and recipe.flip:
            # In a mirror, what moved to the right moves to the left.
            mirrored = fields.flip(3)
            mirrored[:, 0] = (255 if self.source == PICTURES else 0) - mirrored[:, 0]
            fields = torch.where(torch.rand(len(fields), 1, 1, 1) < 0.5, mirrored, fields)
        return send(fields, device)
