"""The built-in network for small grey faces, with its recipe."""

from typing import Any

from torch import nn

from affectbench.core.errors import InputError
from affectbench.core.image_spec import GRAY_48
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.compact import compact
from affectbench.training.recipe import Recipe

_MOST_WIDTH = 8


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
