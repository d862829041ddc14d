"""The paper's four 3D networks, with layers named as in public checkpoints, and our recipes."""

from collections import OrderedDict
from itertools import cycle
from typing import Any, Literal

import torch
from torch import nn
from torch.nn import functional

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.models.torch.clip_models import ClipClassifier
from affectbench.training.recipe import Recipe

_R3D_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}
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
    """The 3D ResNet of Hara et al. (2018)."""
    layers, before = OrderedDict(clip_stem("bn1")), _WIDTHS[0]
    for stage, (width, count) in enumerate(zip(_WIDTHS, _R3D_BLOCKS[depth], strict=True), 1):
        blocks = (_Block(width if block else before, width) for block in range(count))
        layers[f"layer{stage}"], before = nn.Sequential(*blocks), width
    layers.update(average=GlobalAverage(), fc=nn.Linear(before, classes))
    return he_initialised(nn.Sequential(layers))


_LAYERS = (6, 12, 24, 16)
_GROWTH, _BOTTLENECK = 32, 128


def _dense_unit(suffix: str, before: int, after: int, size: int) -> dict[str, nn.Module]:
    return {
        f"norm{suffix}": nn.BatchNorm3d(before),
        f"relu{suffix}": nn.ReLU(inplace=True),
        f"conv{suffix}": nn.Conv3d(before, after, size, padding=size // 2, bias=False),
    }


class _DenseBlock(nn.ModuleDict):
    def __init__(self, before: int, count: int) -> None:
        super().__init__()
        for index in range(count):
            narrow = _dense_unit("1", before + index * _GROWTH, _BOTTLENECK, 1)
            grow = _dense_unit("2", _BOTTLENECK, _GROWTH, 3)
            self[f"denselayer{index + 1}"] = nn.Sequential(OrderedDict(narrow | grow))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        for layer in self.values():
            features = torch.cat([features, layer(features)], dim=1)
        return features


def d3d(classes: int) -> nn.Sequential:
    """DenseNet-121 in 3D."""
    layers, width = OrderedDict(clip_stem("norm1")), 64
    for stage, count in enumerate(_LAYERS, 1):
        layers[f"denseblock{stage}"] = _DenseBlock(width, count)
        width += count * _GROWTH
        if stage < len(_LAYERS):
            halving = OrderedDict(_dense_unit("", width, width // 2, 1), pool=nn.AvgPool3d(2))
            layers[f"transition{stage}"], width = nn.Sequential(halving), width // 2
    layers.update(norm5=nn.BatchNorm3d(width), relu5=nn.ReLU(inplace=True), average=GlobalAverage())
    parts = OrderedDict(features=nn.Sequential(layers), classifier=nn.Linear(width, classes))
    return he_initialised(nn.Sequential(parts))


_P3D_BLOCKS = {63: (3, 4, 6, 3), 131: (3, 4, 23, 3), 199: (3, 8, 36, 3)}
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
    """The pseudo-3D ResNet of Qiu et al. (2017)."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1_custom=nn.Conv3d(3, 64, (1, 7, 7), (1, 2, 2), (0, 3, 3), bias=False),
        bn1=nn.BatchNorm3d(64),
        relu=nn.ReLU(inplace=True),
        pool=nn.MaxPool3d((2, 3, 3), 2, (0, 1, 1)),
    )
    before, kinds = 64, cycle("ABC")  # The cycle runs on from stage to stage.
    for stage, count in enumerate(_P3D_BLOCKS[depth], 1):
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
    """The inflated Inception of Carreira and Zisserman (2017)."""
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


_KINETICS = ImageSpec((224, 224), mean=(0.4345, 0.4051, 0.3775), std=(0.2768, 0.2713, 0.2737))
_SGD: dict[str, Any] = {"epochs": 30, "optimizer": "sgd", "weight_decay": 1e-4, "schedule": "step"}


class R3DRecipe(Recipe):
    depth: Literal[18, 34] = 18


class R3D(ClipClassifier):
    input = _KINETICS
    recipe: R3DRecipe = R3DRecipe(**_SGD, learning_rate=0.1)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return r3d(classes, self.recipe.depth)


class P3DRecipe(Recipe):
    depth: Literal[63, 131, 199] = 63


class P3D(ClipClassifier):
    input = ImageSpec((160, 160), mean=IMAGENET_MEAN, std=IMAGENET_STD)
    recipe: P3DRecipe = P3DRecipe(**_SGD, learning_rate=0.01)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return p3d(classes, self.recipe.depth)


class I3D(ClipClassifier):
    recipe = Recipe(**_SGD, learning_rate=0.1)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return i3d(classes)


class D3D(ClipClassifier):
    input = _KINETICS
    recipe = Recipe(**_SGD, learning_rate=0.05)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return d3d(classes)
