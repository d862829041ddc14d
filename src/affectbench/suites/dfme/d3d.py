"""DenseNet-121 in 3D. Its layers are named as in Hara et al.'s code of 2020."""

from collections import OrderedDict

import torch
from torch import nn

from affectbench.suites.dfme.r3d import GlobalAverage, clip_stem, he_initialised

_LAYERS = (6, 12, 24, 16)
_GROWTH, _BOTTLENECK = 32, 128


def _unit(suffix: str, before: int, after: int, size: int) -> dict[str, nn.Module]:
    return {
        f"norm{suffix}": nn.BatchNorm3d(before),
        f"relu{suffix}": nn.ReLU(inplace=True),
        f"conv{suffix}": nn.Conv3d(before, after, size, padding=size // 2, bias=False),
    }


class _DenseBlock(nn.ModuleDict):
    def __init__(self, before: int, count: int) -> None:
        super().__init__()
        for index in range(count):
            narrow = _unit("1", before + index * _GROWTH, _BOTTLENECK, 1)
            grow = _unit("2", _BOTTLENECK, _GROWTH, 3)
            self[f"denselayer{index + 1}"] = nn.Sequential(OrderedDict(narrow | grow))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        for layer in self.values():
            features = torch.cat([features, layer(features)], dim=1)
        return features


def d3d(classes: int) -> nn.Sequential:
    layers, width = OrderedDict(clip_stem("norm1")), 64
    for stage, count in enumerate(_LAYERS, 1):
        layers[f"denseblock{stage}"] = _DenseBlock(width, count)
        width += count * _GROWTH
        if stage < len(_LAYERS):
            halving = OrderedDict(_unit("", width, width // 2, 1), pool=nn.AvgPool3d(2))
            layers[f"transition{stage}"], width = nn.Sequential(halving), width // 2
    layers.update(norm5=nn.BatchNorm3d(width), relu5=nn.ReLU(inplace=True), average=GlobalAverage())
    parts = OrderedDict(features=nn.Sequential(layers), classifier=nn.Linear(width, classes))
    return he_initialised(nn.Sequential(parts))
