"""What a network's outputs are trained towards. Each answer kind names its own objective."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch

from affectbench.core.errors import InputError
from affectbench.core.kinds import outputs_by_kind
from affectbench.core.samples import Sample
from affectbench.training.devices import send
from affectbench.training.recipe import Recipe


class Objective(ABC):
    """`targets` has a row per training sample, for the outputs `classes`."""

    targets: torch.Tensor

    @abstractmethod
    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        """Read the targets of the samples."""

    @abstractmethod
    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """A batch's loss, from the network's raw outputs."""

    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        """From the network's raw outputs to what the model answers."""
        return outputs


def _parts(classes: Sequence[str]) -> list[tuple[type[Objective], list[int]]]:
    """Each kind's objective, with the positions of its outputs."""
    parts = []
    for kind, positions in outputs_by_kind(classes).items():
        if kind.objective is None:
            raise InputError(f"No network can learn {classes[positions[0]]}. Use a ready model.")
        parts.append((pkgutil.resolve_name(kind.objective), positions))
    return parts


class _Joint(Objective):
    """The sum of several kinds' losses. Its targets are row numbers into theirs."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        self.targets = torch.arange(len(samples))
        self._parts = [
            (part(samples, [classes[index] for index in positions], recipe), positions)
            for part, positions in _parts(classes)
        ]

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses = []
        for part, positions in self._parts:
            part.targets = send(part.targets, outputs.device)
            own = outputs[:, send(torch.tensor(positions), outputs.device)]
            losses.append(part.loss(own, part.targets[targets]))
        return torch.stack(losses).sum()


def make_objective(samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> Objective:
    (first, _), *others = _parts(classes)
    return (_Joint if others else first)(samples, classes, recipe)


def activation(classes: Sequence[str]) -> Callable[[torch.Tensor], torch.Tensor]:
    """Each kind's activation on its own outputs, such as a softmax on the classes alone."""
    parts = _parts(classes)
    if len(parts) == 1:
        return parts[0][0].activation
    taken = [index for _, positions in parts for index in positions]
    back = sorted(range(len(taken)), key=taken.__getitem__)

    def each(outputs: torch.Tensor) -> torch.Tensor:
        return torch.cat([part.activation(outputs[:, own]) for part, own in parts], dim=1)[:, back]

    return each
