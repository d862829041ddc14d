"""How a network learns continuous values."""

from collections.abc import Sequence

import torch

from affectbench.core.errors import InputError
from affectbench.core.samples import Sample
from affectbench.training.objectives import Objective
from affectbench.training.recipe import Recipe

_NO_SPREAD = 1e-8


class ValuesObjective(Objective):
    """The squared error plus one minus the batch's CCC, which keeps answers from shrinking."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        if not all(sample.target.values for sample in samples):
            raise InputError(f"{', '.join(classes)} are trained under custom/valence-arousal.")
        rows = [[(sample.target.values or {})[name] for name in classes] for sample in samples]
        self.targets = torch.tensor(rows, dtype=torch.float32)

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        error = (outputs - targets).square().mean(dim=0)
        covariance = ((outputs - outputs.mean(dim=0)) * (targets - targets.mean(dim=0))).mean(dim=0)
        # 1 - CCC is the squared error over what it would be without any covariance.
        return (error + error / (error + 2 * covariance + _NO_SPREAD)).mean()
