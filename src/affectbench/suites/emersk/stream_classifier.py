"""What networks on face, posture, gait and context share: any of these may be missing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from torch import nn

from affectbench.core.errors import InputError, SampleError, counted
from affectbench.core.image_spec import ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.parallel import batches
from affectbench.core.progress import say
from affectbench.core.samples import Sample
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.weights import load_weights
from affectbench.preprocess.streams import STREAM_INPUTS
from affectbench.suites.emersk.feed import POSTURE_FRAMES, StreamFeed, stream_input
from affectbench.suites.emersk.networks import MinMaxScaling
from affectbench.training.recipe import Recipe


class StreamRecipe(Recipe):
    gait_frames: PositiveInt = 240


def no_stream(streams: Sequence[str]) -> SampleError:
    """An answer that counts as wrong, and is tallied."""
    return SampleError("no_stream", f"it has none of the model's streams ({', '.join(streams)})")


class StreamClassifier(TorchClassifier):
    """A network on several streams.

    `build` makes it for `trained`: the `chosen` streams that some training sample had.
    It keeps a module for each in `streams`.
    """

    recipe: StreamRecipe = StreamRecipe()
    chosen: tuple[str, ...] = tuple(STREAM_INPUTS)
    trained: tuple[str, ...] = ()
    pictures: Mapping[str, ImageSpec] = {}
    adapts = False
    takes_benchmark_input = False

    @property
    def used(self) -> tuple[str, ...]:
        return tuple(name for name in self.chosen if name in self.trained or not self.trained)

    @property
    def inputs(self) -> Sequence[str]:
        return [STREAM_INPUTS[name] for name in self.used]

    @property
    def feed(self) -> StreamFeed:
        return StreamFeed(self.trained, self.used, self.pictures, self.recipe.gait_frames)

    @property
    def choices(self) -> dict[str, str]:
        forms = {name: spec.describe() for name, spec in self.pictures.items()} | {
            "posture": f"{POSTURE_FRAMES} evenly spaced frames",
            "gait": f"the middle {self.recipe.gait_frames} frames, and features of all",
        }
        described = "; ".join(f"{name}: {forms[name]}" for name in self.used)
        return {"input": described, "precision": self.recipe.precision}

    def has_stream(self, sample: Sample) -> bool:
        return any(stream_input(sample, name) is not None for name in self.used)

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        usable = [sample for sample in train if self.has_stream(sample)]
        if len(usable) < 2:
            raise InputError(
                f"Of {counted(len(train), 'training sample')}, {len(usable)} can be read by the "
                f"model's streams ({', '.join(self.used)}). Choose other streams or other data."
            )
        if len(usable) < len(train):
            say(f"{counted(len(train) - len(usable), 'training sample')} had no usable stream.")
        self.trained = tuple(
            name for name in self.used if any(stream_input(s, name) is not None for s in usable)
        )
        super().fit(usable, validation, adapt, context)

    def _use_for(self, classes: Sequence[str]) -> None:
        """The network's shape depends on its streams. Fine-tuning keeps them, but no head."""
        network, kept = self.build(len(classes)), tuple(f"streams.{s}." for s in self.trained)
        if self.network is not None:
            weights = self.network.state_dict()
            load_weights(network, weights, "the trained model", lambda n: n.startswith(kept))
        self.use(network, classes)

    def _give_first_weights(self, train: Sequence[Sample]) -> None:
        for name in self.trained:
            for layer in self._network.get_submodule(f"streams.{name}").modules():
                if isinstance(layer, MinMaxScaling):
                    layer.fit(self._features(train, name))

    def _features(self, samples: Sequence[Sample], stream: str) -> torch.Tensor:
        parts = (self.feed.arrays(chunk, stream) for chunk in batches(samples, 256))
        return torch.cat([torch.from_numpy(part["features"][part["present"]]) for part in parts])

    def _predict_with(self, network: nn.Module, precision: str, samples: Sequence[Sample]) -> Any:
        rows = zip(samples, super()._predict_with(network, precision, samples), strict=True)
        return [row if self.has_stream(sample) else no_stream(self.used) for sample, row in rows]

    def _description(self) -> dict[str, Any]:
        return {"streams": self.trained}

    def _read_description(self, description: dict[str, Any], folder: Path) -> None:
        self.trained, self.network = tuple(description["streams"]), None
        if not self.used:
            raise InputError(
                f"{folder} has trained weights for {', '.join(self.trained)}, and none for "
                f"{', '.join(self.chosen)}. Choose among those with --set streams."
            )
