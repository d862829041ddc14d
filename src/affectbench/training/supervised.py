"""The plain stage: labelled images and one loss, as a recipe says."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.action_units import are_units
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.training.augmentation import augmented
from affectbench.training.devices import computing_in
from affectbench.training.image_batches import ImageBank, standardised, to_unit_range
from affectbench.training.objectives import ClassObjective, UnitObjective
from affectbench.training.optimizers import make_optimizers, rate_factor
from affectbench.training.recipe import Recipe
from affectbench.training.stage import Stage


class Supervised(Stage):
    def __init__(
        self,
        network: nn.Module,
        samples: Sequence[Sample],
        classes: Sequence[str],
        spec: ImageSpec,
        recipe: Recipe,
    ) -> None:
        super().__init__(network, make_optimizers(network, recipe))
        self.epochs, self.patience = recipe.epochs, recipe.patience
        self.recipe, self.spec, self.device = recipe, spec, next(network.parameters()).device
        self.images = ImageBank(samples, spec)
        objective = UnitObjective if are_units(classes) else ClassObjective
        self.objective = objective(samples, classes, recipe)
        self.labels = self.objective.targets
        self.scaler = torch.GradScaler(
            self.device.type, enabled=recipe.training_precision == "fp16"
        )

    def plan_epoch(self) -> Sequence[torch.Tensor]:
        planned = torch.split(torch.randperm(len(self.labels)), self.recipe.batch_size)
        # Batch norm can't learn from a lone last sample.
        return planned[:-1] if len(planned) > 1 and len(planned[-1]) == 1 else planned

    def load(self, planned: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.images[planned], self.labels[planned]

    def update(self, batch: tuple[torch.Tensor, torch.Tensor], progress: float) -> torch.Tensor:
        recipe, (pixels, labels) = self.recipe, batch
        images = augmented(to_unit_range(pixels, self.device), recipe)
        with computing_in(recipe.training_precision, self.device):
            logits = self.network(standardised(images, self.spec))
        loss = self.objective.loss(logits.float(), labels.to(self.device))
        self.network.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * rate_factor(recipe.schedule, progress)
            self.scaler.step(optimizer)
        self.scaler.update()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return super().state() | {"scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.scaler.load_state_dict(state["scaler"])
