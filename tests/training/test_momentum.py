"""Fused SGD takes the steps of plain SGD, whatever happens in the first one, and skips are told."""

import pytest
import torch
from command_line import cli_json, codes
from tiny_torch import history, training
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


STEEP = """
from torch import nn
from affectbench.extend_torch import TorchClassifier

class Steep(nn.Linear):
    def forward(self, images):
        return super().forward(images.mean(dim=(2, 3))) * self.gain

class Mine(TorchClassifier):
    def __init__(self, gain, **settings):
        super().__init__(**settings)
        Steep.gain = gain

    def build(self, classes):
        return Steep(1, classes)
"""


@pytest.mark.parametrize(("gain", "skips"), [(1000, True), (0.01, False)])
def test_a_training_that_skips_its_steps_says_so(drawn_faces, tmp_path, gain, skips):
    (tmp_path / "mine.py").write_text(STEEP)
    settings = {"gain": gain, "epochs": 1, "optimizer": "sgd", "training_precision": "fp16"}
    words = training(drawn_faces, tmp_path / "run", model=f"{tmp_path}/mine.py:Mine", **settings)
    assert ("hardly-trained" in codes(cli_json(*words))) == skips
    assert history(tmp_path / "run")[0]["skipped_steps"] == skips
