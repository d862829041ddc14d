"""How samples become what a network takes: images, clips, skeletons or several of these."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from affectbench.core.parallel import batches
from affectbench.core.progress import track
from affectbench.core.samples import Sample
from affectbench.training.recipe import Recipe

Arrays = dict[str, torch.Tensor]
_CHUNK_BYTES = 2**24


class Feed(ABC):
    """Turns samples into a network's input: `stacked` once, and `network_input` at each step."""

    bytes_kept = 2**31

    @abstractmethod
    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        """Compact tensors on the CPU, with a row per sample. It draws no random numbers."""

    @abstractmethod
    def network_input(self, batch: Arrays, device: torch.device, recipe: Recipe | None) -> Any:
        """The network's one argument. With a recipe it is for training, and is augmented."""


class SampleCache:
    """Prepared samples by row. A set too large for memory is prepared batch by batch instead."""

    def __init__(self, samples: Sequence[Sample], feed: Feed) -> None:
        self._samples, self._feed = samples, feed
        self._kept: Arrays | None = None
        size = sum(tensor.nbytes for tensor in feed.stacked(samples[:1]).values())
        if size * len(samples) <= feed.bytes_kept:
            chunks = batches(samples, max(1, min(512, _CHUNK_BYTES // size)))
            parts = [feed.stacked(chunk) for chunk in track(chunks, "Preparing")]
            self._kept = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    @property
    def in_memory(self) -> bool:
        return self._kept is not None

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, rows: torch.Tensor) -> Arrays:
        if self._kept is not None:
            return {name: tensor[rows] for name, tensor in self._kept.items()}
        return self._feed.stacked([self._samples[row] for row in rows.tolist()])
