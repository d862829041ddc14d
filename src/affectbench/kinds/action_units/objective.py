"""How a network learns action units."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from affectbench.core.action_units import unit_number
from affectbench.core.errors import InputError
from affectbench.core.samples import Sample
from affectbench.training.devices import send
from affectbench.training.objectives import Objective
from affectbench.training.recipe import Recipe

_UNKNOWN = -1


class UnitObjective(Objective):
    """A unit that the gold leaves unknown teaches nothing."""

    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return outputs.sigmoid()

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        numbers, coded = (
            [unit_number(name) for name in classes],
            [s.target.action_units for s in samples],
        )
        if not any(coded):
            raise InputError("Classes named like action units are trained under custom/au.")
        self.targets = torch.tensor(
            [
                [
                    _UNKNOWN if not units or n in units.unknown else n in units.present
                    for n in numbers
                ]
                for units in coded
            ],
            dtype=torch.int8,
        )
        self._smoothing, self._present_weight = recipe.label_smoothing, torch.ones(len(classes))
        if recipe.class_weights == "balanced":
            absent, present = ((self.targets == code).sum(dim=0).clamp(min=1) for code in (0, 1))
            self._present_weight = absent / present

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        known = targets != _UNKNOWN
        smoothed = (targets == 1) * (1 - self._smoothing) + self._smoothing / 2
        weights = send(self._present_weight, outputs.device)
        losses = functional.binary_cross_entropy_with_logits(
            outputs, smoothed, reduction="none", pos_weight=weights
        )
        return (losses * known).sum() / known.sum().clamp(min=1)
