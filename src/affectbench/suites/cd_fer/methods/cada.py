"""CADA: a domain discriminator on features and predictions, with sure predictions weighing more."""

import math
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from affectbench.suites.cd_fer.methods.recipe import AdaptationRecipe
from affectbench.suites.cd_fer.methods.stages import TwoDomainStage
from affectbench.suites.cd_fer.networks.discriminator import discriminator, reversed_gradient
from affectbench.suites.cd_fer.networks.heads import DomainNorms, Outputs
from affectbench.training.optimizers import make_optimizers

_STEPS_TO_FORGET = 100  # After these, a running statistic no longer shows where it began.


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
