"""The TOML model file: where the weights are, the class order, and the input."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from affectbench.core.errors import InputError
from affectbench.core.image_spec import ImageSpec
from affectbench.store.files import replacing
from affectbench.tables.formats import read_text

TRAINED = "trained"


class ModelFile(BaseModel):
    """A model file's keys. `model` names the weights' code; paths start at the file's folder."""

    model_config = ConfigDict(extra="forbid")

    kind: str
    path: Path
    classes: tuple[str, ...] = Field(min_length=2)
    name: str | None = None
    model: str | None = None
    output: Literal["probabilities", "logits", "scores"] | None = None
    trained_on: tuple[str, ...] = ()
    input: ImageSpec | None = None
    settings: dict[str, Any] = {}


class JoinedFile(BaseModel):
    """A model file whose `parts` are the model files of streams that were trained apart."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["joined"]
    parts: tuple[Path, ...] = Field(min_length=2)
    name: str | None = None
    settings: dict[str, Any] = {}


_KEYS = {
    ModelFile: (
        "A model file has kind, path, and classes in the order of the model's outputs; "
        "docs/models.md lists the other keys."
    ),
    JoinedFile: "A joined model has kind, parts, and optionally name and [settings].",
}


def read_model_file(file: Path) -> ModelFile | JoinedFile:
    if not file.is_file():
        raise InputError(f"The model file {file} does not exist. Check the path.")
    try:
        content = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}. Repair that line.") from None
    form = JoinedFile if content.get("kind") == "joined" else ModelFile
    try:
        described = form.model_validate(content)
    except ValidationError as error:
        problems = [f"'{'.'.join(map(str, e['loc']))}': {e['msg']}" for e in error.errors()]
        raise InputError(f"{file}: {'; '.join(problems)}. {_KEYS[form]}") from None
    if isinstance(described, JoinedFile):
        parts = tuple(file.parent / part.expanduser() for part in described.parts)
        return described.model_copy(update={"parts": parts})
    path = file.parent / described.path.expanduser()
    if not path.exists():
        raise InputError(f"{file}: {path} does not exist. 'path' starts at the file's own folder.")
    model = described.model
    if model and model.rpartition(":")[0].endswith(".py"):
        model = str(file.parent / model)
    return described.model_copy(update={"path": path, "model": model})


def write_model_file(file: Path, described: ModelFile) -> None:
    with replacing(file) as scratch:
        content = described.model_dump(mode="json", exclude_none=True)
        scratch.write_text(tomli_w.dumps(content), encoding="utf-8")
