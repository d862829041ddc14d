"""How samples become what a network takes: images, clips, skeletons or several of these."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import torch

from affectbench.core.errors import ModelError
from affectbench.core.parallel import is_ours, loader_count, map_ahead
from affectbench.core.progress import progress
from affectbench.core.samples import Sample
from affectbench.training.devices import pinned
from affectbench.training.recipe import Recipe

Arrays = dict[str, torch.Tensor]
_CHUNK_BYTES = 2**24


class Feed(ABC):
    """Turns samples into a network's input: `stacked` once, and `network_input` at each step."""

    bytes_kept = 2**31

    @property
    def thread_safe(self) -> bool:
        """Whether several threads may call `stacked` at once. A subclass may set it to True."""
        return is_ours(self.stacked)

    @abstractmethod
    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        """Compact tensors on the CPU, with a row per sample. It draws no random numbers."""

    @abstractmethod
    def network_input(self, batch: Arrays, device: torch.device, recipe: Recipe | None) -> Any:
        """The network's one argument. With a recipe it is for training, and is augmented."""


def pinned_arrays(arrays: Arrays, device: torch.device) -> Arrays:
    return {name: pinned(tensor, device) for name, tensor in arrays.items()}


class PreparedSamples(tuple[Sample, ...]):
    """A batch of samples that a loader has stacked already, for the model `owner`."""

    owner: object
    arrays: Arrays


class SampleCache:
    """Prepared samples by row. A set too large for memory is prepared batch by batch instead."""

    def __init__(self, samples: Sequence[Sample], feed: Feed) -> None:
        self._samples, self._feed = samples, feed
        self._kept: Arrays | None = None
        size = sum(tensor.nbytes for tensor in self._stacked(samples[:1]).values())
        if size * len(samples) <= feed.bytes_kept:
            self._kept = self._prepared(max(1, min(512, _CHUNK_BYTES // size)))

    def _prepared(self, chunk: int) -> Arrays:
        kept: Arrays = {}
        with progress("Preparing", len(self)) as advance:
            for index, part in enumerate(self.in_parts(chunk)):
                kept = kept or {n: t.new_empty(len(self), *t.shape[1:]) for n, t in part.items()}
                for name, tensor in part.items():
                    kept[name][index * chunk :][:chunk] = tensor
                advance(min(chunk, len(self) - index * chunk))
        return kept

    @property
    def loaders(self) -> int:
        """The threads that are worth asking for rows at once."""
        return loader_count() if self._feed.thread_safe and not self.in_memory else 1

    def in_parts(self, size: int) -> Iterator[Arrays]:
        """All rows in order, prepared ahead."""
        rows = torch.split(torch.arange(len(self)), size)
        if self.in_memory:
            yield from map(self.__getitem__, rows)
            return
        with closing(map_ahead(self.__getitem__, rows, self.loaders)) as parts:
            yield from parts

    @property
    def in_memory(self) -> bool:
        return self._kept is not None

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, rows: torch.Tensor) -> Arrays:
        if self._kept is not None:
            return {name: tensor[rows] for name, tensor in self._kept.items()}
        return self._stacked([self._samples[row] for row in rows.tolist()])

    def _stacked(self, samples: Sequence[Sample]) -> Arrays:
        arrays = self._feed.stacked(samples)
        parts = arrays.values() if isinstance(arrays, dict) else [None]
        if not all(torch.is_tensor(part) and part.shape[:1] == (len(samples),) for part in parts):
            raise ModelError(
                f"{type(self._feed).__name__}.stacked must return a dict of tensors, each with a "
                "row per sample."
            )
        return arrays
