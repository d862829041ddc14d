"""What a network's outputs are trained towards. An objective is registered by its kind's name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch.nn import functional

from affectbench.core import registry
from affectbench.core.action_units import unit_number
from affectbench.core.errors import ModelError
from affectbench.core.samples import Sample
from affectbench.kinds.action_units.metrics import UNKNOWN
from affectbench.kinds.catalog import outputs_by_kind
from affectbench.kinds.multi_label import LISTS, label_table
from affectbench.training.devices import send
from affectbench.training.recipe import Recipe

_NO_SPREAD = 1e-8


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


def balanced_weights(labels: torch.Tensor, classes: int) -> torch.Tensor:
    """Weights that give each class present the same total, and average one over the samples."""
    counts = torch.bincount(labels, minlength=classes)
    return torch.where(counts > 0, len(labels) / (counts * torch.count_nonzero(counts)), 0.0)


class ClassObjective(Objective):
    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return outputs.softmax(dim=1)

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        self.targets = torch.tensor([classes.index(sample.label or "") for sample in samples])
        self._smoothing, self._weights = recipe.label_smoothing, torch.ones(len(classes))
        if recipe.class_weights == "balanced":
            self._weights = balanced_weights(self.targets, len(classes))

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses = functional.cross_entropy(
            outputs, targets, reduction="none", label_smoothing=self._smoothing
        )
        return (losses * send(self._weights, outputs.device)[targets]).mean()


class UnitObjective(Objective):
    """A unit that the gold leaves unknown teaches nothing."""

    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return outputs.sigmoid()

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        self.targets = self._marks(samples, classes)
        self._smoothing, self._present_weight = recipe.label_smoothing, torch.ones(len(classes))
        if recipe.class_weights == "balanced":
            absent, present = ((self.targets == code).sum(dim=0).clamp(min=1) for code in (0, 1))
            self._present_weight = absent / present

    def _marks(self, samples: Sequence[Sample], classes: Sequence[str]) -> torch.Tensor:
        numbers, coded = (
            [unit_number(name) for name in classes],
            [s.target.action_units for s in samples],
        )
        if not any(coded):
            raise ModelError("Classes named like action units are trained under custom/au.")
        return torch.tensor(
            [
                [
                    UNKNOWN if not units or n in units.unknown else n in units.present
                    for n in numbers
                ]
                for units in coded
            ],
            dtype=torch.int8,
        )

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        known = targets != UNKNOWN
        smoothed = (targets == 1) * (1 - self._smoothing) + self._smoothing / 2
        weights = send(self._present_weight, outputs.device)
        losses = functional.binary_cross_entropy_with_logits(
            outputs, smoothed, reduction="none", pos_weight=weights
        )
        return (losses * known).sum() / known.sum().clamp(min=1)


class MultiLabelObjective(UnitObjective):
    def _marks(self, samples: Sequence[Sample], classes: Sequence[str]) -> torch.Tensor:
        lists = ((sample.target.values or {})[LISTS] for sample in samples)
        return torch.tensor(label_table(lists, classes), dtype=torch.int8)


class ValuesObjective(Objective):
    """The squared error plus one minus the batch's CCC, which keeps answers from shrinking."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> None:
        if not all(sample.target.values for sample in samples):
            raise ModelError(f"{', '.join(classes)} are trained under custom/valence-arousal.")
        rows = [[(sample.target.values or {})[name] for name in classes] for sample in samples]
        self.targets = torch.tensor(rows, dtype=torch.float32)

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        error = (outputs - targets).square().mean(dim=0)
        covariance = ((outputs - outputs.mean(dim=0)) * (targets - targets.mean(dim=0))).mean(dim=0)
        # 1 - CCC is the squared error over what it would be without any covariance.
        return (error + error / (error + 2 * covariance + _NO_SPREAD)).mean()


class IntensityObjective(ValuesObjective):
    """Answers stay within 0 to 5."""

    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return 5 * outputs.sigmoid()

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return super().loss(self.activation(outputs), targets)


class DimensionsObjective(ValuesObjective):
    """Outputs of -1 and 1 stand for 1 and 10. A whole loss would drown that of the labels."""

    @staticmethod
    def activation(outputs: torch.Tensor) -> torch.Tensor:
        return 5.5 + 4.5 * outputs

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return super().loss(outputs, (targets - 5.5) / 4.5) / 10


def _parts(classes: Sequence[str], kinds: Sequence[str]) -> list[tuple[type[Objective], list[int]]]:
    """Each kind's objective, with the positions of its outputs."""
    parts = []
    for kind, names in outputs_by_kind(classes, kinds).items():
        if kind not in registry.names("objectives"):
            raise ModelError(f"No network can learn {names[0]}. Use a ready model.")
        parts.append((registry.load("objectives", kind), [*map(classes.index, names)]))
    return parts


class _Joint(Objective):
    """The sum of several kinds' losses. Its targets are row numbers into theirs."""

    def __init__(self, parts: Sequence[tuple[Objective, list[int]]]) -> None:
        self._parts, self.targets = parts, torch.arange(len(parts[0][0].targets))

    def loss(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses = []
        for part, positions in self._parts:
            part.targets = send(part.targets, outputs.device)
            own = outputs[:, send(torch.tensor(positions), outputs.device)]
            losses.append(part.loss(own, part.targets[targets]))
        return torch.stack(losses).sum()


def make_objective(
    samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe, kinds: Sequence[str] = ()
) -> Objective:
    parts = [
        (part(samples, [classes[index] for index in positions], recipe), positions)
        for part, positions in _parts(classes, kinds)
    ]
    return _Joint(parts) if parts[1:] else parts[0][0]


def activation(
    classes: Sequence[str], kinds: Sequence[str] = ()
) -> Callable[[torch.Tensor], torch.Tensor]:
    """Each kind's activation on its own outputs, such as a softmax on the classes alone."""
    parts = _parts(classes, kinds)
    if len(parts) == 1:
        return parts[0][0].activation
    taken = [index for _, positions in parts for index in positions]
    back = sorted(range(len(taken)), key=taken.__getitem__)

    def each(outputs: torch.Tensor) -> torch.Tensor:
        return torch.cat([part.activation(outputs[:, own]) for part, own in parts], dim=1)[:, back]

    return each
