"""Light networks on the optical flow from onset to apex, which train on a processor."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from affectbench.core.errors import InputError
from affectbench.core.extras import CORE, require
from affectbench.core.fitting import FitContext
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.models.torch.clip_models import ClipClassifier
from affectbench.networks.flow_networks import OffApexNetwork, ststnet
from affectbench.preprocess import flow
from affectbench.training.feeds import Feed
from affectbench.training.flow_feed import FlowFeed
from affectbench.training.recipe import Recipe

_ADAM: dict[str, Any] = {"weight_decay": 0, "schedule": "constant", "flip": False}


class FlowClassifier(ClipClassifier):
    """A network on batch × (u, v, strain) × side × side. Of `input`, only the side counts."""

    input = ImageSpec((28, 28))
    inputs = ("onset", "image")
    batch_size = 256
    least_size = 14
    _convolves_in_3d = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        require(CORE, "cv2")
        for key in ("warp", "light", "erase"):
            if getattr(self.recipe, key):
                raise InputError(f"--set {key} is for pictures. A flow can only be flipped.")
        self._known: dict[str, flow.Field] | None = None

    @property
    def feed(self) -> Feed:
        return FlowFeed(self._spec.size[0], self._known)

    @property
    def choices(self) -> dict[str, str]:
        side = self._spec.size[0]
        described = f"{flow.DESCRIPTION}, reduced to {side}×{side}, scaled per clip"
        return super().choices | {"input": described}

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        # Reading the validation frames again after each epoch would take longer than the epoch.
        self._known = {}
        super().fit(train, validation, adapt, context)
        self._known = None


class StstNet(FlowClassifier):
    """The optimiser, rate, epochs and batch size are its authors'."""

    recipe = Recipe(**_ADAM, epochs=500, batch_size=256, learning_rate=5e-5)

    def build(self, classes: int) -> nn.Module:
        return ststnet(classes)


class OffApexNet(FlowClassifier):
    """The recipe is ours."""

    recipe = Recipe(**_ADAM, epochs=60, batch_size=32, learning_rate=1e-4)

    def build(self, classes: int) -> nn.Module:
        return OffApexNetwork(classes)
