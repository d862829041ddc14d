"""A small network for grey faces, shaped for accuracy per CPU minute."""

import torch
from torch import nn


def _convolution(before: int, after: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, size, stride, size // 2, bias=False)


def conv_unit(before: int, after: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [_convolution(before, after, size, stride), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]


def halving_unit(before: int, after: int) -> list[nn.Module]:
    """Pooling costs more than a stride and learns far faster. Before the norm, it saves time."""
    pool = nn.MaxPool2d(2, ceil_mode=True)
    return [_convolution(before, after), pool, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*conv_unit(width, width), *conv_unit(width, width)[:-1])

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu(features + self.branch(features))


def compact(classes: int) -> nn.Sequential:
    return nn.Sequential(
        *conv_unit(1, 32, size=5, stride=2),
        *halving_unit(32, 64),
        *conv_unit(64, 64),
        *halving_unit(64, 128),
        Residual(128),
        *halving_unit(128, 192),
        *conv_unit(192, 192),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(192, classes),
    )
