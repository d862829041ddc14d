"""The built-in networks with their recipes."""

from typing import Any

from torch import nn

from affectbench.core.errors import InputError
from affectbench.core.image_spec import GRAY_48, IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.explain.grad_cam import last_convolution
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.compact import compact
from affectbench.networks.gimefive import gimefive, gimefive_vgg
from affectbench.training.recipe import Recipe

_MOST_WIDTH = 8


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


class Compact(TorchClassifier):
    """Ours. docs/results.md gives its score."""

    input = GRAY_48
    recipe = Recipe(
        epochs=36,
        batch_size=128,
        optimizer="muon",
        learning_rate=0.02,
        weight_decay=0.05,
        schedule="trapezoid",
        validation_share=0.04,
        label_smoothing=0.1,
        warp=1.2,
        light=1.0,
        erase=0.4,
        views=4,
    )

    width = 1.0

    def __init__(self, device: str = "auto", width: float | None = None, **settings: Any) -> None:
        super().__init__(device, **settings)
        if width is not None:
            if type(width) not in (int, float) or not 0 < width <= _MOST_WIDTH:
                raise InputError(f"--set width takes a number above 0, up to {_MOST_WIDTH}.")
            self.width = width

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({} if self.width == 1 else {"width": self.width})

    def build(self, classes: int) -> nn.Module:
        return compact(classes, self.width)
