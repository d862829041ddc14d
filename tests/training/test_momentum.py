"""Fused SGD takes the steps of plain SGD, whatever happens in the first one."""

import pytest
import torch
from torch import nn

from affectbench.extend_torch import Recipe, make_optimizers

RECIPE = Recipe(optimizer="sgd", learning_rate=0.1, momentum=0.9, weight_decay=0.01)


def plain(network, recipe):
    return [torch.optim.SGD(network.parameters(), 0.1, recipe.momentum, weight_decay=0.01)]


def trained(optimizers_for, first_step, recipe):
    torch.manual_seed(0)
    layers = nn.ModuleList([nn.Linear(3, 1), nn.Linear(3, 1)])
    [optimizer], scaler = optimizers_for(layers, recipe), torch.GradScaler("cpu")
    for step, inputs in enumerate(torch.randn(4, 5, 3)):
        used = layers[:1] if not step and first_step == "lacks a layer" else layers
        loss = sum(layer(inputs).square().mean() for layer in used)
        overflows = not step and first_step == "overflows"
        optimizer.zero_grad()
        scaler.scale(loss * (torch.inf if overflows else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    return nn.utils.parameters_to_vector(layers.parameters())


@pytest.mark.parametrize("momentum", [0.9, 0])
@pytest.mark.parametrize("first_step", ["overflows", "lacks a layer", "is usual"])
def test_sgd_matches_torchs_plain_one(first_step, momentum, monkeypatch):
    # What fresh memory holds is luck, so make it the worst.
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, torch.nan))
    recipe = RECIPE.changed({"momentum": momentum})
    ours, theirs = (trained(make, first_step, recipe) for make in (make_optimizers, plain))
    torch.testing.assert_close(ours, theirs)
