"""Networks that take a whole clip."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from affectbench.core.errors import OptionError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.weights import load_all_but_head, load_weights, read_weights
from affectbench.training.feeds import Feed
from affectbench.training.image_feed import ClipFeed


class ClipClassifier(TorchClassifier):
    """A network on clips. It takes batch × channels × time × height × width.

    `input` applies to every frame, and `size` changes its side. `weights` is a checkpoint to
    start from. With `classes`, the names of its outputs in order, it is a ready model.
    """

    input: ImageSpec | None = ImageSpec((224, 224), mean=(0.5,), std=(0.5,))
    inputs: Sequence[str] = ("clip",)
    batch_size = 8
    least_size = 1
    _convolves_in_3d = True

    def __init__(
        self,
        size: int | None = None,
        weights: str | Path | None = None,
        classes: str | Sequence[str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if size is not None and (type(size) is not int or size < self.least_size):
            raise OptionError(f"--set size={size}: give a whole number from {self.least_size}.")
        self._size = size
        self._start_file = None if weights is None else Path(str(weights)).expanduser()
        if self._start_file:
            self.files = [*(self.files or ()), self._start_file]
        elif classes:
            raise OptionError("--set classes names a checkpoint's outputs. Add --set weights=FILE.")
        self._resize()
        # A trained model keeps these settings, and no longer needs the file.
        if self._start_file and self._start_file.is_file():
            names = classes.split(",") if isinstance(classes, str) else classes
            self._take(read_weights(self._start_file), [str(name).strip() for name in names])

    def _take(self, weights: dict[str, torch.Tensor], classes: Sequence[str]) -> None:
        """Unfit weights are refused here, before any clip is prepared."""
        self._start, self.pretrained = weights, bool(classes)
        if classes:
            self.use(self.build(len(classes)), classes)
            load_weights(self._network, weights, str(self._start_file))
        else:
            load_all_but_head(self.build(2), 2, weights, str(self._start_file))

    def _resize(self) -> None:
        if self._size:
            self.input = replace(self._spec, size=(self._size, self._size))

    @property
    def feed(self) -> Feed:
        return ClipFeed(self._spec)

    @property
    def choices(self) -> dict[str, str]:
        choices: dict[str, str] = {"precision": self.recipe.precision}
        if self._start_file and not self.pretrained:
            choices["start"] = (
                f"the weights with digest {self._start_digest()}, their head replaced"
            )
        return choices

    def _give_first_weights(self, train: Sequence[Sample]) -> None:
        if self._start_file:
            load_all_but_head(self._network, len(self.classes), self._start, str(self._start_file))

    def load(self, folder: Path) -> None:
        if self._start_file:
            self.files = type(self).files
        super().load(folder)
        self._resize()
