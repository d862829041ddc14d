"""Faces, skeletons and backgrounds as tensors, any of which a sample may lack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Pixels, Sample
from affectbench.preprocess.gait_features import (
    FEATURES,
    PARENTS,
    POSTURE_FEATURES,
    affective_features,
    centred,
)
from affectbench.preprocess.images import resized
from affectbench.preprocess.streams import STREAM_INPUTS
from affectbench.suites.emersk.networks import Stream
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
