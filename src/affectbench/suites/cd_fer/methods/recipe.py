"""The settings that all cross-domain methods have. The defaults are the paper's for its ResNets."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from affectbench.training.recipe import Recipe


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
