"""The similarity on which DFA, DETN and ECAN rest."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat

from affectbench.suites.cd_fer.methods.recipe import AdaptationRecipe


class KernelRecipe(AdaptationRecipe):
    batch_size: Annotated[int, Field(ge=2)] = 28
    weight_decay: NonNegativeFloat = 1e-3
    bandwidth: PositiveFloat = 2.0


def similarities(first: torch.Tensor, second: torch.Tensor, bandwidth: float) -> torch.Tensor:
    """Of each row of `first` to each of `second`. The distance is not squared."""
    # Not torch.cdist, whose backward pass is missing on MPS before torch 2.13.
    distances: torch.Tensor = torch.linalg.vector_norm(first[:, None] - second, dim=2)
    return (-distances / bandwidth).exp()
