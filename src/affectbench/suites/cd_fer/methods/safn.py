"""SAFN: at each step, the features of both domains are drawn to a slightly larger norm."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat

from affectbench.suites.cd_fer.methods.recipe import AdaptationRecipe
from affectbench.suites.cd_fer.methods.stages import TwoDomainStage
from affectbench.suites.cd_fer.networks.heads import Outputs


class SafnRecipe(AdaptationRecipe):
    strength: NonNegativeFloat = 0.05
    norm_step: PositiveFloat = 1.0


def norm_loss(features: torch.Tensor, step: float) -> torch.Tensor:
    norms: torch.Tensor = torch.linalg.vector_norm(features, dim=1)
    return (norms - (norms.detach() + step)).square().mean()


class SafnStage(TwoDomainStage):
    recipe: SafnRecipe

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        step = self.recipe.norm_step
        return norm_loss(source.adapted, step) + norm_loss(target.adapted, step)
