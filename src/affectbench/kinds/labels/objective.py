"""How a network learns one class per sample."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from affectbench.core.samples import Sample
from affectbench.training.devices import send
from affectbench.training.objectives import Objective
from affectbench.training.recipe import Recipe


def balanced_weights(labels: torch.Tensor, classes: int) -> torch.Tensor:
    """Weights that give each class present the same total, and average one over the samples."""
    counts = torch.bincount(labels, minlength=classes)
    return torch.where(counts > 0, len(labels) / (counts * torch.count_nonzero(counts)), 0.0)


class ClassObjective(Objective):
    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return outputs.softmax(dim=1)

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        self.targets = torch.tensor([classes.index(sample.label or "") for sample in samples])
        self._smoothing, self._weights = recipe.label_smoothing, torch.ones(len(classes))
        if recipe.class_weights == "balanced":
            self._weights = balanced_weights(self.targets, len(classes))

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses = functional.cross_entropy(
            outputs, targets, reduction="none", label_smoothing=self._smoothing
        )
        return (losses * send(self._weights, outputs.device)[targets]).mean()
