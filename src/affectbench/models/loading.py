"""From what `--model` names to a model.

docs/reference/models.md lists the attributes that are read.
"""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core import registry
from affectbench.core.devices import noting_fallbacks
from affectbench.core.errors import ModelError, NotFoundError, OptionError, did_you_mean
from affectbench.core.hashing import digest_file
from affectbench.core.image_spec import FaceCrop, ImageSpec
from affectbench.core.model import Model, ModelInfo
from affectbench.core.progress import say
from affectbench.core.secrets import hidden
from affectbench.models.attributes import (
    as_path,
    exists,
    is_built_in,
    object_settings,
    read_info,
    unaccounted,
    updated_info,
)
from affectbench.models.lora import refuse_adapter_as_model
from affectbench.models.model_file import TRAINED, JoinedFile, ModelFile, read_model_file
from affectbench.models.named import named_model_files
from affectbench.models.trained_runs import MODEL_FILE, TrainedRun, saved_model, trained_run
from affectbench.models.user_code import (
    construct,
    import_from_file,
    reporting,
    source_digests,
)
from affectbench.models.watching import Watch, active_watch

_SETTINGS_NEED_A_CLASS = "Settings go to a model's constructor. Pass the class, not an object."


@dataclass(frozen=True)
class LoadedModel:
    """A model with its name, its attributes (`info`) and what identifies it.

    `instance` is never trained: each fit gets a fresh one from `create`.
    Its code runs inside `watch`, which holds what that code is and reads.
    `spec` loads the model's code again from anywhere; an object from Python has none.
    `code` is a digest of the Python file that `spec` names, and `entry` picks the model from a
    file or plug-in. `folder` is the working folder as the model left it, where its code runs.
    `fallback` says why it passed over a GPU, and `lent_input` is the benchmark's input if the model
    was built with it. `of_fold` loads a fold's own ready model, where each has one.
    A model that is a `run` folder has its first seed's as `instance`, and `of_seed` loads any.
    """

    name: str
    instance: Model
    create: Callable[[], Any]
    spec: str | None = None
    given_settings: Mapping[str, Any] = field(default_factory=dict)
    described: ModelFile | None = None
    code: str | None = None
    entry: str | None = None
    watch: Watch = field(default_factory=Watch)
    class_digests: Sequence[str] = ()
    object_settings: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)
    info: ModelInfo = field(default_factory=ModelInfo)
    fallback: str | None = None
    lent_input: ImageSpec | None = None
    of_fold: Callable[[str], Model] | None = None
    run: TrainedRun | None = None
    of_seed: Callable[[int], Model] | None = None

    def create_for(self, seed: int) -> Any:
        """A fresh instance. Of a run with several seeds, it is the one that this seed trained."""
        if not self.of_seed:
            return self.create()
        with self.watch:
            self.watch.afresh()
            return self.of_seed(seed)

    def info_of(self, instance: Model) -> ModelInfo:
        """`info` for an instance as it is now, after any training or calibration."""
        return updated_info(self.info, instance, self.name)

    @property
    def can_train(self) -> bool:
        return self.info.fit is not None

    @property
    def can_save(self) -> bool:
        return self.info.save is not None and self.info.load is not None

    @property
    def trains_by_default(self) -> bool:
        return self.can_train and not (self.described or self.info.pretrained)

    @property
    def answer_kinds(self) -> tuple[str, ...]:
        return (self.described and self.described.answer_kinds) or self.info.answer_kinds

    @property
    def trained_on(self) -> tuple[str, ...]:
        return (self.described or self.info).trained_on

    @property
    def seen(self) -> tuple[Path, ...]:
        """The files with the digests of the pictures that it was trained on."""
        own = self.described and self.described.seen
        return (own,) if own else self.info.training_digests

    @property
    def training_data(self) -> str | None:
        return self.described.training_data if self.described else None

    @property
    def label_noise(self) -> float:
        return (self.described and self.described.label_noise) or 0.0

    @property
    def face_crop(self) -> FaceCrop | None:
        return self.described.face if self.described else None

    @property
    def settings(self) -> dict[str, Any]:
        if self.info.settings is not None:
            return dict(self.info.settings)
        return {key: value for key, value in self.given_settings.items() if key != "device"}

    @property
    def weights_are_known(self) -> bool:
        """Not a server's, nor if a ready model only inherits our empty list of `files`."""
        kind = type(self.instance)
        lister = next((base for base in kind.__mro__ if "files" in vars(base)), kind)
        silent = is_built_in(lister) and not is_built_in(kind) and not self.info.files
        listed = self.info.files is not None and not self.info.served
        return listed and (self.trains_by_default or not silent)

    def further_settings(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Those that were given, and that `identity` does not cover."""
        given = {**self.object_settings, **self.given_settings} if given is None else given
        settled = {**given, **self.info.resolved}
        return unaccounted(self.instance, settled, self.settings, self.info.files or ())

    def choices(self) -> dict[str, str]:
        described = self.info.input.describe() if self.info.input else "the model's own"
        of_file = self.described.choices if self.described else {}
        return {"input": described} | dict(self.info.choices) | of_file

    def identity(self) -> dict[str, Any]:
        """The model's own account. Run folders hold its digest, so its form is fixed."""
        files = list(self.info.files or ())
        if self.described and self.described.kind == TRAINED:
            files += [file for file in self.described.path.iterdir() if file.suffix != ".toml"]
        kind = type(self.instance)
        return {
            "code": [kind.__qualname__, self.code, *self.class_digests],
            "version": self.info.version,
            "files": self._digests(files),
            "classes": list(self.info.classes),
            "output": self.info.output,
            "settings": self.settings,
            "choices": self.choices(),
        }

    def further_identity(self) -> dict[str, Any]:
        """What we find beyond `identity`. Places don't count, so that a model can move."""
        settings, loaded = self.further_settings(), self.watch.at_loading or {}
        is_class = self.entry in (None, type(self.instance).__name__)
        modules = {digest for name, digest in loaded.items() if digest and name.endswith(".py")}
        return {
            "settings": settings if is_class else settings | {"--model": self.entry},
            "modules": sorted(modules - {self.code, *self.class_digests}),
        }

    def _found(self, path: Path) -> Path:
        """A relative path is the model's if its working folder has it, and else ours."""
        return self.folder / path if exists(self.folder / path) else path

    def _digests(self, paths: Sequence[Path]) -> list[str]:
        digests = []
        for path in map(self._found, sorted(paths)):
            if not path.exists():
                raise NotFoundError(f"{self.name} lists {path} in `files`, but it does not exist.")
            members = sorted(path.rglob("*")) if path.is_dir() else [path]
            digests += [digest_file(file) for file in members if file.is_file()]
        return digests


def load_model(
    model: Any, settings: Mapping[str, Any], default_input: ImageSpec | None
) -> LoadedModel:
    """The caller's working folder stays as it is, wherever the model's code goes."""
    hidden(settings)  # From here on, no message repeats a credential among them.
    with (watch := Watch()):
        loaded = load_part(model, settings, default_input)
        given = {**loaded.object_settings, **settings}.values()
        named = (loaded._found(as_path(value)) for value in given if isinstance(value, str | Path))
        watch.add_package(type(loaded.instance))
        watch.finish_loading(
            [model, loaded.instance], named=[f for f in named if exists(f) and f.is_file()]
        )

    if loaded.run and loaded.of_seed and default_input is None:  # No benchmark, so no mean.
        say(f"{model} has several seeds. The first is used: {loaded.run.first.parent}")

    def create() -> Any:
        with watch:
            watch.afresh()
            return loaded.create()

    return replace(loaded, create=create, watch=watch)


def load_part(
    model: Any, settings: Mapping[str, Any], default_input: ImageSpec | None = None
) -> LoadedModel:
    """For a model inside a model, whose watch it shares."""
    home = Path.cwd()
    with chdir(home), noting_fallbacks() as causes:
        loaded, folder = _load(model, settings, default_input), Path.cwd()
        info = read_info(loaded.instance, loaded.name)

    def create() -> Any:
        os.chdir(home)
        instance = loaded.create()
        os.chdir(folder)
        return instance

    found: dict[str, Any] = {"folder": folder, "info": info, "fallback": next(iter(causes), None)}
    digests = source_digests(type(loaded.instance))
    return replace(loaded, create=create, class_digests=digests, **found)


def _load(model: Any, settings: Mapping[str, Any], default_input: ImageSpec | None) -> LoadedModel:
    if isinstance(model, str | Path):
        return _from_name(str(model), settings, default_input)
    if isinstance(model, type):
        return _from_code(model, model.__name__, None, settings)
    if settings:
        raise ModelError(_SETTINGS_NEED_A_CLASS)
    own = getattr(model, "name", None)
    name = own if isinstance(own, str) else type(model).__name__
    return LoadedModel(
        name, model, partial(_copy, model, name), object_settings=object_settings(model)
    )


def restore(model: Any, folder: Path, classes: Sequence[str]) -> Any:
    """Load saved weights, under the class order that they were trained with."""
    model.load(folder)
    if (own := getattr(model, "classes", None)) is None or list(own) != list(classes):
        model.classes = tuple(classes)
    return model


def _copy(model: Any, name: str) -> Any:
    with reporting(f"Copying {name} to train it", ModelError, "Pass its class instead."):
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
    if text in (named := named_model_files()):
        return _from_file(named[text], settings, default_input, text)
    file, _, member = text.rpartition(":")
    if file.endswith(".py"):
        return _from_python_file(Path(file).expanduser(), member, settings)
    prefix, _, rest = text.partition(":")
    if rest and prefix in registry.names("adapters"):
        return _registered(partial(registry.load("adapters", prefix), rest), text, settings)
    if text.endswith(".py"):
        raise ModelError(f"Name the class too, as in --model {text}:MyModel.")
    if (folder := Path(text).expanduser()).is_dir():
        if saved := saved_model(folder):
            return _from_file(saved / MODEL_FILE, settings, default_input)
        refuse_adapter_as_model(text)
        return _from_run(trained_run(folder), settings, default_input)
    if Path(text).is_file():
        _refuse_other_frameworks(Path(text))
        raise ModelError(
            f"{text} does not say its class order or input. Describe it in a TOML model file "
            "with kind, path, classes and an [input] section, and give that to --model."
        )
    built_in = [*named, *registry.names("models")]
    adapters = (f"{name}:NAME" for name in registry.names("adapters"))
    forms = ["RUN_FOLDER", "FILE.toml", "FILE.py:Class", *adapters]
    raise OptionError(
        f"'{text}' is not a model.{did_you_mean(text, built_in)} Give {', '.join(forms)} or one "
        f"of: {', '.join(built_in)}."
    )


def _from_run(
    run: TrainedRun, settings: Mapping[str, Any], default_input: ImageSpec | None
) -> LoadedModel:
    def of_seed(seed: int) -> Model:
        return load_part(run.folders[seed] / MODEL_FILE, settings, default_input).instance

    first = _from_file(run.first / MODEL_FILE, settings, default_input)
    return replace(first, name=run.name, run=run, of_seed=of_seed if len(run.folders) > 1 else None)


def _refuse_other_frameworks(file: Path) -> None:
    if file.suffix.lower() in (".h5", ".hdf5", ".keras", ".pb", ".tflite"):
        raise ModelError(
            f"{file} is a Keras or TensorFlow model, which affectbench can't load. Export it to "
            "ONNX and describe that in a model file, or wrap it in a Python class with `predict` "
            "and give that as --model FILE.py:Class."
        )


def _from_python_file(file: Path, member: str, settings: Mapping[str, Any]) -> LoadedModel:
    """Each fit imports the file anew, or a global network would carry one fold to the next."""
    file = file.absolute()

    def create() -> Any:
        found = import_from_file(file, member)
        if isinstance(found, type) or (callable(found) and not hasattr(found, "predict")):
            return construct(found, member, settings)
        if settings:
            raise ModelError(_SETTINGS_NEED_A_CLASS)
        return found

    instance, spec = create(), f"{file.resolve()}:{member}"
    return LoadedModel(
        member, instance, create, spec, settings, code=digest_file(file), entry=member
    )


def _from_file(
    file: Path, settings: Mapping[str, Any], default_input: ImageSpec | None, alias: str = ""
) -> LoadedModel:
    """`alias` is a named model's name, which finds it again on any machine."""
    described = read_model_file(file, settings.get("weights"))
    name, spec = described.name or file.stem, alias or str(file.resolve())
    if isinstance(described, JoinedFile):
        join = partial(registry.load("model_files", described.kind), file, described.parts)
        return _from_code(join, name, spec, {**described.settings, **settings})
    watch = active_watch() or Watch()
    if described.kind != TRAINED:
        if described.kind not in registry.names("model_files"):
            _refuse_other_frameworks(described.path)
        if not (described.input or default_input):
            raise ModelError(f"{file} has no [input], and no benchmark supplies one here. Add it.")
        if described.model:  # A network that is trained from this file is built by it again.
            watch.note(file.absolute())
        lent = None if described.input else default_input
        described = described.with_weights(alias or str(file))
        described = described.model_copy(update={"input": described.input or lent})
        make = partial(registry.load("model_files", described.kind), described)
        loaded = _from_code(make, name, spec, {k: v for k, v in settings.items() if k != "weights"})
        return replace(loaded, given_settings=settings, described=described, lent_input=lent)
    if not described.model:
        raise ModelError(f"{file} has no 'model' key. Use the file as the run wrote it.")
    saved = described.path.absolute()
    watch.expected |= {name: (digest, file) for name, digest in (described.files or {}).items()}
    blank = _from_name(described.model, {**described.settings, **settings}, default_input)

    def restored(instance: Any) -> Any:
        with reporting(f"Loading {described.path}", ModelError, "Use the folder as it was saved."):
            return restore(instance, saved, described.classes)

    instance = restored(blank.instance)
    return replace(
        blank,
        name=name,
        instance=instance,
        create=lambda: restored(blank.create()),
        described=described,
    )
