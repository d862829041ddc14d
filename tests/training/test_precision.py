"""A precision is the one that the result names, and its gradients are right."""

import pytest
import torch
from command_line import cli_json
from torch import nn
from toy_models import write_colours, write_model

from affectbench.training.devices import computing_in

NETWORK = """
import torch
from torch import nn
from affectbench import ImageSpec
from affectbench.extend_torch import TorchClassifier
class Watched(nn.Flatten):
    def forward(self, maps):
        assert torch.get_float32_matmul_precision() == "highest"
        assert "tf32" not in (
            torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision
        )
        return super().forward(maps)
class Mine(TorchClassifier):
    input = ImageSpec((8, 1))
    recipe = TorchClassifier.recipe.changed({"epochs": 30, "learning_rate": 0.02, "batch_size": 8})
    def build(self, classes):
        %s
        layers = nn.Conv2d(3, 16, 1), nn.Conv2d(16, 32, 5, 2, 2), nn.ReLU()
        return nn.Sequential(*layers, Watched(), nn.Linear(128, classes))
"""


@pytest.mark.parametrize(
    ("line", "precision"),
    [
        ("torch.backends.cudnn.allow_tf32 = False", "bf16"),
        ("torch.set_float32_matmul_precision('high')", "fp32"),
        ("torch.backends.fp32_precision = 'tf32'", "fp32"),
    ],
)
def test_a_narrow_network_learns_in_the_precision_asked_for(tmp_path, line, precision):
    data = write_colours(tmp_path / "data", train=4, test=2)
    model = write_model(tmp_path, NETWORK % line)
    words = ("--model", model, "--data", data, "--out", tmp_path / "out", "--no-audit")
    words += ("--set", f"training_precision={precision}", "--set", "device=cpu")
    result = cli_json("run", "custom/emotion", *words, "--select", "last")
    assert result["metrics"]["accuracy"]["value"] > 0.8


@pytest.mark.parametrize(
    ("kind", "stride", "shape"),
    [
        (nn.Conv2d, 2, (1, 1)),
        (nn.Conv2d, 2, (8, 1)),
        (nn.Conv2d, 3, (8, 2)),
        (nn.ConvTranspose2d, 2, (8, 1)),
        (nn.Conv3d, 1, (2, 7, 7)),
    ],
)
def test_gradients_in_bf16_are_those_of_fp32(kind, stride, shape):
    torch.manual_seed(0)
    layer, maps = kind(16, 32, 3, stride, 1), torch.randn(8, 16, *shape)

    def gradient(precision):
        with computing_in(precision, maps.device):
            loss = layer(maps).float().square().sum()
        return torch.autograd.grad(loss, layer.weight)[0]

    right = gradient("fp32")
    assert all((gradient("bf16") - right).norm() < 0.02 * right.norm() for _ in range(5))
