"""The domain discriminator, and the gradient reversal before it."""

import torch
from torch import nn

from affectbench.suites.cd_fer.networks.heads import linear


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
