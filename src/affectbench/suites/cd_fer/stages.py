"""The settings and the two stages that methods subclass: on the source, and on both domains."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from affectbench.core.errors import ModelError
from affectbench.core.samples import Sample
from affectbench.suites.cd_fer.heads import CrossDomainNetwork, Faces, Outputs
from affectbench.training.devices import computing_in, send
from affectbench.training.feeds import Arrays, Feed, SampleCache, pinned_arrays
from affectbench.training.optimizers import optimizers_of
from affectbench.training.recipe import Recipe
from affectbench.training.supervised import Supervised

_SURVEY_BATCH = 128


class AdaptationRecipe(Recipe):
    """A method's settings: plain keys for its own stage, `source_` keys for the one before."""

    backbone: str = "small"
    weights: Path | None = None
    start: Path | None = None
    size: Annotated[int, Field(ge=32)] | None = None
    local: bool = True
    strength: NonNegativeFloat = 1.0
    epochs: PositiveInt = 60
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: PositiveFloat = 1e-4
    new_layer_factor: PositiveFloat = 10.0
    weight_decay: NonNegativeFloat = 2e-4
    schedule: Literal["constant", "cosine", "trapezoid", "step"] = "step"
    step_epochs: PositiveInt = 20
    warp: Annotated[float, Field(ge=0, le=3)] = 1.0
    source_epochs: NonNegativeInt = 0
    source_learning_rate: PositiveFloat = 1e-4
    source_weight_decay: NonNegativeFloat = 2e-4
    source_step_epochs: PositiveInt = 20

    def for_source_stage(self) -> Self:
        keys = ("epochs", "learning_rate", "weight_decay", "step_epochs")
        return self.changed({key: getattr(self, f"source_{key}") for key in keys})


def shuffled_batches(rows: torch.Tensor, steps: int, size: int) -> torch.Tensor:
    """Steps × size of these rows. When they run out they start again, in a new order."""
    rounds = -(-steps * size // len(rows))
    order = torch.cat([torch.randperm(len(rows)) for _ in range(rounds)])
    return rows[order[: steps * size]].view(steps, size)


def balanced_batches(labels: torch.Tensor, steps: int, each: int) -> torch.Tensor:
    """Each batch has `each` rows of every class that occurs."""
    members = [(labels == label).nonzero()[:, 0] for label in sorted(set(labels.tolist()))]
    return torch.cat([shuffled_batches(rows, steps, each) for rows in members], dim=1)


class SourceStage(Supervised):
    """Source-only training. The loss is that of both heads, plus `strength` times `source_term`.

    Tensors in `memory` are checkpointed, and come back on the CPU.
    """

    name = "source"
    reads_target = False
    network: CrossDomainNetwork
    recipe: AdaptationRecipe

    def __init__(
        self,
        network: CrossDomainNetwork,
        source: Sequence[Sample],
        target: Sequence[Sample],
        classes: Sequence[str],
        feed: Feed,
        recipe: AdaptationRecipe,
    ) -> None:
        super().__init__(network, source, classes, feed, recipe)
        self.classes = len(classes)
        self.memory: dict[str, torch.Tensor] = {}
        if self.reads_target:
            if not target:
                raise ModelError(
                    "This method adapts to unlabelled target images, and there are none here. "
                    "Run it on a cross-domain benchmark, such as custom/cross-domain."
                )
            self.target = self.cached(target)
        faster = recipe.changed({"learning_rate": recipe.learning_rate * recipe.new_layer_factor})
        new = [w for n, w in network.features.named_parameters() if not n.startswith("backbone.")]
        self.feature_optimizers = [
            *optimizers_of(network.features.backbone.parameters(), recipe),
            *optimizers_of(new, faster),
        ]
        self.head_optimizers = optimizers_of(network.heads.parameters(), faster)
        self.optimizers = [*self.feature_optimizers, *self.head_optimizers]
        self.prepare()

    def prepare(self) -> None:
        """Runs when the stage is made, before any checkpoint is restored."""

    @property
    def steps(self) -> int:
        return max(1, len(self.sample_cache) // self.recipe.batch_size)

    def batches_of(self, cache: SampleCache) -> torch.Tensor:
        return shuffled_batches(torch.arange(len(cache)), self.steps, self.recipe.batch_size)

    def plan_epoch(self) -> Sequence[Any]:
        return list(self.batches_of(self.sample_cache))

    def fed(self, arrays: Arrays) -> Any:
        return self.feed.network_input(arrays, self.device, self.recipe)

    def features(self, faces: Faces) -> Any:
        """Only these are computed in half precision."""
        with computing_in(self.recipe.training_precision, self.device):
            return self.network.features(faces)

    def outputs(self, arrays: Arrays) -> Any:
        faces = self.fed(arrays)
        return self.network.heads(self.features(faces), faces.source)

    @torch.no_grad()
    def survey(self, cache: SampleCache, *, augment: bool = False) -> Iterator[Outputs]:
        """The outputs for a whole domain, in order and in parts. For use in `begin_epoch`."""
        self.network.eval()
        for arrays in cache.in_parts(_SURVEY_BATCH):
            faces = self.feed.network_input(arrays, self.device, self.recipe if augment else None)
            yield self.network.heads(self.features(faces), faces.source)

    def surveyed_features(self, *, augment: bool = False) -> list[torch.Tensor]:
        """Of the source, and of the target."""
        return [
            torch.cat([part.features for part in self.survey(cache, augment=augment)])
            for cache in (self.sample_cache, self.target)
        ]

    def class_loss(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor:
        loss = self.objective.loss(source.logits, labels)
        if source.auxiliary is None:
            return loss
        return loss + self.objective.loss(source.auxiliary, labels)

    def source_term(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor | float:
        return 0.0

    def loss(self, batch: Any) -> torch.Tensor:
        source, labels = self.outputs(batch[0]), send(batch[1], self.device)
        term = self.source_term(source, labels)
        return self.class_loss(source, labels) + self.recipe.strength * term

    def state(self) -> dict[str, Any]:
        return super().state() | {"memory": self.memory}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.memory = state["memory"]


class TwoDomainStage(SourceStage):
    """A stage in which source and target faces pass the network together. Define `term`.

    An epoch lasts as long as the larger domain. `target_rows` says which faces the present
    batch has of `target`.
    """

    name = "adaptation"
    reads_target = True
    target_rows: torch.Tensor

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        """What the method adds to the class loss. `labels` are the source's."""
        raise ModelError(f"{type(self).__name__} must define term(self, source, target, labels).")

    @property
    def steps(self) -> int:
        return max(super().steps, len(self.target) // self.recipe.batch_size)

    def epoch_figures(self) -> dict[str, Any]:
        return super().epoch_figures() | {"adaptation_steps": self.steps}

    def balanced(self, labels: torch.Tensor) -> torch.Tensor:
        return balanced_batches(labels, self.steps, max(2, self.recipe.batch_size // self.classes))

    def source_batches(self) -> torch.Tensor:
        return self.batches_of(self.sample_cache)

    def target_batches(self) -> torch.Tensor:
        return self.batches_of(self.target)

    def plan_epoch(self) -> Sequence[Any]:
        return list(zip(self.source_batches(), self.target_batches(), strict=True))

    def load(self, planned: Any) -> Any:
        source, target = self.sample_cache[planned[0]], self.target[planned[1]]
        both = {name: torch.cat([source[name], target[name]]) for name in source}
        return pinned_arrays(both, self.device), self.labels[planned[0]], planned[1]

    def loss(self, batch: Any) -> torch.Tensor:
        both, labels = self.outputs(batch[0]), send(batch[1], self.device)
        self.target_rows = batch[2]
        source, target = both[: len(labels)], both[len(labels) :]
        term = self.term(source, target, labels) + self.source_term(source, labels)
        return self.class_loss(source, labels) + self.recipe.strength * term
