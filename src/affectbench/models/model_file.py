"""The TOML model file: where the weights are, the class order, and the input."""

import json
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    Field,
    Json,
    PositiveInt,
    ValidationError,
    model_validator,
)

from affectbench.core.errors import DamagedError, LimitError, ModelError, NotFoundError
from affectbench.core.image_spec import FaceCrop, ImageSpec
from affectbench.core.limits import JSON_DEPTH
from affectbench.store.downloads import Download
from affectbench.tables.formats import read_text

TRAINED = "trained"


class Address(BaseModel, extra="forbid"):
    """The [download] section: where the weights come from if `path` is not there."""

    url: str = Field(pattern="^https?://")
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")
    bytes: PositiveInt


class About(BaseModel, extra="forbid"):
    """The [about] section, which `list --models` shows."""

    summary: str = ""
    licence: str = "not stated"
    citation: str = ""
    published: dict[str, float] = {}
    run_with_real_weights: bool = False


class ModelFile(BaseModel, extra="forbid"):
    """A model file's keys. `model` names the weights' code; paths start at the file's folder."""

    kind: str
    path: Path
    classes: tuple[str, ...] = Field(min_length=2)
    answer_kinds: tuple[str, ...] | None = None
    name: str | None = None
    model: str | None = None
    output: Literal["probabilities", "logits", "scores"] | None = None
    trained_on: tuple[str, ...] = ()
    input: ImageSpec | None = None
    settings: dict[str, Any] | Json[dict[str, Any]] = {}
    key: str | None = None
    read: int | str | tuple[int | str, ...] | None = None
    ignore: tuple[str, ...] | None = None
    face: FaceCrop | None = None
    download: Address | None = None
    about: About | None = None
    warnings: dict[str, str] | None = None
    seen: Path | None = None
    files: dict[str, str] | None = None
    training_data: str | None = None
    label_noise: float | None = Field(None, ge=0, lt=1)
    prompt: str | None = None  # The name of the one that it was trained with.

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if self.kind == TRAINED and (self.read is not None or self.ignore or self.download):
            raise ValueError("read, ignore and [download] are not for a model that a run trained")
        if self.key is not None and self.kind != "torch":
            raise ValueError("key names the weights in a checkpoint of kind torch")
        if unlisted := set(self.ignore or ()) - set(self.classes):
            raise ValueError(f"ignore names '{min(unlisted)}', which must also be in classes")
        if len(self.kept) < 2:
            raise ValueError("ignore must leave two outputs or more")
        return self

    @property
    def outputs_read(self) -> tuple[int | str, ...]:
        """The names or positions of the network's outputs whose values are joined."""
        return (self.read,) if isinstance(self.read, int | str) else self.read or ()

    @property
    def kept(self) -> list[int]:
        """The positions in `classes` that are not ignored."""
        return [i for i, name in enumerate(self.classes) if name not in (self.ignore or ())]

    @property
    def kept_classes(self) -> tuple[str, ...]:
        return tuple(self.classes[index] for index in self.kept)

    @property
    def choices(self) -> dict[str, str]:
        """What the file decides beyond the classes and the input."""
        ignored = [str(i) for i in range(len(self.classes)) if i not in self.kept]
        named = {
            "weights": self.key or "",
            "outputs read": ", ".join(map(str, self.outputs_read)),
            "positions ignored": ", ".join(ignored),
            "face crop": self.face.describe() if self.face else "",
        }
        return {key: text for key, text in named.items() if text}

    def as_download(self, name: str) -> Download | None:
        if not (address := self.download):
            return None
        licence = (self.about or About()).licence
        return Download(name, self.path.name, address.url, address.sha256, address.bytes, licence)

    def with_weights(self, name: str) -> Self:
        """With a `path` that exists, after a download if one is needed."""
        download = self.as_download(name)
        if not download or download.lies_at(self.path):
            return self
        if self.path.exists():
            raise DamagedError(f"{self.path} does not have the SHA-256 of {name}. Remove the file.")
        return self.model_copy(update={"path": download.file()})


class JoinedFile(BaseModel, extra="forbid"):
    """A model file whose `parts` are the model files of streams that were trained apart."""

    kind: Literal["joined"]
    parts: tuple[Path, ...] = Field(min_length=2)
    name: str | None = None
    settings: dict[str, Any] = {}


_KEYS = {
    ModelFile: (
        "A model file has kind, path, and classes in the order of the model's outputs. "
        "Its [input] section says how pictures are prepared."
    ),
    JoinedFile: "A joined model has kind, parts, and optionally name and [settings].",
}


def _require_shallow(value: Any, depth: int = 0) -> None:
    if depth > JSON_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _require_shallow(inner, depth + 1)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        _require_shallow(content := tomllib.loads(read_text(file)))
    except RecursionError:
        raise LimitError(f"{file} is nested over {JSON_DEPTH} levels deep. Flatten it.") from None
    except tomllib.TOMLDecodeError as error:
        raise ModelError(f"{file} is not valid TOML: {error}. Repair that line.") from None
    return content


def read_model_file(file: Path, weights: str | Path | None = None) -> ModelFile | JoinedFile:
    """`weights` takes the place of `path`. A trained model keeps its own."""
    if not file.is_file():
        raise NotFoundError(f"The model file {file} does not exist. Check the path.")
    content = read_toml(file)
    form = JoinedFile if content.get("kind") == "joined" else ModelFile
    try:
        described = form.model_validate(content)
    except ValidationError as error:
        found = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors())
        problems = [f"'{key}': {message}" if key else message for key, message in found]
        raise ModelError(f"{file}: {'; '.join(problems)}. {_KEYS[form]}") from None
    if isinstance(described, JoinedFile):
        parts = tuple(file.parent / part.expanduser() for part in described.parts)
        return described.model_copy(update={"parts": parts})
    if weights and described.kind != TRAINED:
        if not (given := Path(str(weights)).expanduser().absolute()).exists():
            raise NotFoundError(f"--set weights={weights} does not exist. Check the path.")
        described = described.model_copy(update={"path": given, "download": None, "seen": None})
    path = file.parent / described.path.expanduser()
    if not (path.exists() or described.download):
        raise NotFoundError(
            f"{file}: {path} does not exist. 'path' starts at the file's own folder."
        )
    model = described.model
    if model and model.rpartition(":")[0].endswith(".py"):
        model = str(file.parent / model)
    seen = described.seen and (file.parent / described.seen).absolute()
    if seen and not seen.is_file():
        raise NotFoundError(f"{file}: {seen} does not exist. Keep it beside the model file.")
    return described.model_copy(update={"path": path, "model": model, "seen": seen})


def write_model_file(file: Path, described: ModelFile) -> None:
    content = described.model_dump(mode="json", exclude_none=True)
    try:
        text = tomli_w.dumps(content)
    except TypeError:  # TOML has no null.
        text = tomli_w.dumps(content | {"settings": json.dumps(content["settings"])})
    file.write_text(text, encoding="utf-8")
