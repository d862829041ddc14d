"""The record of where a cross-domain model's first weights came from."""

from dataclasses import asdict, dataclass
from pathlib import Path

from affectbench.core.errors import InputError
from affectbench.models.model_file import ModelFile, read_model_file
from affectbench.models.torch.classifier import DESCRIPTION_FILE, WEIGHTS_FILE
from affectbench.store.files import read_json, write_json
from affectbench.suites.cd_fer.methods.recipe import AdaptationRecipe

_ORIGIN, _MODEL_FILE = "origin.json", "model.toml"


@dataclass(frozen=True)
class Origin:
    """A model's backbone and first weights. Saved with it, it replaces the files that it names."""

    backbone: str
    weights: str
    local: bool
    adapted: bool
    start: str | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / _ORIGIN, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Origin":
        return cls(**read_json(folder / _ORIGIN))

    def require_fit_as_start(self, recipe: AdaptationRecipe) -> None:
        assert recipe.start
        start = f"--set start={recipe.start}"
        if recipe.weights:
            raise InputError("--set start brings its own weights. Drop --set weights.")
        if self.adapted:
            raise InputError(f"{start} has already adapted to a target. Name a source-only model.")
        if (self.backbone, self.local) != (recipe.backbone, recipe.local):
            raise InputError(
                f"{start} has other features. Give this run --set backbone={self.backbone} "
                f"--set local={str(self.local).lower()} --set size={source_size(recipe.start)}."
            )


def source_weights(start: Path) -> Path:
    """The weights file of the model that `--set start` names by its folder or its model file."""
    return (start.parent if start.name == _MODEL_FILE else start) / WEIGHTS_FILE


def source_size(start: Path) -> int:
    """The side of the pictures that it was trained on."""
    return int(read_json(source_weights(start).with_name(DESCRIPTION_FILE))["input"]["size"][0])


def source_model(start: Path) -> ModelFile:
    folder = source_weights(start).parent
    files = _ORIGIN, WEIGHTS_FILE, DESCRIPTION_FILE, _MODEL_FILE
    whole = all((folder / name).is_file() for name in files)
    if not (whole and isinstance(described := read_model_file(folder / _MODEL_FILE), ModelFile)):
        raise InputError(
            f"--set start={start} holds no finished cross-domain model. Train --model source-only, "
            "and name its RUN/jobs/fit-*/model."
        )
    return described
