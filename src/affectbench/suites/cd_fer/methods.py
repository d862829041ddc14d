"""Source-only training, and the methods that add one term or head to it."""

from dataclasses import replace
from typing import Any, cast

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import nn
from torch.nn import functional

from affectbench.suites.cd_fer.classifier import CrossDomainModel
from affectbench.suites.cd_fer.feed import EyeAlignedFeed, FaceFeed
from affectbench.suites.cd_fer.heads import FusionHeads, Heads, Outputs, SharedNorm, TwinHeads
from affectbench.suites.cd_fer.stages import AdaptationRecipe, SourceStage, TwoDomainStage
from affectbench.training.devices import send

_DIRECTIONS = 128  # Of the sliced distance.


class IcidStage(SourceStage):
    """Beside the classes, the network learns whether two faces have the same one."""

    name = "icid"

    def source_term(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor:
        heads = cast(FusionHeads, self.network.heads)
        same = (labels == labels.roll(-1)).float()
        return functional.binary_cross_entropy_with_logits(heads.like_next(source.features), same)


class LplStage(SourceStage):
    """Each source feature is drawn to the mean of its class."""

    name = "lpl"

    def begin_epoch(self, epoch: int) -> None:
        features = torch.cat([part.features for part in self.survey(self.sample_cache)]).cpu()
        members = functional.one_hot(self.labels, self.classes).T.float()
        self.memory["means"] = members @ features / members.sum(1, keepdim=True).clamp(min=1)

    def source_term(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor:
        return functional.mse_loss(source.features, send(self.memory["means"], self.device)[labels])


class SafnRecipe(AdaptationRecipe):
    strength: NonNegativeFloat = 0.05
    norm_step: PositiveFloat = 1.0


def norm_loss(features: torch.Tensor, step: float) -> torch.Tensor:
    norms: torch.Tensor = torch.linalg.vector_norm(features, dim=1)
    return (norms - (norms.detach() + step)).square().mean()


class SafnStage(TwoDomainStage):
    """At each step, the features of both domains are drawn to a slightly larger norm."""

    recipe: SafnRecipe

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        step = self.recipe.norm_step
        return norm_loss(source.adapted, step) + norm_loss(target.adapted, step)


def sliced_distance(
    first: torch.Tensor, second: torch.Tensor, directions: torch.Tensor
) -> torch.Tensor:
    """`directions` are the columns, of any length."""
    units = functional.normalize(directions, dim=0)
    return ((first @ units).sort(dim=0)[0] - (second @ units).sort(dim=0)[0]).square().mean()


class SwdStage(TwoDomainStage):
    """Two heads learn to disagree on the target, and the features to make them agree."""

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


class SourceOnly(CrossDomainModel):
    """The floor: it never sees the target."""


class Ftdnn(CrossDomainModel):
    def __init__(self, device: str = "auto", **settings: Any) -> None:
        super().__init__(device, **settings)
        color: Any = "gray" if self._spec.channels == 1 else "gray3"
        self.input = replace(self._spec, color=color, mean=(0.5,), std=(0.5,))

    @property
    def feed(self) -> FaceFeed:
        return EyeAlignedFeed(self._spec)


class Icid(CrossDomainModel):
    method = IcidStage

    def heads(self, width: int, classes: int) -> nn.Module:
        return FusionHeads(width, classes)


class Lpl(CrossDomainModel):
    method = LplStage


class Safn(CrossDomainModel):
    method, recipe = SafnStage, SafnRecipe()

    def heads(self, width: int, classes: int) -> nn.Module:
        return Heads(width, classes, SharedNorm(width))


class Swd(CrossDomainModel):
    method = SwdStage

    def heads(self, width: int, classes: int) -> nn.Module:
        return TwinHeads(width, classes)
