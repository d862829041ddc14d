"""The networks of the GiMeFive paper's table."""

from itertools import pairwise

import torch
from torch import nn


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // reduction, bias=False),
            nn.ReLU(),
            nn.Linear(channels // reduction, channels, bias=False),
            nn.Sigmoid(),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        weights: torch.Tensor = self.gate(features.mean(dim=(2, 3)))
        return features * weights[:, :, None, None]


def gimefive(
    classes: int, *, blocks: int = 5, block_dropout: float = 0.2, excitation: bool = False
) -> nn.Sequential:
    """Five blocks make GiMeFive, and four its baseline."""
    widths = [3, *(64 * 2**block for block in range(blocks))]
    layers: list[nn.Module] = []
    for block, (before, width) in enumerate(pairwise(widths), 1):
        # ReLU and max-pooling commute, and pooling first leaves a quarter of the values.
        layers += [nn.Conv2d(before, width, 3, padding=1), nn.BatchNorm2d(width)]
        layers += [nn.MaxPool2d(2), nn.ReLU()]
        if excitation and block == 1:
            layers.append(SqueezeExcitation(width))
        if block_dropout and block < blocks:
            layers.append(nn.Dropout(block_dropout))
    width = widths[-1]
    return nn.Sequential(
        *layers,
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        *(nn.Linear(width, 2 * width), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Linear(2 * width, width), nn.ReLU()),
        nn.Linear(width, classes),
    )


def gimefive_vgg(classes: int) -> nn.Sequential:
    """The paper's "VGG", for 64×64 input. Each pair of convolutions shares one batch norm."""
    layers: list[nn.Module] = []
    for before, width in pairwise((3, 64, 128, 256)):
        shared = nn.BatchNorm2d(width)
        layers += [nn.Conv2d(before, width, 3, padding=1), shared, nn.ReLU(), nn.Dropout(0.2)]
        layers += [nn.Conv2d(width, width, 3, padding=1), shared, nn.MaxPool2d(2), nn.ReLU()]
    return nn.Sequential(
        *layers,
        nn.AdaptiveAvgPool2d(8),
        nn.Flatten(),
        *(nn.Linear(256 * 8 * 8, 4096), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Linear(4096, 1024), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(1024, classes),
    )
