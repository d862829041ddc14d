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


def compact(classes: int, width: float = 1) -> nn.Sequential:
    """`width` scales the channels, rounded down to the multiples of 16 that processors like."""
    stem, first, second, third = (16 * max(1, int(width * units)) for units in (2, 4, 8, 12))
    return nn.Sequential(
        *conv_unit(1, stem, size=5, stride=2),
        *halving_unit(stem, first),
        *conv_unit(first, first),
        *halving_unit(first, second),
        Residual(second),
        *halving_unit(second, third),
        *conv_unit(third, third),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(third, classes),
    )
