"""A stage of training: what a method defines, and the loop runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn


class Stage(ABC):
    """One phase of training. Its optimisers and `state` are checkpointed with the network.

    The loop seeds torch before `begin_epoch`, `plan_epoch` and each `update`, so a stage may draw
    random numbers freely there. `load` may run ahead on other threads, and must draw none.
    """

    name = "main"
    epochs: int
    patience = 0  # Epochs without a better score before the stage ends; 0 never ends it early.
    loads_ahead = True
    loaders = 1  # The threads that call `load` at once, if it loads ahead.

    def __init__(self, network: nn.Module, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        self.network, self.optimizers = network, optimizers

    def begin_epoch(self, epoch: int) -> None:  # noqa: B027
        """Runs once per epoch, also across a resume. Epochs count from 0."""

    @abstractmethod
    def plan_epoch(self) -> Sequence[Any]:
        """A light description of each batch, such as its row numbers."""

    @abstractmethod
    def load(self, planned: Any) -> Any:
        """The batch itself."""

    @abstractmethod
    def update(self, batch: Any, progress: float) -> torch.Tensor:
        """Take one step, `progress` of the way through the stage, and return the loss."""

    def epoch_figures(self) -> dict[str, Any]:
        """Further columns for the history's row of the epoch that has just ended."""
        return {}

    def state(self) -> dict[str, Any]:
        return {"optimizers": [optimizer.state_dict() for optimizer in self.optimizers]}

    def restore(self, state: dict[str, Any]) -> None:
        for optimizer, stored in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(stored)
            for weight, entries in optimizer.state.items():
                for name, value in entries.items():
                    # Fused optimisers walk a weight and its state in memory order, so they must
                    # agree on it, and a checkpoint has lost channels-last.
                    if torch.is_tensor(value) and value.shape == weight.shape:
                        entries[name] = torch.empty_like(weight).copy_(value)
