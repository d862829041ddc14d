"""The pseudo-3D ResNet of Qiu et al. (2017). Its layers are named as in the PyTorch port's."""

from collections import OrderedDict
from itertools import cycle
from typing import Any

import torch
from torch import nn

from affectbench.suites.dfme.r3d import GlobalAverage, he_initialised

_BLOCKS = {63: (3, 4, 6, 3), 131: (3, 4, 23, 3), 199: (3, 8, 36, 3)}
_EXPANSION = 4


class Bottleneck(nn.Module):
    """With S across space and T across time, kind A is T(S(x)), B is S(x) + T(x), and C is
    S(x) + T(S(x)). Kind `flat` works on pictures, with one 3×3 convolution.
    """

    def __init__(self, before: int, width: int, step: int, kind: str) -> None:
        super().__init__()
        self.kind, after, flat = kind, width * _EXPANSION, kind == "flat"
        convolution = nn.Conv2d if flat else nn.Conv3d
        norm = nn.BatchNorm2d if flat else nn.BatchNorm3d
        stride: Any = step if flat else (1, step, step)
        self.conv1, self.bn1 = convolution(before, width, 1, stride, bias=False), norm(width)
        if flat:
            self.conv_normal = nn.Conv2d(width, width, 3, padding=1, bias=False)
            self.bn_normal = norm(width)
        else:
            self.conv2 = nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1), bias=False)
            self.conv3 = nn.Conv3d(width, width, (3, 1, 1), padding=(1, 0, 0), bias=False)
            self.bn2, self.bn3 = norm(width), norm(width)
        self.conv4, self.bn4 = convolution(width, after, 1, bias=False), norm(after)
        self.downsample = nn.Sequential()
        if before != after:
            self.downsample.extend([convolution(before, after, 1, stride, bias=False), norm(after)])

    def _middle(self, narrow: torch.Tensor) -> torch.Tensor:
        if self.kind == "flat":
            return torch.relu_(self.bn_normal(self.conv_normal(narrow)))
        space = torch.relu_(self.bn2(self.conv2(narrow)))
        time = torch.relu_(self.bn3(self.conv3(narrow if self.kind == "B" else space)))
        return time if self.kind == "A" else space + time

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        middle = self._middle(self.bn1(self.conv1(features)).relu_())
        return torch.relu_(self.bn4(self.conv4(middle)) + self.downsample(features))


class _WithoutTime(nn.Module):
    """Of 16 frames, one is left by now."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.mean(dim=2)


def p3d(classes: int, depth: int = 63) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1_custom=nn.Conv3d(3, 64, (1, 7, 7), (1, 2, 2), (0, 3, 3), bias=False),
        bn1=nn.BatchNorm3d(64),
        relu=nn.ReLU(inplace=True),
        pool=nn.MaxPool3d((2, 3, 3), 2, (0, 1, 1)),
    )
    before, kinds = 64, cycle("ABC")  # The cycle runs on from stage to stage.
    for stage, count in enumerate(_BLOCKS[depth], 1):
        width, flat = 32 * 2**stage, stage == 4
        if flat:
            layers["without_time"] = _WithoutTime()
        layers[f"layer{stage}"] = blocks = nn.Sequential()
        for block in range(count):
            step = 2 if stage > 1 and block == 0 else 1
            blocks.append(Bottleneck(before, width, step, "flat" if flat else next(kinds)))
            before = width * _EXPANSION
        if not flat:
            layers[f"time_pool{stage}"] = nn.MaxPool3d((2, 1, 1))
    layers.update(average=GlobalAverage(), dropout=nn.Dropout(0.5), fc=nn.Linear(before, classes))
    return he_initialised(nn.Sequential(layers))
