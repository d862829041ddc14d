"""From what `--model` names to a model. docs/models.md lists the attributes that are read."""

import copy
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from affectbench.core import registry
from affectbench.core.emotions import as_code
from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.models.identity import (
    Sources,
    as_path,
    exists,
    find_sources,
    is_built_in,
    object_settings,
    unaccounted,
)
from affectbench.models.model_file import TRAINED, JoinedFile, ModelFile, read_model_file
from affectbench.models.user_code import (
    construct,
    import_from_file,
    noting_makers,
    reporting,
    source_digests,
)

_SETTINGS_NEED_A_CLASS = "Settings go to a model's constructor. Pass the class, not an object."


@dataclass(frozen=True)
class LoadedModel:
    """`instance` is never trained: each fit gets a fresh one from `create`.

    `spec` loads the model's code again from anywhere; an object from Python has none.
    `code` is a digest of the Python file that `spec` names, and `entry` picks the model from a
    file or plug-in. `folder` is the working folder as the model left it, where its code runs.
    """

    name: str
    instance: Any
    create: Callable[[], Any]
    spec: str | None = None
    given_settings: Mapping[str, Any] = field(default_factory=dict)
    described: ModelFile | None = None
    code: str | None = None
    entry: str | None = None
    sources: Sources = field(default_factory=Sources)
    object_settings: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)

    def attribute(self, name: str, default: Any = None) -> Any:
        value = getattr(self.instance, name, None)
        return default if value is None else value

    @property
    def can_train(self) -> bool:
        return callable(self.attribute("fit"))

    @property
    def can_save(self) -> bool:
        return callable(self.attribute("save")) and callable(self.attribute("load"))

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
        """Not if a ready model of the user's only inherits our empty list of `files`."""
        kind = type(self.instance)
        lister = next((base for base in kind.__mro__ if "files" in vars(base)), kind)
        silent = is_built_in(lister) and not is_built_in(kind) and not self._files
        return self.attribute("files") is not None and (self.trains_by_default or not silent)

    @property
    def _files(self) -> list[Path]:
        files = self.attribute("files", ())
        return [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]

    def further_settings(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Those that were given, and that `identity` does not cover."""
        given = {**self.object_settings, **self.given_settings} if given is None else given
        settled = {**given, **self.attribute("resolved", {})}
        return unaccounted(self.instance, settled, self.settings, self._files)

    def choices(self) -> dict[str, str]:
        spec = self.attribute("input")
        described = spec.describe() if isinstance(spec, ImageSpec) else "the model's own"
        return {"input": described} | dict(self.attribute("choices", {}))

    def identity(self) -> dict[str, Any]:
        """The model's own account. Run folders hold its digest, so its form is fixed."""
        files = self._files
        if self.described and self.described.kind == TRAINED:
            files += [file for file in self.described.path.iterdir() if file.suffix != ".toml"]
        kind = type(self.instance)
        return {
            "code": [kind.__qualname__, self.code, *source_digests(kind)],
            "version": self.attribute("version"),
            "files": self._digests(files),
            "classes": list(self.attribute("classes", ())),
            "output": self.attribute("output"),
            "settings": self.settings,
            "choices": self.choices(),
        }

    def further_identity(self) -> dict[str, Any]:
        """What we find beyond `identity`. Places don't count, so that a model can move."""
        settings, kind = self.further_settings(), type(self.instance)
        covered = {self.code, *source_digests(kind)}
        named = [self._found(as_path(v)) for v in settings.values() if isinstance(v, str | Path)]
        is_class = self.entry in (None, kind.__name__)
        return {
            "settings": settings if is_class else settings | {"--model": self.entry},
            "modules": sorted(set(self.sources.own.values()) - covered),
            "code": sorted(self.sources.shared.values()),
            "named_files": sorted(
                digest_file(file)
                for file in named
                if exists(file) and file.is_file() and file.suffix != ".log"
            ),
        }

    def whole_fingerprint(self) -> str:
        """The key for anything that is kept of this model's answers."""
        return fingerprint(self.identity(), self.further_identity())

    def _found(self, path: Path) -> Path:
        """A relative path is the model's if its working folder has it, and else ours."""
        return self.folder / path if exists(self.folder / path) else path

    def _digests(self, paths: Sequence[Path]) -> list[str]:
        digests = []
        for path in map(self._found, sorted(paths)):
            if not path.exists():
                raise InputError(f"{self.name} lists {path} in `files`, but it does not exist.")
            members = sorted(path.rglob("*")) if path.is_dir() else [path]
            digests += [digest_file(file) for file in members if file.is_file()]
        return digests


def load_model(
    model: Any, settings: Mapping[str, Any], default_input: ImageSpec | None
) -> LoadedModel:
    """The caller's working folder stays as it is, wherever the model's code goes."""
    home = Path.cwd()
    with chdir(home), noting_makers() as makers:
        loaded, folder = _load(model, settings, default_input), Path.cwd()
        _check_interface(loaded)

    def create() -> Any:
        os.chdir(home)
        instance = loaded.create()
        os.chdir(folder)
        return instance

    sources = find_sources(loaded.instance, makers)
    return replace(loaded, create=create, sources=sources, folder=folder)


def _load(model: Any, settings: Mapping[str, Any], default_input: ImageSpec | None) -> LoadedModel:
    if isinstance(model, str | Path):
        return _from_name(str(model), settings, default_input)
    if isinstance(model, type):
        return _from_code(model, model.__name__, None, settings)
    if settings:
        raise InputError(_SETTINGS_NEED_A_CLASS)
    own = getattr(model, "name", None)
    name = own if isinstance(own, str) else type(model).__name__
    loaded = LoadedModel(name, model, partial(_copy, model, name))
    return replace(loaded, object_settings=object_settings(model, trains=loaded.trains_by_default))


def restore(model: Any, folder: Path, classes: Sequence[str]) -> Any:
    """Load saved weights, under the class order that they were trained with."""
    model.load(folder)
    if (own := getattr(model, "classes", None)) is None or list(own) != list(classes):
        model.classes = tuple(classes)
    return model


def _copy(model: Any, name: str) -> Any:
    with reporting(f"Copying {name} to train it", InputError, "Pass its class instead."):
        return copy.deepcopy(model)


def _from_code(make: Any, name: str, spec: str | None, settings: Mapping[str, Any]) -> LoadedModel:
    create = partial(construct, make, name, settings)
    return LoadedModel(name, create(), create, spec, settings)


def _registered(make: Any, text: str, settings: Mapping[str, Any]) -> LoadedModel:
    """A built-in accounts for what follows its prefix, which may be a folder that moves."""
    loaded = _from_code(make, text, text, settings)
    return loaded if is_built_in(type(loaded.instance)) else replace(loaded, entry=text)


def _from_name(
    text: str, settings: Mapping[str, Any], default_input: ImageSpec | None
) -> LoadedModel:
    if text.lower().endswith(".toml"):
        return _from_file(Path(text).expanduser(), settings, default_input)
    if text in registry.names("models"):
        return _registered(registry.load("models", text), text, settings)
    file, _, member = text.rpartition(":")
    if file.endswith(".py"):
        return _from_python_file(Path(file).expanduser(), member, settings)
    prefix, _, rest = text.partition(":")
    if rest and prefix in registry.names("adapters"):
        return _registered(partial(registry.load("adapters", prefix), rest), text, settings)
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


def _from_python_file(file: Path, member: str, settings: Mapping[str, Any]) -> LoadedModel:
    """Each fit imports the file anew, or a global network would carry one fold to the next."""
    file = file.absolute()

    def create() -> Any:
        found = import_from_file(file, member)
        if isinstance(found, type) or (callable(found) and not hasattr(found, "predict")):
            return construct(found, member, settings)
        if settings:
            raise InputError(_SETTINGS_NEED_A_CLASS)
        return found

    instance, spec = create(), f"{file.resolve()}:{member}"
    return LoadedModel(
        member, instance, create, spec, settings, code=digest_file(file), entry=member
    )


def _from_file(
    file: Path, settings: Mapping[str, Any], default_input: ImageSpec | None
) -> LoadedModel:
    described = read_model_file(file)
    name, spec = described.name or file.stem, str(file.resolve())
    if isinstance(described, JoinedFile):
        from affectbench.models.torch.joined_streams import JoinedStreams

        join = partial(JoinedStreams, file, described.parts)
        return _from_code(join, name, spec, {**described.settings, **settings})
    if described.kind != TRAINED:
        if not (described.input or default_input):
            raise InputError(f"{file} has no [input], and no benchmark supplies one here. Add it.")
        described = described.model_copy(update={"input": described.input or default_input})
        make = partial(registry.load("model_files", described.kind), described)
        return replace(_from_code(make, name, spec, settings), described=described)
    if not described.model:
        raise InputError(f"{file} has no 'model' key. Use the file as the run wrote it.")
    saved = described.path.absolute()
    blank = _from_name(described.model, {**described.settings, **settings}, default_input)

    def restored(instance: Any) -> Any:
        with reporting(f"Loading {described.path}", InputError, "Use the folder as it was saved."):
            return restore(instance, saved, described.classes)

    instance = restored(blank.instance)
    return replace(
        blank,
        name=name,
        instance=instance,
        create=lambda: restored(blank.create()),
        described=described,
    )


def _all_are(values: Any, kinds: Any) -> bool:
    return isinstance(values, Collection) and all(isinstance(value, kinds) for value in values)


def _are_class_names(classes: Any) -> bool:
    ordered = not isinstance(classes, str | set | frozenset | Mapping)
    return ordered and _all_are(classes, str) and all(as_code(name) is None for name in classes)


_ATTRIBUTES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "classes": ("a list of names, in output order", _are_class_names),
    "output": (
        "probabilities, logits, scores or text",
        lambda value: value in ("probabilities", "logits", "scores", "text"),
    ),
    "files": ("a list of paths", lambda v: isinstance(v, Path) or _all_are(v, str | Path)),
    "trained_on": ("a list of names such as 'fer2013:train'", lambda v: _all_are(v, str)),
    "choices": ("a dict of texts", lambda v: isinstance(v, Mapping) and _all_are(v.values(), str)),
    "inputs": ("a list of names such as 'image'", _are_class_names),
    "batch_size": ("a whole number from 1", lambda v: isinstance(v, Integral) and int(v) > 0),
    "validation_share": ("from 0 to below 1", lambda v: isinstance(v, int | float) and 0 <= v < 1),
}


def _check_interface(model: LoadedModel) -> None:
    if not callable(model.attribute("predict")):
        raise InputError(
            f"{model.name} has no predict(samples) method. See docs/models.md, or for a bare "
            "PyTorch module docs/training.md."
        )
    for name, (wanted, fits) in _ATTRIBUTES.items():
        if (value := model.attribute(name)) is not None and not fits(value):
            raise InputError(f"{model.name}: `{name}` must be {wanted}. See docs/models.md.")
