"""A function of a batch as a model. Its classes and input are given beside it."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from affectbench.core.errors import ModelError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.preprocess.images import Transform, require_transform, transformed


class BareFunction:
    """The function gets a batch of prepared pictures, and returns an answer for each."""

    inputs = ("image",)

    def __init__(
        self,
        function: Callable[[Any], Any],
        classes: Sequence[str] | None,
        input: Transform | None,
        output: str | None,
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__).strip("<>")
        if classes is None or input is None:
            raise ModelError(
                f"{self.name} does not say what it takes and gives. Add classes=[...] in the order "
                "of its outputs, and input=ImageSpec(...) or your transform."
            )
        require_transform(input, "input")
        self._function, self.classes, self.input, self.output = function, classes, input, output
        self.settings: dict[str, Any] = {}
        self.choices = {} if isinstance(input, ImageSpec) else {"input": "the user's transform"}

    def predict(self, samples: Sequence[Sample]) -> Any:
        return self._function(self._batch(samples))

    def _batch(self, samples: Sequence[Sample]) -> Any:
        each = transformed([sample.image for sample in samples], self.input)
        if isinstance(each, np.ndarray):
            return each
        torch = sys.modules.get("torch")
        return torch.stack(each) if torch and torch.is_tensor(each[0]) else np.stack(each)
