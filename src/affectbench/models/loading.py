"""From what `--model` names to a model. docs/models.md lists the attributes that are read."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core import registry
from affectbench.core.emotions import as_code
from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.hashing import digest_file
from affectbench.core.image_spec import ImageSpec
from affectbench.models.model_file import TRAINED, ModelFile, read_model_file
from affectbench.models.user_code import construct, import_from_file, reporting, source_digest


@dataclass(frozen=True)
class LoadedModel:
    """`instance` is never trained: each fit gets a fresh one from `create`.

    `spec` loads the model's code again from anywhere; an object from Python has none.
    """

    name: str
    instance: Any
    create: Callable[[], Any]
    spec: str | None = None
    given_settings: Mapping[str, Any] = field(default_factory=dict)
    described: ModelFile | None = None

    def attribute(self, name: str, default: Any = None) -> Any:
        value = getattr(self.instance, name, None)
        return default if value is None else value

    @property
    def can_train(self) -> bool:
        return callable(self.attribute("fit"))

    @property
    def trains_by_default(self) -> bool:
        return self.can_train and not (self.described or self.attribute("pretrained", False))

    @property
    def trained_on(self) -> tuple[str, ...]:
        own = self.described.trained_on if self.described else self.attribute("trained_on", ())
        return (own,) if isinstance(own, str) else tuple(own)

    @property
    def settings(self) -> dict[str, Any]:
        own = self.attribute("settings")
        return dict(own if isinstance(own, Mapping) else self.given_settings)

    @property
    def weights_are_known(self) -> bool:
        return self.attribute("files") is not None

    def choices(self) -> dict[str, str]:
        spec = self.attribute("input")
        described = spec.describe() if isinstance(spec, ImageSpec) else "the model's own"
        return {"input": described} | dict(self.attribute("choices", {}))

    def identity(self) -> dict[str, Any]:
        """What decides the predictions, as far as it can be seen. Names and places don't."""
        files = self.attribute("files", ())
        files = [files] if isinstance(files, str | Path) else list(files)
        if self.described and self.described.kind == TRAINED:
            files += [file for file in self.described.path.iterdir() if file.suffix != ".toml"]
        return {
            "code": [type(self.instance).__qualname__, source_digest(type(self.instance))],
            "version": self.attribute("version"),
            "files": self._digests(map(Path, files)),
            "classes": list(self.attribute("classes", ())),
            "output": self.attribute("output"),
            "settings": self.settings,
            "choices": self.choices(),
        }

    def _digests(self, paths: Iterable[Path]) -> list[str]:
        digests = []
        for path in sorted(paths):
            if not path.exists():
                raise InputError(f"{self.name} lists {path} in `files`, but it does not exist.")
            members = sorted(path.rglob("*")) if path.is_dir() else [path]
            digests += [digest_file(file) for file in members if file.is_file()]
        return digests


def load_model(model: Any, settings: Mapping[str, Any], default_input: ImageSpec) -> LoadedModel:
    if isinstance(model, str | Path):
        loaded = _from_name(str(model), settings, default_input)
    elif isinstance(model, type):
        loaded = _from_code(model, model.__name__, None, settings)
    elif settings:
        raise InputError("Settings go to a model's constructor. Pass the class, not an object.")
    else:
        own = getattr(model, "name", None)
        name = own if isinstance(own, str) else type(model).__name__
        loaded = LoadedModel(name, model, partial(_copy, model, name))
    _check_interface(loaded)
    return loaded


def _copy(model: Any, name: str) -> Any:
    with reporting(f"Copying {name} to train it", InputError, "Pass its class instead."):
        return copy.deepcopy(model)


def _from_code(make: Any, name: str, spec: str | None, settings: Mapping[str, Any]) -> LoadedModel:
    create = partial(construct, make, name, settings)
    return LoadedModel(name, create(), create, spec, settings)


def _from_name(text: str, settings: Mapping[str, Any], default_input: ImageSpec) -> LoadedModel:
    if text.lower().endswith(".toml"):
        return _from_file(Path(text).expanduser(), settings, default_input)
    if text in registry.names("models"):
        return _from_code(registry.load("models", text), text, text, settings)
    file, _, member = text.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).expanduser()
        make = import_from_file(path, member)
        if not callable(make) or (hasattr(make, "predict") and not isinstance(make, type)):
            return load_model(make, settings, default_input)
        return _from_code(make, member, f"{path.resolve()}:{member}", settings)
    prefix, _, rest = text.partition(":")
    if rest and prefix in registry.names("adapters"):
        return _from_code(partial(registry.load("adapters", prefix), rest), text, text, settings)
    if text.endswith(".py"):
        raise InputError(f"Name the class too, as in --model {text}:MyModel.")
    if Path(text).is_file():
        raise InputError(
            f"{text} does not say its class order or input. Describe it in a TOML model file "
            "(see docs/models.md), and give that to --model."
        )
    built_in = registry.names("models")
    forms = ["FILE.toml", "FILE.py:Class", *(f"{name}:NAME" for name in registry.names("adapters"))]
    raise InputError(
        f"'{text}' is not a model.{did_you_mean(text, built_in)} Give {', '.join(forms)} or one "
        f"of: {', '.join(built_in)}."
    )


def _from_file(file: Path, settings: Mapping[str, Any], default_input: ImageSpec) -> LoadedModel:
    described = read_model_file(file)
    name = described.name or file.stem
    if described.kind != TRAINED:
        described = described.model_copy(update={"input": described.input or default_input})
        make = partial(registry.load("model_files", described.kind), described)
        return replace(_from_code(make, name, str(file.resolve()), settings), described=described)
    if not described.model:
        raise InputError(f"{file} has no 'model' key. Use the file as the run wrote it.")
    blank = _from_name(described.model, {**described.settings, **settings}, default_input)

    def restored(instance: Any) -> Any:
        with reporting(f"Loading {described.path}", InputError, "Use the folder as it was saved."):
            instance.load(described.path)
        return instance

    instance = restored(blank.instance)
    return replace(
        blank,
        name=name,
        instance=instance,
        create=lambda: restored(blank.create()),
        described=described,
    )


def _check_interface(model: LoadedModel) -> None:
    if not callable(model.attribute("predict")):
        raise InputError(f"{model.name} has no predict(samples) method. See docs/models.md.")
    if model.attribute("output") not in (None, "probabilities", "logits", "scores"):
        raise InputError(f"{model.name}: `output` must be probabilities, logits or scores.")
    classes = model.attribute("classes", ())
    named = all(isinstance(name, str) and as_code(name) is None for name in classes)
    if isinstance(classes, str | set | frozenset | Mapping) or not named:
        raise InputError(f"{model.name}: `classes` must be a list of names, in output order.")
