"""Early fusion of streams, trained with a head for each and with streams dropped at random."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from affectbench.core.samples import Sample
from affectbench.suites.emersk.networks import (
    ContextModule,
    FaceModule,
    GaitModule,
    PostureModule,
    Stream,
    encoded,
)
from affectbench.training.devices import computing_in, send
from affectbench.training.feeds import Feed
from affectbench.training.optimizers import make_optimizers
from affectbench.training.recipe import Recipe
from affectbench.training.supervised import Supervised

_MODULES: dict[str, type[FaceModule | PostureModule | GaitModule | ContextModule]] = {
    "face": FaceModule,
    "posture": PostureModule,
    "gait": GaitModule,
    "context": ContextModule,
}


class FusionNetwork(nn.Module):
    """Fused streams. Tensors named `present` are samples × streams, in `streams`' order."""

    def __init__(self, streams: Sequence[str], classes: int) -> None:
        super().__init__()
        self.streams = nn.ModuleDict({name: _MODULES[name]() for name in streams})
        self.widths = [_MODULES[name].width for name in streams]
        self.heads = nn.ModuleList(nn.Linear(width, classes) for width in self.widths)
        self.fusion = None
        if len(streams) > 1:
            self.fusion = nn.Sequential(
                nn.Linear(sum(self.widths) + len(streams), 256),
                nn.ReLU(),
                nn.Dropout(0.2),
                nn.Linear(256, classes),
            )

    def encode(self, batch: Mapping[str, Stream]) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Each stream's features, and `present`."""
        modules = zip(self.streams.items(), self.widths, strict=True)
        features = [encoded(module, batch[name], width) for (name, module), width in modules]
        return features, torch.stack([batch[name]["present"] for name in self.streams], dim=1)

    def alone(self, features: Sequence[torch.Tensor]) -> torch.Tensor:
        """Samples × streams × classes."""
        return torch.stack([head(own) for head, own in zip(self.heads, features, strict=True)], 1)

    def fuse(self, features: Sequence[torch.Tensor], present: torch.Tensor) -> torch.Tensor:
        assert self.fusion is not None
        flags = present.float()
        # On one scale, or the stream with the largest values would start out as the only one.
        parts = [
            functional.layer_norm(own, own.shape[1:]) * flag[:, None]
            for own, flag in zip(features, flags.T, strict=True)
        ]
        logits: torch.Tensor = self.fusion(torch.cat([*parts, flags], dim=1))
        return logits

    def decide(self, features: Sequence[torch.Tensor], present: torch.Tensor) -> torch.Tensor:
        """A lone stream answers through its own head, so "alone" always means the same."""
        lone = (self.alone(features) * present[:, :, None]).sum(dim=1)
        if self.fusion is None:
            return lone
        return torch.where(present.sum(1, keepdim=True) > 1, self.fuse(features, present), lone)

    def forward(self, batch: Mapping[str, Stream]) -> torch.Tensor:
        return self.decide(*self.encode(batch))


def drop_streams(present: torch.Tensor, chance: float) -> torch.Tensor:
    """Samples × streams. A sample that would lose all of its streams keeps them."""
    kept = present & send(torch.rand(present.shape) >= chance, present.device)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)


class FusionStage(Supervised):
    network: FusionNetwork

    def __init__(
        self,
        network: FusionNetwork,
        samples: Sequence[Sample],
        classes: Sequence[str],
        feed: Feed,
        recipe: Recipe,
        stream_dropout: float,
        kinds: Sequence[str] = (),
    ) -> None:
        super().__init__(network, samples, classes, feed, recipe, kinds)
        self.stream_dropout = stream_dropout
        # Muon leaves a network's first and last layer to Adam, and each part has its own.
        parts = [*map(nn.ModuleList, zip(network.streams.values(), network.heads, strict=True))]
        whole = [*parts, network.fusion] if network.fusion else parts
        self.optimizers = [found for part in whole for found in make_optimizers(part, recipe)]

    def loss(self, batch: Any) -> torch.Tensor:
        arrays, labels = batch
        fed = self.feed.network_input(arrays, self.device, self.recipe)
        labels, rows = send(labels, self.device), [fed[s]["rows"] for s in self.network.streams]
        with computing_in(self.recipe.training_precision, self.device):
            features, present = self.network.encode(fed)
            alone = self.network.alone(features)
            taught = [(alone[has, index], labels[has]) for index, has in enumerate(rows)]
            if self.network.fusion:
                kept = drop_streams(present, self.stream_dropout)
                taught.append((self.network.fuse(features, kept), labels))
        losses = [self.objective.loss(own.float(), gold) for own, gold in taught if len(gold)]
        return torch.stack(losses).sum()

    def update(self, batch: Any, progress: float) -> torch.Tensor:
        """A stream that the whole batch lacks has no gradient, and takes no step."""
        streams = self.network.streams.items()
        absent = (module for name, module in streams if not batch[0][f"{name}.present"].any())
        idle = {weight for module in absent for weight in module.parameters()}
        active = [o for o in self.optimizers if o.param_groups[0]["params"][0] not in idle]
        return self.descend(self.loss(batch), active, progress)
