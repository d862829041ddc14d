"""Optimisers and learning-rate schedules by name."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from affectbench.networks.weights import head_name
from affectbench.training.recipe import Recipe

_WARM_UP = 0.05
_TRAPEZOID_DECAY = 0.7
# Muon's steps have unit size whatever the gradient, so Adam's rate beside it is much smaller.
_ADAM_RATE_BESIDE_MUON = 0.15


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step is orthogonalised per layer (Jordan et al. 2024).

    torch's own takes only matrices, and computes in bf16, which most processors emulate.
    """

    def __init__(
        self, weights: Iterable[torch.Tensor], lr: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                step = orthogonalised(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(step.reshape(weight.shape), alpha=group["lr"])


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz steps that push every singular value towards one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (torch.linalg.matrix_norm(matrix) + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def _start_momentum_at_zero(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    """Fused SGD fills its buffers only in its first step, for the weights that have a gradient.

    fp16's scaler may skip that step, and a stream may be missing from it.
    """
    for group in (group for group in optimizer.param_groups if group["momentum"]):
        for weight in group["params"]:
            if weight.grad is not None and optimizer.state[weight].get("momentum_buffer") is None:
                optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)


def make_optimizers(
    network: nn.Module, recipe: Recipe, outputs: int = 0
) -> list[torch.optim.Optimizer]:
    """With a `backbone_rate`, only the last layer of `outputs` values keeps the recipe's own."""
    if not recipe.backbone_rate:
        return optimizers_of(network.parameters(), recipe)
    head = list(network.get_submodule(head_name(network, outputs)).parameters())
    backbone = [weight for weight in network.parameters() if all(weight is not w for w in head)]
    slower = recipe.changed({"learning_rate": recipe.backbone_rate})
    return [*optimizers_of(backbone, slower), *optimizers_of(head, recipe)]


def optimizers_of(
    parameters: Iterable[nn.Parameter], recipe: Recipe
) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in parameters if weight.requires_grad]
    rate, momentum, decay = recipe.learning_rate, recipe.momentum, recipe.weight_decay
    if recipe.optimizer == "sgd":
        sgd = torch.optim.SGD(weights, rate, momentum, weight_decay=decay, fused=True)
        sgd.register_step_pre_hook(_start_momentum_at_zero)
        return [sgd]
    if recipe.optimizer == "adamw":
        return [torch.optim.AdamW(weights, rate, (momentum, 0.999), weight_decay=decay, fused=True)]
    # The first and the last layer, and all that is no matrix, learn better under Adam.
    hidden = [weight for weight in weights if weight.ndim > 1][1:-1]
    rest = [weight for weight in weights if all(weight is not other for other in hidden)]
    adam = torch.optim.AdamW(rest, rate * _ADAM_RATE_BESIDE_MUON, weight_decay=0.0)
    return [adam, Muon(hidden, rate, momentum, decay)] if hidden else [adam]


def rate_factor(schedule: str, progress: float) -> float:
    """The share of the full learning rate, `progress` of the way through a stage."""
    if schedule == "constant":
        return 1.0
    if schedule == "cosine":
        return min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
    return min(progress / _WARM_UP, 1.0, (1 - progress) / _TRAPEZOID_DECAY)
