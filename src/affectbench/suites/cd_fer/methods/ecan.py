"""ECAN: DETN, and the same discrepancy within each class."""

import torch
from pydantic import NonNegativeFloat

from affectbench.suites.cd_fer.methods.detn import DetnRecipe, DetnStage, discrepancy
from affectbench.suites.cd_fer.networks.heads import Outputs
from affectbench.training.transfers import send


class EcanRecipe(DetnRecipe):
    conditional_strength: NonNegativeFloat = 1.0


def conditional_discrepancy(
    source: torch.Tensor,
    target: torch.Tensor,
    labels: torch.Tensor,
    guesses: torch.Tensor,
    bandwidth: float,
) -> torch.Tensor:
    """Summed over the classes of which each domain has two faces or more."""
    total = source.new_zeros(())
    for label in sorted(set(labels.tolist())):
        ours, theirs = source[labels == label], target[guesses == label]
        if min(len(ours), len(theirs)) > 1:
            total = total + discrepancy(ours, theirs, ours.new_ones(len(ours)), bandwidth)
    return total


class EcanStage(DetnStage):
    recipe: EcanRecipe

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        guesses = send(self.memory["guesses"][self.target_rows], self.device)
        within = conditional_discrepancy(
            source.features, target.features, labels, guesses, self.recipe.bandwidth
        )
        return super().term(source, target, labels) + self.recipe.conditional_strength * within
