"""Backbones that give a middle map for the local features and a last one for the holistic."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import ModelError, OptionError, did_you_mean
from affectbench.core.image_spec import GRAY_48, IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.networks.weights import load_weights, read_weights, timm_name

PAPERS = ("ir-18", "ir-50", "mobilenet-v2")
NAMES = ("small", *PAPERS)
TIMM = "timm:"
WIDTH = 64  # Of each of the six features.
_PAPER_INPUT = ImageSpec((112, 112), mean=IMAGENET_MEAN, std=IMAGENET_STD)
_IR_UNITS = {"ir-18": (2, 2, 2, 2), "ir-50": (3, 4, 14, 3)}


def pooled(before: int, size: int = 3) -> nn.Sequential:
    """From a map to one feature."""
    convolution = nn.Conv2d(before, WIDTH, size, padding=size // 2)
    return nn.Sequential(convolution, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


class Backbone(nn.Module):
    """Gives two feature maps, of `widths` channels: after `middle` units of `body`, and all."""

    widths: tuple[int, int]
    input_layer: nn.Module
    body: nn.Sequential
    middle: int

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        middle = self.body[: self.middle](self.input_layer(images))
        return middle, self.body[self.middle :](middle)

    def local_networks(self, count: int) -> tuple[nn.Module, list[nn.Module]]:
        """What all landmarks' windows pass through, and then each landmark's own network."""
        hidden = 2 * WIDTH
        first = nn.Conv2d(self.widths[0], hidden, 3, bias=False)
        own = nn.Sequential(first, nn.BatchNorm2d(hidden), nn.ReLU(), pooled(hidden, 1))
        return nn.Identity(), [deepcopy(own) for _ in range(count)]

    def load(self, file: Path) -> None:
        """A checkpoint's other parts, such as its identity head, are left out."""
        weights = {name.removeprefix("module."): w for name, w in read_weights(file).items()}
        network, renamed = self._loadable(weights)
        parts = {name.partition(".")[0] for name in network.state_dict()}
        load_weights(network, renamed, str(file), lambda name: name.partition(".")[0] in parts)

    def _loadable(self, weights: Mapping[str, Any]) -> tuple[nn.Module, Mapping[str, Any]]:
        return self, weights


class _IrUnit(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.shortcut_layer: nn.Module = nn.MaxPool2d(1, stride)
        if before != after:
            projection = nn.Conv2d(before, after, 1, stride, bias=False)
            self.shortcut_layer = nn.Sequential(projection, nn.BatchNorm2d(after))
        self.res_layer = nn.Sequential(
            nn.BatchNorm2d(before),
            nn.Conv2d(before, after, 3, 1, 1, bias=False),
            nn.PReLU(after),
            nn.Conv2d(after, after, 3, stride, 1, bias=False),
            nn.BatchNorm2d(after),
        )

    def forward(self, maps: torch.Tensor) -> Any:
        return self.res_layer(maps) + self.shortcut_layer(maps)


def _ir_stages(before: int, widths: Sequence[int], units: Sequence[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for width, count in zip(widths, units, strict=True):
        layers += [_IrUnit(width if n else before, width, 1 if n else 2) for n in range(count)]
        before = width
    return layers


class IrNet(Backbone):
    """The paper's "ResNet". Its weights are named as in face.evoLVe's checkpoints."""

    widths = (128, 512)

    def __init__(self, units: Sequence[int]) -> None:
        super().__init__()
        stem = nn.Conv2d(3, 64, 3, 1, 1, bias=False)
        self.input_layer = nn.Sequential(stem, nn.BatchNorm2d(64), nn.PReLU(64))
        self.body = nn.Sequential(*_ir_stages(64, (64, 128, 256, 512), units))
        self.units, self.middle = units, sum(units[:2])

    def local_networks(self, count: int) -> tuple[nn.Module, list[nn.Module]]:
        own = nn.Sequential(*_ir_stages(128, (256, 512), (2, 2)), pooled(512))
        return nn.Identity(), [deepcopy(own) for _ in range(count)]

    def _loadable(self, weights: Mapping[str, Any]) -> tuple[nn.Module, Mapping[str, Any]]:
        """The benchmark's own checkpoints count the units of each stage from 0."""

        def in_body(found: re.Match[str]) -> str:
            return f"body.{sum(self.units[: int(found[1]) - 1]) + int(found[2])}"

        return self, {re.sub(r"^layer([1-4])\.(\d+)", in_body, n): w for n, w in weights.items()}


def _inverted_residuals(before: int, *rows: tuple[int, int, int, int]) -> nn.Sequential:
    from torchvision.models.mobilenetv2 import InvertedResidual

    layers = []
    for expansion, width, repeats, stride in rows:
        for repeat in range(repeats):
            layers.append(InvertedResidual(before, width, 1 if repeat else stride, expansion))
            before = width
    return nn.Sequential(*layers)


class MobileNet(Backbone):
    """The paper's own: no stem, and the widths of its ResNets."""

    widths, middle = (128, 512), 6

    def __init__(self) -> None:
        super().__init__()
        self.input_layer = nn.Identity()
        self.body = _inverted_residuals(
            3,
            *((1, 64, 1, 1), (6, 64, 2, 2), (6, 128, 3, 2)),
            *((6, 256, 4, 2), (6, 256, 3, 1), (6, 512, 3, 2), (6, 512, 1, 1)),
        )

    def local_networks(self, count: int) -> tuple[nn.Module, list[nn.Module]]:
        own = pooled(512)
        shared = _inverted_residuals(128, (6, 256, 4, 2), (6, 512, 3, 2))
        return shared, [deepcopy(own) for _ in range(count)]


class Small(Backbone):
    """Ours: five convolutions on grey faces, for training from scratch on a CPU."""

    widths, middle = (32, 64), 2

    def __init__(self) -> None:
        super().__init__()

        def unit(convolution: nn.Conv2d, *pool: nn.Module) -> nn.Module:
            norm = nn.BatchNorm2d(convolution.out_channels)
            return nn.Sequential(convolution, *pool, norm, nn.ReLU(inplace=True))

        self.input_layer = unit(nn.Conv2d(1, 16, 5, 2, 2, bias=False))
        self.body = nn.Sequential(
            unit(nn.Conv2d(16, 32, 3, 2, 1, bias=False)),
            unit(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            unit(nn.Conv2d(32, 64, 3, 2, 1, bias=False)),
            unit(nn.Conv2d(64, 64, 3, 1, 1, bias=False), nn.MaxPool2d(2)),
        )


class Timm(Backbone):
    """The middle map is the last with an eighth of the input's side: 28×28 at 224×224."""

    def __init__(self, name: str, *, pretrained: bool) -> None:
        super().__init__()
        import timm

        named = timm_name(name)
        self.model: Any = timm.create_model(named, pretrained=pretrained, num_classes=0).eval()
        if not hasattr(self.model, "forward_intermediates"):
            raise ModelError(f"{TIMM}{name} does not give its inner maps. Choose another backbone.")
        config: Any = self.model.pretrained_cfg
        channels, height, width = config["input_size"]
        color: Any = "gray" if channels == 1 else "rgb"
        self.input = ImageSpec((height, width), color, mean=config["mean"], std=config["std"])
        with torch.no_grad():
            maps = self._maps(torch.zeros(1, channels, height, width))
        fine = [index for index, found in enumerate(maps) if 8 * found.shape[2] >= height]
        self.middle = fine[-1] if fine else len(maps) // 2  # A ViT's maps all have one size.
        self.widths = (maps[self.middle].shape[1], maps[-1].shape[1])

    def _maps(self, images: torch.Tensor) -> Any:
        return self.model.forward_intermediates(images, intermediates_only=True)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps = self._maps(images)
        return maps[self.middle], maps[-1]

    def _loadable(self, weights: Mapping[str, Any]) -> tuple[nn.Module, Mapping[str, Any]]:
        return self.model, weights


def backbone_input(name: str) -> ImageSpec:
    if name.startswith(TIMM):
        return Timm(name.removeprefix(TIMM), pretrained=False).input
    if name not in NAMES:
        raise OptionError(
            f"--set backbone={name} is no backbone.{did_you_mean(name, NAMES)} Use {TIMM}NAME or "
            f"one of: {', '.join(NAMES)}."
        )
    return GRAY_48 if name == "small" else _PAPER_INPUT


def make_backbone(name: str, *, pretrained: bool = False) -> Backbone:
    """Only timm's have pretrained weights of their own."""
    if name.startswith(TIMM):
        return Timm(name.removeprefix(TIMM), pretrained=pretrained)
    return (
        IrNet(_IR_UNITS[name]) if name in _IR_UNITS else Small() if name == "small" else MobileNet()
    )
