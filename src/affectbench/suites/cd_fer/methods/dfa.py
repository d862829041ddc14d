"""DFA: the domains' means draw together, as do the faces of a class; classes draw apart."""

import torch

from affectbench.suites.cd_fer.methods.kernel import KernelRecipe, similarities
from affectbench.suites.cd_fer.methods.stages import TwoDomainStage
from affectbench.suites.cd_fer.networks.heads import Outputs


def alignment_loss(
    source: torch.Tensor, target: torch.Tensor, labels: torch.Tensor, bandwidth: float
) -> torch.Tensor:
    means = similarities(source.mean(0, keepdim=True), target.mean(0, keepdim=True), bandwidth)
    pairs, same = similarities(source, source, bandwidth).triu(1), labels[:, None] == labels
    # The benchmark adds each pair once, and divides by the number of ordered pairs.
    within = (pairs * same).sum() / (same.sum() - len(labels))
    between = (pairs * ~same).sum() / (~same).sum().clamp(min=1)
    return (between - within) / (2 * len(labels)) - means[0, 0]


class DfaStage(TwoDomainStage):
    recipe: KernelRecipe

    def source_batches(self) -> torch.Tensor:
        return self.balanced(self.labels)

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        return alignment_loss(source.features, target.features, labels, self.recipe.bandwidth)
