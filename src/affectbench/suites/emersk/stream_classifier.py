"""What networks on face, posture, gait and context share: any of these may be missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import nn

from affectbench.core.errors import ModelError, SampleError, counted
from affectbench.core.image_spec import ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.parallel import batches
from affectbench.core.progress import say
from affectbench.core.samples import Pixels, Sample
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.weights import load_weights
from affectbench.preprocess.images import resized
from affectbench.suites.emersk.networks import MinMaxScaling, Stream
from affectbench.suites.emersk.people import STREAM_INPUTS
from affectbench.suites.emersk.skeletons import (
    FEATURES,
    PARENTS,
    POSTURE_FEATURES,
    affective_features,
    centred,
)
from affectbench.training.devices import send
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.image_feed import augmented, standardised, to_unit_range
from affectbench.training.recipe import Recipe

POSTURE_FRAMES = 16


def stream_input(sample: Sample, stream: str) -> Any:
    """None where the sample lacks it. A skeleton without frames is none."""
    value = sample.input(STREAM_INPUTS[stream])
    return None if value is None or not len(value) else value


def faces_of(sample: Sample) -> Sequence[Pixels]:
    """The face in several frames of a clip, else the one face, else none."""
    if (several := sample.input("faces")) is not None:
        return list(several)
    return [] if (one := stream_input(sample, "face")) is None else [one]


@dataclass(frozen=True)
class StreamFeed(Feed):
    """The feed of a network on `streams`. Those not `used` are missing from every sample.

    A sample's features are the mean over its faces, for which there are `face_frames` places.
    """

    streams: Sequence[str]
    used: Sequence[str]
    pictures: Mapping[str, ImageSpec]
    gait_frames: int
    face_frames: int = 1

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        return {
            f"{stream}.{name}": torch.from_numpy(array)
            for stream in self.streams
            for name, array in self.arrays(samples, stream).items()
        }

    def arrays(self, samples: Sequence[Sample], stream: str) -> dict[str, Any]:
        """One stream, with rows of zeros for the samples that lack it."""
        spec = self.pictures.get(stream)
        if spec and stream == "face" and self.face_frames > 1:
            return self._faces(samples, spec)
        inputs = (stream_input(s, stream) if stream in self.used else None for s in samples)
        # Resized one by one, since a stream may be a whole photo.
        given = [resized(one, spec) if spec and one is not None else one for one in inputs]
        present = np.array([value is not None for value in given])
        if spec:
            values = _blank(spec, len(given))
            if present.any():
                values[present] = [value for value in given if value is not None]
            return {"present": present, "values": values}
        return {"present": present} | self._skeletons(given, moving=stream == "gait")

    def _faces(self, samples: Sequence[Sample], spec: ImageSpec) -> dict[str, Any]:
        values = _blank(spec, len(samples), self.face_frames)
        filled = np.zeros(values.shape[:2], bool)
        for row, sample in enumerate(samples):
            for place, face in enumerate(faces_of(sample)):
                values[row, place], filled[row, place] = resized(face, spec), True
        return {"present": filled[:, 0].copy(), "values": values, "filled": filled}

    def _skeletons(self, given: Sequence[Any], *, moving: bool) -> dict[str, Any]:
        frames, count = (
            (self.gait_frames, FEATURES) if moving else (POSTURE_FRAMES, POSTURE_FEATURES)
        )
        values = np.zeros((len(given), frames, len(PARENTS), 3), np.float32)
        features = np.zeros((len(given), count), np.float32)
        length = np.zeros(len(given), np.int64)
        for row, skeletons in enumerate(given):
            if skeletons is None:
                continue
            joints = skeletons.reshape(-1, len(PARENTS), 3)
            if moving:
                kept = joints[max(0, len(joints) - frames) // 2 :][:frames]
            else:
                kept = joints[(np.arange(frames) * 2 + 1) * len(joints) // (2 * frames)]
            values[row, : len(kept)], length[row] = centred(kept), len(kept)
            features[row] = affective_features(joints)[:count]
        return {"values": values, "features": features, "length": length}

    def network_input(
        self, batch: Arrays, device: torch.device, recipe: Recipe | None
    ) -> dict[str, Stream]:
        fed: dict[str, Stream] = {stream: {} for stream in self.streams}
        for key, tensor in batch.items():
            stream, name = key.split(".")
            rows = tensor if name == "present" else tensor[batch[f"{stream}.present"]]
            if name == "filled":
                name, rows = "shares", _shares(rows)
            elif name == "values" and f"{stream}.filled" in batch:
                rows = tensor[batch[f"{stream}.filled"]]
            fed[stream][name] = send(rows, device)
        for stream, own in fed.items():
            # Found here, because asking the device would wait for it.
            own["rows"] = send(batch[f"{stream}.present"].nonzero()[:, 0], device)
            if "length" in own:
                own["longest"] = batch[f"{stream}.length"].max()
            if stream in self.pictures and len(own["values"]):
                images = to_unit_range(own["values"], device)
                images = augmented(images, recipe) if recipe else images
                own["values"] = standardised(images, self.pictures[stream])
        return fed


def _blank(spec: ImageSpec, *counts: int) -> Pixels:
    return np.zeros((*counts, *spec.size, 1 if spec.color.startswith("gray") else 3), np.uint8)


def _shares(filled: torch.Tensor) -> torch.Tensor:
    """Samples × pictures: it averages the pictures of each sample."""
    owns = torch.arange(len(filled))[:, None] == filled.nonzero()[:, 0]
    return owns / owns.sum(dim=1, keepdim=True)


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
            raise ModelError(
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
            raise ModelError(
                f"{folder} has trained weights for {', '.join(self.trained)}, and none for "
                f"{', '.join(self.chosen)}. Choose among those with --set streams."
            )
