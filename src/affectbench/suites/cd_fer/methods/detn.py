"""DETN: maximum mean discrepancy, with the domains' class shares made equal by pseudo-labels."""

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from affectbench.suites.cd_fer.methods.kernel import KernelRecipe, similarities
from affectbench.suites.cd_fer.methods.stages import TwoDomainStage
from affectbench.suites.cd_fer.networks.heads import Outputs
from affectbench.training.transfers import send


class DetnRecipe(KernelRecipe):
    source_epochs: NonNegativeInt = 60
    learning_rate: PositiveFloat = 1e-3
    balanced: bool = True
    relabel_epochs: PositiveInt = 20


def discrepancy(
    source: torch.Tensor, target: torch.Tensor, weights: torch.Tensor, bandwidth: float
) -> torch.Tensor:
    """`weights` are those of the source's rows. No row is paired with itself."""

    def mean_of_pairs(square: torch.Tensor) -> torch.Tensor:
        return 2 * square.triu(1).sum() / (len(square) * (len(square) - 1))

    within_source = weights[:, None] * weights * similarities(source, source, bandwidth)
    within_target = similarities(target, target, bandwidth)
    across = weights[:, None] * similarities(source, target, bandwidth)
    return mean_of_pairs(within_source) + mean_of_pairs(within_target) - 2 * across.mean()


def class_weights(labels: torch.Tensor, guesses: torch.Tensor, classes: int) -> torch.Tensor:
    """Each class's share of the target over its share of the source."""
    source, target = (found.bincount(minlength=classes) / len(found) for found in (labels, guesses))
    return torch.where(source > 0, target / source, 0.0)


class DetnStage(TwoDomainStage):
    recipe: DetnRecipe

    def begin_epoch(self, epoch: int) -> None:
        if epoch % self.recipe.relabel_epochs == 0:
            guesses = torch.cat([part.logits.argmax(1) for part in self.survey(self.target)]).cpu()
            weights = class_weights(self.labels, guesses, self.classes)
            # Balanced batches have equal shares already.
            equal = self.recipe.balanced
            self.memory |= {
                "guesses": guesses,
                "weights": torch.ones(self.classes) if equal else weights,
            }

    def source_batches(self) -> torch.Tensor:
        return self.balanced(self.labels) if self.recipe.balanced else super().source_batches()

    def target_batches(self) -> torch.Tensor:
        guesses = self.memory["guesses"]
        return self.balanced(guesses) if self.recipe.balanced else super().target_batches()

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        weights = send(self.memory["weights"], self.device)[labels]
        return discrepancy(source.features, target.features, weights, self.recipe.bandwidth)
