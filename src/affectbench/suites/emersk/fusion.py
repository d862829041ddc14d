"""Early fusion of any streams' deep features, with a head for each stream alone."""

from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional

from affectbench.suites.emersk.networks import (
    ContextModule,
    FaceModule,
    GaitModule,
    PostureModule,
    Stream,
    encoded,
)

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
