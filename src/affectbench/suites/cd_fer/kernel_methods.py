"""DFA, DETN and ECAN, which rest on one similarity between features."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from affectbench.suites.cd_fer.classifier import CrossDomainModel
from affectbench.suites.cd_fer.heads import Outputs
from affectbench.suites.cd_fer.stages import AdaptationRecipe, TwoDomainStage
from affectbench.training.devices import send


class KernelRecipe(AdaptationRecipe):
    batch_size: Annotated[int, Field(ge=2)] = 28
    weight_decay: NonNegativeFloat = 1e-3
    bandwidth: PositiveFloat = 2.0


def similarities(first: torch.Tensor, second: torch.Tensor, bandwidth: float) -> torch.Tensor:
    """Of each row of `first` to each of `second`. The distance is not squared."""
    # Not torch.cdist, whose backward pass is missing on MPS before torch 2.13.
    distances: torch.Tensor = torch.linalg.vector_norm(first[:, None] - second, dim=2)
    return (-distances / bandwidth).exp()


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
    """The domains' means draw together, as do the faces of a class; classes draw apart."""

    recipe: KernelRecipe

    def source_batches(self) -> torch.Tensor:
        return self.balanced(self.labels)

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        return alignment_loss(source.features, target.features, labels, self.recipe.bandwidth)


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
    """Maximum mean discrepancy, with the domains' class shares made equal by pseudo-labels."""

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
    """DETN, and the same discrepancy within each class."""

    recipe: EcanRecipe

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        guesses = send(self.memory["guesses"][self.target_rows], self.device)
        within = conditional_discrepancy(
            source.features, target.features, labels, guesses, self.recipe.bandwidth
        )
        return super().term(source, target, labels) + self.recipe.conditional_strength * within


class Dfa(CrossDomainModel):
    method, recipe = DfaStage, KernelRecipe()


class Detn(CrossDomainModel):
    method, recipe = DetnStage, DetnRecipe()
    with_small: ClassVar[dict[str, Any]] = {"relabel_epochs": 1}


class Ecan(Detn):
    method, recipe = EcanStage, EcanRecipe()
