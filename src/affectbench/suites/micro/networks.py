"""Shallow networks on the flow from onset to apex, and their feed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from affectbench.core.errors import ModelError
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Sample
from affectbench.networks.dropout import Dropout
from affectbench.preprocess.images import needed
from affectbench.suites.micro.flow import Field, motion, reduced
from affectbench.training.devices import memory_format, send
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.recipe import Recipe

# Less flow (in pixels) or strain than this is not magnified to full size, and none stays none.
_LEAST_FLOW, _LEAST_STRAIN = 0.01, 0.001
COMPUTED, PICTURES = "computed", "pictures"
_SOURCES = {COMPUTED: "flow that is computed from clips", PICTURES: "ready-made flow pictures"}


def ststnet(classes: int, padding: int = 2) -> nn.Sequential:
    """Liong et al. (2019), with the batch norm and dropout of their PyTorch version.

    Its streams of 3, 5 and 8 filters share their input, and mix no channels before they are
    joined. So they are one convolution of 16 filters.
    """
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=padding), nn.ReLU(inplace=True), nn.BatchNorm2d(16)),
        *(nn.MaxPool2d(3, 3, 1), Dropout(0.5)),
        nn.AdaptiveAvgPool2d(5),
        nn.Flatten(),
        nn.Linear(16 * 5 * 5, classes),
    )


def with_joined_streams(theirs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The weights of STSTNet's authors, for `ststnet`. What has another name stays as it is."""
    ours = {name.replace("fc.", "7."): tensor for name, tensor in theirs.items()}
    for layer, place in (("conv", 0), ("bn", 2)):
        for part in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            names = [f"{layer}{stream}.{part}" for stream in (1, 2, 3)]
            if all(name in ours for name in names):
                streams = [ours.pop(name) for name in names]
                ours[f"{place}.{part}"] = torch.cat(streams) if streams[0].ndim else streams[0]
    if "0.weight" in ours:  # They read the pictures with OpenCV, which reverses the channels.
        ours["0.weight"] = ours["0.weight"].flip(1)
    return ours


def _stream() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5, padding=2), nn.AdaptiveMaxPool2d(7), nn.ReLU()),
        nn.Flatten(),
    )


class OffApexNetwork(nn.Module):
    """After Gan et al. (2019): a stream each for u and v. It leaves the strain aside."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.across, self.down = _stream(), _stream()
        self.dense = nn.Sequential(
            *(nn.Linear(2 * 16 * 7 * 7, 1024), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(1024, 1024), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(1024, classes),
        )

    def forward(self, motion: torch.Tensor) -> torch.Tensor:
        streams = [self.across(motion[:, :1]), self.down(motion[:, 1:2])]
        logits: torch.Tensor = self.dense(torch.cat(streams, dim=1))
        return logits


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
            raise ModelError(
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
        return send(fields, device).contiguous(memory_format=memory_format(device))
