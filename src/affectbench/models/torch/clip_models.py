"""Networks that take a whole clip. The recipes are ours: the DFME paper's are not confirmed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from torch import nn

from affectbench.core.errors import InputError
from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.core.samples import Sample
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.d3d import d3d
from affectbench.networks.i3d import i3d
from affectbench.networks.p3d import p3d
from affectbench.networks.r3d import r3d
from affectbench.networks.weights import load_all_but_head, read_weights
from affectbench.training.clip_feed import ClipFeed
from affectbench.training.feeds import Feed
from affectbench.training.recipe import Recipe

_KINETICS = ImageSpec((224, 224), mean=(0.4345, 0.4051, 0.3775), std=(0.2768, 0.2713, 0.2737))
_SGD: dict[str, Any] = {"epochs": 30, "optimizer": "sgd", "weight_decay": 1e-4, "schedule": "step"}


class ClipClassifier(TorchClassifier):
    """A network on clips. It takes batch × channels × time × height × width.

    `input` applies to every frame, and `size` changes its side. `weights` is a checkpoint to
    start from.
    """

    input: ImageSpec | None = ImageSpec((224, 224), mean=(0.5,), std=(0.5,))
    inputs: Sequence[str] = ("clip",)
    batch_size = 8
    least_size = 1
    _convolves_in_3d = True

    def __init__(
        self, size: int | None = None, weights: str | Path | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        if size is not None and (type(size) is not int or size < self.least_size):
            raise InputError(f"--set size={size}: give a whole number from {self.least_size}.")
        self._size = size
        self._start_file = None if weights is None else Path(str(weights)).expanduser()
        if self._start_file:
            self.files = [*(self.files or ()), self._start_file]
        self._resize()

    def _resize(self) -> None:
        if self._size:
            self.input = replace(self._spec, size=(self._size, self._size))

    @property
    def feed(self) -> Feed:
        return ClipFeed(self._spec)

    @property
    def choices(self) -> dict[str, str]:
        start = {"start": self._described_start} if self._start_file else {}
        return {"precision": self.recipe.precision} | start

    @cached_property
    def _described_start(self) -> str:
        """A run asks for this first, so unfit weights are refused before any clip is prepared."""
        digest = self._start_digest()
        self._load_start(self.build(2), 2)
        return f"the weights with digest {digest}, their head replaced"

    def _load_start(self, network: nn.Module, classes: int) -> None:
        if self._start_file:
            load_all_but_head(
                network, classes, read_weights(self._start_file), str(self._start_file)
            )

    def _give_first_weights(self, train: Sequence[Sample]) -> None:
        self._load_start(self._network, len(self.classes))

    def load(self, folder: Path) -> None:
        if self._start_file:
            self.files = type(self).files
        super().load(folder)
        self._resize()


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
