"""The plain stage: labelled samples and one loss, as a recipe says."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.parallel import is_ours
from affectbench.core.samples import Sample
from affectbench.training.devices import computing_in, send
from affectbench.training.feeds import Feed, SampleCache, pinned_arrays
from affectbench.training.objectives import make_objective
from affectbench.training.optimizers import make_optimizers, rate_factor
from affectbench.training.recipe import Recipe
from affectbench.training.stage import Stage

_STEP_FACTOR = 0.1


class Supervised(Stage):
    """Override `loss` for another loss, or `update` to take several steps per batch."""

    _steps = 0
    _skipped: torch.Tensor | int = 0

    def __init__(
        self,
        network: nn.Module,
        samples: Sequence[Sample],
        classes: Sequence[str],
        feed: Feed,
        recipe: Recipe,
        kinds: Sequence[str] = (),
    ) -> None:
        super().__init__(network, make_optimizers(network, recipe, len(classes)))
        self.epochs, self.patience = recipe.epochs, recipe.patience
        self.recipe, self.feed, self.device = recipe, feed, next(network.parameters()).device
        # Copying rows is quick, and on a second thread torch's helpers would fight for the cores.
        self.loads_ahead = self.device.type != "cpu"
        self.sample_cache = self.cached(samples)
        self.objective = make_objective(samples, classes, recipe, kinds)
        self.labels = self.objective.targets
        self.scaler = torch.GradScaler(
            self.device.type, enabled=recipe.training_precision == "fp16"
        )

    def cached(self, samples: Sequence[Sample]) -> SampleCache:
        """A set that `load` takes rows from. If it doesn't fit in memory, batches load ahead."""
        cache = SampleCache(samples, self.feed)
        self.loads_ahead |= not cache.in_memory
        if is_ours(self.load):
            self.loaders = max(self.loaders, cache.loaders)
        return cache

    def plan_epoch(self) -> Sequence[torch.Tensor]:
        planned = torch.split(torch.randperm(len(self.labels)), self.recipe.batch_size)
        # Batch norm can't learn from a lone last sample.
        return planned[:-1] if len(planned) > 1 and len(planned[-1]) == 1 else planned

    def load(self, planned: Any) -> Any:
        return pinned_arrays(self.sample_cache[planned], self.device), self.labels[planned]

    def outputs(self, arrays: Any) -> Any:
        """The network's answer to an augmented batch."""
        fed = self.feed.network_input(arrays, self.device, self.recipe)
        with computing_in(self.recipe.training_precision, self.device):
            return self.network(fed)

    def loss(self, batch: Any) -> torch.Tensor:
        arrays, labels = batch[0], send(batch[1], self.device)
        if self.recipe.mixup:
            return self._mixed_loss(arrays, labels)
        return self.objective.loss(self.outputs(arrays).float(), labels)

    def _mixed_loss(self, arrays: Any, labels: torch.Tensor) -> torch.Tensor:
        """Mixup (Zhang et al. 2018): each image is blended with its neighbour, and so its loss."""
        share = float(torch.distributions.Beta(self.recipe.mixup, self.recipe.mixup).sample())
        images = self.feed.network_input(arrays, self.device, self.recipe)
        with computing_in(self.recipe.training_precision, self.device):
            outputs = self.network(images.lerp(images.roll(1, 0), share)).float()
        own, other = (self.objective.loss(outputs, y) for y in (labels, labels.roll(1, 0)))
        return own.lerp(other, share)

    def update(self, batch: Any, progress: float) -> torch.Tensor:
        return self.descend(self.loss(batch), self.optimizers, progress)

    def rate_factor(self, progress: float) -> float:
        if self.recipe.schedule == "step":
            return _STEP_FACTOR ** (int(progress * self.epochs) // self.recipe.step_epochs)
        return rate_factor(self.recipe.schedule, progress)

    def descend(
        self, loss: torch.Tensor, optimizers: Sequence[torch.optim.Optimizer], progress: float
    ) -> torch.Tensor:
        """One step of these optimisers. Each group's rate is scheduled from its own first one."""
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                full_rate = group.setdefault("initial_lr", group["lr"])
                group["lr"] = full_rate * self.rate_factor(progress)
            self.scaler.step(optimizer)
        if self.scaler.is_enabled():
            # A skipped step lowers the scale. Reading that as a number would wait for the device.
            before = self.scaler.scale(one := loss.new_ones(()))
            self.scaler.update()
            self._steps += 1
            self._skipped = self._skipped + (self.scaler.scale(one) < before)
        return loss.detach()

    def epoch_figures(self) -> dict[str, Any]:
        """Under fp16, the share of the stage's steps so far whose gradients overflowed."""
        return {"skipped_steps": int(self._skipped) / self._steps} if self._steps else {}

    def state(self) -> dict[str, Any]:
        steps = [self._steps, int(self._skipped)]
        return super().state() | {"scaler": self.scaler.state_dict(), "scaled_steps": steps}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.scaler.load_state_dict(state["scaler"])
        self._steps, self._skipped = state.get("scaled_steps", (0, 0))
