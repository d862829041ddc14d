"""Light networks on the optical flow from onset to apex, which train on a processor."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import OptionError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.registry import CORE, require
from affectbench.core.samples import Sample
from affectbench.models.torch.clip_models import ClipClassifier
from affectbench.suites.micro.flow import DESCRIPTION, Field
from affectbench.suites.micro.networks import (
    PICTURES,
    FlowFeed,
    OffApexNetwork,
    source_of,
    ststnet,
    with_joined_streams,
)
from affectbench.suites.micro.sheets import CODES
from affectbench.training.feeds import Feed
from affectbench.training.recipe import Recipe

_COMPOSITE = ("casme2:all", "samm:all", "smic:all")
_ADAM: dict[str, Any] = {"weight_decay": 0, "schedule": "constant", "flip": False}


class FlowClassifier(ClipClassifier):
    """A network on batch × (u, v, strain) × side × side. Of `input`, only the side counts."""

    input = ImageSpec((28, 28))
    inputs = ("onset", "image", "flow")
    batch_size = 256
    least_size = 14
    _convolves_in_3d = False
    flow: str | None = None  # What the weights were trained on, where that is known.
    _built_with: tuple[str, ...] = ("flow",)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        require(CORE, "cv2")
        for key in ("warp", "light", "erase"):
            if getattr(self.recipe, key):
                raise OptionError(f"--set {key} is for pictures. A flow can only be flipped.")
        self._known: dict[str, Field] | None = None

    @property
    def feed(self) -> Feed:
        return FlowFeed(self._spec.size[0], self._known, self.flow)

    @property
    def choices(self) -> dict[str, str]:
        side = self._spec.size[0]
        described = f"the data's flow pictures, or else {DESCRIPTION}, scaled per clip"
        return super().choices | {"input": f"{side}×{side}: {described}"}

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        # Reading the validation frames again after each epoch would take longer than the epoch.
        self._known, self.flow = {}, source_of(train[0])
        super().fit(train, validation, adapt, context)
        self._known = None


class StstNet(FlowClassifier):
    """The optimiser, rate, epochs and batch size are those of its authors' PyTorch version."""

    recipe = Recipe(
        **_ADAM, epochs=800, batch_size=256, learning_rate=5e-5, training_precision="fp32"
    )
    padding = 2
    _built_with = ("flow", "padding")
    trained_on: tuple[str, ...] = ()

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | {"padding": str(self.padding)}

    def build(self, classes: int) -> nn.Module:
        return ststnet(classes, self.padding)

    def _take(self, weights: dict[str, torch.Tensor], classes: Sequence[str]) -> None:
        if "conv1.weight" in weights:  # Saved by the authors' script.
            weights, self.flow = with_joined_streams(weights), PICTURES
            if not classes and len(weights.get("7.bias", ())) == len(CODES):
                classes, self.trained_on = list(CODES.values()), _COMPOSITE
        super()._take(weights, classes)


class OffApexNet(FlowClassifier):
    """The recipe is ours."""

    recipe = Recipe(**_ADAM, epochs=60, batch_size=32, learning_rate=1e-4)

    def build(self, classes: int) -> nn.Module:
        return OffApexNetwork(classes)
