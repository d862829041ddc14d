"""CADA and AGRA, which train against a discriminator of the domains."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from affectbench.suites.cd_fer.classifier import CrossDomainModel
from affectbench.suites.cd_fer.graphs import GraphAdapter, GraphSettings
from affectbench.suites.cd_fer.heads import DomainNorms, Faces, Heads, Outputs, linear
from affectbench.suites.cd_fer.stages import AdaptationRecipe, SourceStage, TwoDomainStage
from affectbench.training.devices import send
from affectbench.training.feeds import Arrays
from affectbench.training.optimizers import make_optimizers

_STEPS_TO_FORGET = 100  # After these, a running statistic no longer shows where it began.


def discriminator(width: int, hidden: int) -> nn.Sequential:
    """Gives the logit that a row comes from the source."""
    return nn.Sequential(
        *(linear(width, hidden), nn.LeakyReLU(0.2), nn.Dropout(0.5)),
        *(linear(hidden, hidden), nn.LeakyReLU(0.2), nn.Dropout(0.5)),
        linear(hidden, 1),
        nn.Flatten(0),
    )


def reversed_gradient(values: torch.Tensor, strength: float) -> torch.Tensor:
    """The same values, whose gradient is multiplied by −strength."""
    return values.detach() - strength * (values - values.detach())


class AdversarialRecipe(AdaptationRecipe):
    source_epochs: NonNegativeInt = 60
    weight_decay: NonNegativeFloat = 1e-3
    step_epochs: PositiveInt = 40
    adversary: Literal["cdan-entropy", "cdan", "dann"] = "cdan-entropy"
    discriminator_rate: PositiveFloat = 1e-3
    discriminator_step_epochs: PositiveInt = 20
    reversal_steps: PositiveInt = 10_000


def reversal(step: int, steps: int) -> float:
    return 2 / (1 + math.exp(-10 * step / steps)) - 1


def domain_loss(
    critic: nn.Module, outputs: Outputs, domain: float, adversary: str, strength: float
) -> torch.Tensor:
    """`domain` is 1 for the source and 0 for the target. `strength` is that of the reversal."""
    seen, shares = outputs.adapted, outputs.logits.softmax(dim=1)
    if adversary != "dann":
        seen = (shares.detach()[:, :, None] * seen[:, None, :]).flatten(1)
    logits = critic(reversed_gradient(seen, strength))
    losses = nn.functional.binary_cross_entropy_with_logits(
        logits, torch.full_like(logits, domain), reduction="none"
    )
    if adversary != "cdan-entropy":
        return losses.mean()
    entropy = -(shares * (shares + 1e-5).log()).sum(dim=1)
    weights = 1 + (-reversed_gradient(entropy, strength)).exp()
    return (weights * losses).sum() / weights.sum().detach()


class CadaStage(TwoDomainStage):
    """A discriminator on features and predictions, with sure predictions weighing more."""

    recipe: AdversarialRecipe

    def prepare(self) -> None:
        width, plain = self.network.features.width, self.recipe.adversary == "dann"
        critic = discriminator(width, 128) if plain else discriminator(width * self.classes, 512)
        self.critic = critic.to(self.device)
        recipe = self.recipe.changed({"learning_rate": self.recipe.discriminator_rate})
        [self.critic_optimizer] = make_optimizers(self.critic, recipe)
        self.optimizers = [*self.optimizers, self.critic_optimizer]
        self.memory["step"] = torch.tensor(0)

    def begin_epoch(self, epoch: int) -> None:
        if self.steps < _STEPS_TO_FORGET:
            for norms in self.network.heads.modules():
                if isinstance(norms, DomainNorms):
                    norms.measure(*self.surveyed_features())
        if (recipe := self.recipe).schedule == "step":
            # `descend` applies the network's drops, and the discriminator has its own.
            drops = epoch // recipe.discriminator_step_epochs - epoch // recipe.step_epochs
            for group in self.critic_optimizer.param_groups:
                group["initial_lr"] = recipe.discriminator_rate * 0.1**drops

    def reversal_after(self, step: int) -> float:
        """A stage shorter than `reversal_steps` still ends at full strength."""
        return reversal(step, min(self.recipe.reversal_steps, self.epochs * self.steps))

    def term(self, source: Outputs, target: Outputs, labels: torch.Tensor) -> torch.Tensor:
        how = self.recipe.adversary, self.reversal_after(int(self.memory["step"]))
        self.memory["step"] += 1
        critic = self.critic
        return (domain_loss(critic, source, 1, *how) + domain_loss(critic, target, 0, *how)) / 2

    def epoch_figures(self) -> dict[str, Any]:
        return super().epoch_figures() | {"reversal": self.reversal_after(int(self.memory["step"]))}

    def state(self) -> dict[str, Any]:
        return super().state() | {"critic": self.critic.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.critic.load_state_dict(state["critic"])


class AgraRecipe(GraphSettings, AdversarialRecipe):
    statistics: Literal["both", "average", "recluster", "frozen"] = "both"
    recluster_epochs: PositiveInt = 10


class _WithCentres(SourceStage):
    """Keeps each domain's centres up to date."""

    reads_target = True
    recipe: AgraRecipe

    @property
    def graph(self) -> GraphAdapter:
        return cast(GraphAdapter, self.network.heads.adapter)

    def begin_epoch(self, epoch: int) -> None:
        super().begin_epoch(epoch)
        due = (epoch + 1) % self.recipe.recluster_epochs == 0
        if epoch == 0 or (due and self.recipe.statistics in ("both", "recluster")):
            source, target = self.surveyed_features(augment=True)
            self.graph.source.cluster(source)
            self.graph.target.cluster(target)
            # No target image passes its norm in the first stage, but its centres do.
            self.graph.norms.measure(source, target)

    def outputs(self, arrays: Arrays) -> Any:
        outputs, source = super().outputs(arrays), arrays["source"]
        if self.recipe.statistics in ("both", "average"):
            for centres, own in ((self.graph.source, source), (self.graph.target, ~source)):
                centres.follow(outputs.features[send(own.nonzero()[:, 0], self.device)])
        return outputs


class AgraSourceStage(_WithCentres):
    """The first stage trains on the source alone, but the target already gives its centres.

    After `start` only the graphs and heads learn, so that all methods adapt the same features.
    """

    def features(self, faces: Faces) -> Any:
        if not self.recipe.start:
            return super().features(faces)
        self.network.features.eval()
        with torch.no_grad():
            return super().features(faces)


class AgraStage(_WithCentres, CadaStage):
    """CADA's adversary on features that have passed graphs within and across the domains."""

    recipe: AgraRecipe


class Cada(CrossDomainModel):
    method, recipe = CadaStage, AdversarialRecipe()
    with_small: ClassVar[dict[str, Any]] = {"reversal_steps": 1000}

    def heads(self, width: int, classes: int) -> nn.Module:
        return Heads(width, classes, DomainNorms(width))


class Agra(Cada):
    first, method = AgraSourceStage, AgraStage
    recipe: AgraRecipe = AgraRecipe()
    with_small: ClassVar[dict[str, Any]] = Cada.with_small | {
        "recluster_epochs": 2,
        "mirror_adjacency": True,
    }
    with_start: ClassVar[dict[str, Any]] = {"source_epochs": 4}

    def heads(self, width: int, classes: int) -> nn.Module:
        return Heads(width, classes, GraphAdapter(width, classes, self.recipe))

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"standardises": self.recipe.standardise_lookup}

    def _read_description(self, description: dict[str, Any], folder: Path) -> None:
        super()._read_description(description, folder)
        self.recipe = self.recipe.changed({"standardise_lookup": description["standardises"]})
