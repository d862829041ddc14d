"""The 3D ResNet of Hara et al. (2018). Its layers are named as in their checkpoints."""

from collections import OrderedDict

import torch
from torch import nn

_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}
_WIDTHS = (64, 128, 256, 512)


class GlobalAverage(nn.Module):
    """Over time and space, whatever their size."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.flatten(2).mean(dim=2)


def clip_stem(norm: str) -> dict[str, nn.Module]:
    """It halves time once and space twice. `norm` names its batch norm."""
    return {
        "conv1": nn.Conv3d(3, 64, 7, (1, 2, 2), 3, bias=False),
        norm: nn.BatchNorm3d(64),
        "relu": nn.ReLU(inplace=True),
        "pool": nn.MaxPool3d(3, 2, 1),
    }


def he_initialised(network: nn.Sequential) -> nn.Sequential:
    """torch's own first weights are smaller, so behind batch norm SGD's steps would be larger."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return network


class _Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        stride = 1 if before == width else 2
        self.conv1 = nn.Conv3d(before, width, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.conv2 = nn.Conv3d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm3d(width)
        self.downsample = nn.Sequential()
        if before != width:
            self.downsample.append(nn.Conv3d(before, width, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm3d(width))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return torch.relu_(branch + self.downsample(features))


def r3d(classes: int, depth: int = 18) -> nn.Sequential:
    layers, before = OrderedDict(clip_stem("bn1")), _WIDTHS[0]
    for stage, (width, count) in enumerate(zip(_WIDTHS, _BLOCKS[depth], strict=True), 1):
        blocks = (_Block(width if block else before, width) for block in range(count))
        layers[f"layer{stage}"], before = nn.Sequential(*blocks), width
    layers.update(average=GlobalAverage(), fc=nn.Linear(before, classes))
    return he_initialised(nn.Sequential(layers))
