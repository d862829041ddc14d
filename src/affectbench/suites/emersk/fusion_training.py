"""Training every stream's head and the fusion at once, with streams dropped at random."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.samples import Sample
from affectbench.suites.emersk.fusion import FusionNetwork
from affectbench.training.devices import computing_in, send
from affectbench.training.feeds import Feed
from affectbench.training.optimizers import make_optimizers
from affectbench.training.recipe import Recipe
from affectbench.training.supervised import Supervised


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
    ) -> None:
        super().__init__(network, samples, classes, feed, recipe)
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
