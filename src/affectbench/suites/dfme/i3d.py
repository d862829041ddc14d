"""The inflated Inception of Carreira and Zisserman (2017), named as in the PyTorch port."""

from collections import OrderedDict

import torch
from torch import nn
from torch.nn import functional

from affectbench.suites.dfme.r3d import GlobalAverage, he_initialised

Sides = tuple[int, int, int]
# Widths: 1×1×1; reduction and 3×3×3; a second such pair; the projection after pooling.
_MODULES = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}
_POOLS_BEFORE = {
    "3b": ((1, 3, 3), (1, 2, 2)),
    "4b": ((3, 3, 3), (2, 2, 2)),
    "5b": ((2, 2, 2), (2, 2, 2)),
}


class _SamePadding(nn.Module):
    """TensorFlow's rule, under which the public weights were trained: an odd zero goes last."""

    def __init__(self, kernel: Sides, stride: Sides) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        margins: list[int] = []
        for side, kernel, stride in zip(features.shape[2:], self.kernel, self.stride, strict=True):
            total = kernel - (side % stride or stride)
            margins[:0] = total // 2, total - total // 2
        return functional.pad(features, margins)


def _pool(kernel: Sides, stride: Sides) -> nn.Sequential:
    return nn.Sequential(_SamePadding(kernel, stride), nn.MaxPool3d(kernel, stride))


def _unit(before: int, after: int, size: int, stride: int = 1) -> nn.Sequential:
    padding = size // 2 if stride == 1 else 0
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv3d=nn.Conv3d(before, after, size, stride, padding, bias=False),
        bn=nn.BatchNorm3d(after, eps=0.001),
        relu=nn.ReLU(inplace=True),
    )
    return nn.Sequential(layers)


class _Inception(nn.Module):
    def __init__(self, before: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        plain, narrow1, wide1, narrow2, wide2, pooled = widths
        self.width = plain + wide1 + wide2 + pooled
        self.b0 = _unit(before, plain, 1)
        self.b1a, self.b1b = _unit(before, narrow1, 1), _unit(narrow1, wide1, 3)
        self.b2a, self.b2b = _unit(before, narrow2, 1), _unit(narrow2, wide2, 3)
        self.b3a, self.b3b = nn.MaxPool3d(3, 1, 1), _unit(before, pooled, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pairs = ((self.b1a, self.b1b), (self.b2a, self.b2b), (self.b3a, self.b3b))
        return torch.cat([self.b0(features), *(b(a(features)) for a, b in pairs)], dim=1)


def i3d(classes: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        padding=_SamePadding((7, 7, 7), (2, 2, 2)),
        Conv3d_1a_7x7=_unit(3, 64, 7, stride=2),
        pool=_pool((1, 3, 3), (1, 2, 2)),
        Conv3d_2b_1x1=_unit(64, 64, 1),
        Conv3d_2c_3x3=_unit(64, 192, 3),
    )
    width = 192
    for name, widths in _MODULES.items():
        if name in _POOLS_BEFORE:
            layers[f"pool_{name}"] = _pool(*_POOLS_BEFORE[name])
        layers[f"Mixed_{name}"] = module = _Inception(width, widths)
        width = module.width
    layers.update(
        average=GlobalAverage(), dropout=nn.Dropout(0.5), logits=nn.Linear(width, classes)
    )
    return he_initialised(nn.Sequential(layers))
