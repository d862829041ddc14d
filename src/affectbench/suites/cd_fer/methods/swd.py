"""SWD: two heads learn to disagree on the target, and the features to make them agree."""

from typing import Any

import torch
from torch.nn import functional

from affectbench.suites.cd_fer.methods.stages import TwoDomainStage
from affectbench.suites.cd_fer.networks.heads import Outputs
from affectbench.training.transfers import send

_DIRECTIONS = 128


def sliced_distance(
    first: torch.Tensor, second: torch.Tensor, directions: torch.Tensor
) -> torch.Tensor:
    """`directions` are the columns, of any length."""
    units = functional.normalize(directions, dim=0)
    return ((first @ units).sort(dim=0)[0] - (second @ units).sort(dim=0)[0]).square().mean()


class SwdStage(TwoDomainStage):
    def discrepancy(self, target: Outputs) -> torch.Tensor:
        assert target.auxiliary is not None
        directions = send(torch.randn(self.classes, _DIRECTIONS), self.device)
        shares = target.logits.softmax(dim=1), target.auxiliary.softmax(dim=1)
        return self.recipe.strength * sliced_distance(*shares, directions)

    def update(self, batch: Any, progress: float) -> torch.Tensor:
        faces, labels, heads = self.fed(batch[0]), send(batch[1], self.device), self.network.heads
        source, target = slice(len(labels)), slice(len(labels), None)
        both = heads(self.features(faces), faces.source)
        loss = self.descend(self.class_loss(both[source], labels), self.optimizers, progress)

        # The second step moves only the heads, so these features are still true in the third.
        features = self.features(faces)
        both = heads(features.detach(), faces.source)
        apart = self.class_loss(both[source], labels) - self.discrepancy(both[target])
        self.descend(apart, self.head_optimizers, progress)

        together = self.discrepancy(heads(features, faces.source)[target])
        self.descend(together, self.feature_optimizers, progress)
        return loss
