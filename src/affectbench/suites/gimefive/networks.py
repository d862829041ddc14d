"""The paper's networks with their recipe."""

from itertools import pairwise

import torch
from torch import nn

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.dropout import Dropout
from affectbench.networks.grad_cam import last_convolution
from affectbench.training.recipe import Recipe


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
            layers.append(Dropout(block_dropout))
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


class GiMeFive(TorchClassifier):
    """The paper's best model. The other rows of its table share this input and recipe."""

    input = ImageSpec((64, 64), "gray3", mean=IMAGENET_MEAN, std=IMAGENET_STD)
    recipe = Recipe(
        epochs=80,
        batch_size=16,
        optimizer="sgd",
        learning_rate=0.001,
        weight_decay=1e-4,
        schedule="constant",
        patience=15,
    )

    def build(self, classes: int) -> nn.Module:
        return gimefive(classes)

    def explained_layer(self, network: nn.Module) -> nn.Module:
        return last_convolution(network)  # As in the paper.


class GiMeFiveWithoutDropout(GiMeFive):
    def build(self, classes: int) -> nn.Module:
        return gimefive(classes, block_dropout=0)


class GiMeFiveWithExcitation(GiMeFive):
    def build(self, classes: int) -> nn.Module:
        return gimefive(classes, block_dropout=0, excitation=True)


class GiMeFiveBaseline(GiMeFive):
    def build(self, classes: int) -> nn.Module:
        return gimefive(classes, blocks=4)


class GiMeFiveVgg(GiMeFive):
    def build(self, classes: int) -> nn.Module:
        return gimefive_vgg(classes)


class ResNet(GiMeFive):
    """As the paper's authors build it: no max-pool after the stem, and torch's first weights."""

    architecture: str
    stem_pool = False
    _built_with = ("stem_pool",)

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | ({} if self.stem_pool else {"stem": "without max-pool"})

    def build(self, classes: int) -> nn.Module:
        from torchvision.models import get_model

        network: nn.Module = get_model(self.architecture, num_classes=classes)
        if not self.stem_pool:
            network.maxpool = nn.Identity()
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
        return network


class ResNet18(ResNet):
    architecture = "resnet18"


class ResNet34(ResNet):
    architecture = "resnet34"
