"""The settings of a training, which `--set key=value` changes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_serializer,
)

from affectbench.core.errors import OptionError, did_you_mean

Share = Annotated[float, Field(ge=0, lt=1)]
# Only the plain stage knows these.
PLAIN_ONLY = ("mixup", "freeze", "backbone_rate")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def changed(self, settings: Mapping[str, Any]) -> Self:
        known = type(self).model_fields
        for key in settings.keys() - known.keys():
            raise OptionError(
                f"The model has no setting '{key}'.{did_you_mean(key, known)} "
                f"Its recipe has: {', '.join(known)}."
            )
        try:
            return self.model_validate(self.model_dump() | dict(settings))
        except ValidationError as error:
            first = error.errors()[0]
            raise OptionError(
                f"--set {first['loc'][0]}={first['input']}: {first['msg']}."
            ) from None


class Recipe(Settings):
    """A training's settings. docs/reference/settings.md explains each."""

    epochs: PositiveInt = 10
    batch_size: Annotated[int, Field(ge=2)] = 32
    optimizer: Literal["sgd", "adamw", "muon"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0)] = 3e-4
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["constant", "cosine", "trapezoid", "step"] = "cosine"
    step_epochs: PositiveInt = 10
    patience: NonNegativeInt = 0
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    label_smoothing: Share = 0.0
    class_weights: Literal["none", "balanced"] = "none"
    flip: bool = True
    warp: NonNegativeFloat = 0.0
    light: NonNegativeFloat = 0.0
    erase: Annotated[float, Field(ge=0, le=1)] = 0.0
    training_precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    precision: Literal["fp32", "bf16", "fp16", "int8"] = "fp32"
    views: Literal[1, 2, 4] = 1
    mixup: NonNegativeFloat = 0.0
    freeze: bool = False
    backbone_rate: PositiveFloat | None = None

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Any) -> dict[str, Any]:
        """A record names these only where they are used."""
        return {key: value for key, value in dump(self).items() if value or key not in PLAIN_ONLY}
