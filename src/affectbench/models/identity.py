"""What the harness finds out about a model by itself. A model's own account only adds to it."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property
from inspect import signature
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from affectbench.models.imports import PACKAGE, file_of, is_users, with_imports

# They say how a model runs, and move no answer.
_OF_ANY_MODEL = ("device",)
_OF_BUILT_INS = ("timeout", "retries")
_OF_OBJECTS = ("name", "batch_size", "workers", "thread_safe", "destination", "files", "resolved")
# Our folders whose code a model runs. The others would bring in the whole harness.
_LAYERS = ("models", "networks", "training", "explain", "preprocess", "clients", "media", "core")


@dataclass(frozen=True)
class Sources:
    """Digests of Python files, taken when the model was loaded.

    `own` are the user's modules. `shared` is code that also changes for other reasons than this
    model: ours, an installed plug-in's, and the script that calls `run`.
    """

    own: Mapping[Path, str] = field(default_factory=dict)
    shared: Mapping[Path, str] = field(default_factory=dict)


def is_built_in(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "affectbench"


def find_sources(instance: Any, makers: Sequence[Any]) -> Sources:
    """`makers` are the modules, classes and functions that loading the model went through."""
    named = {file for maker in (type(instance), *makers) if (file := file_of(maker))}
    bases = {file for base in type(instance).__mro__ if (file := file_of(base))}
    # A module that was imported under a computed name shows only as a value.
    holders = [instance, *(maker for maker in makers if isinstance(maker, ModuleType))]
    values = [value for holder in holders for value in getattr(holder, "__dict__", {}).values()]
    held = {file for value in values if (file := file_of(value))}
    own = with_imports(filter(is_users, named | bases | held), is_users)
    installed = {_package_of(file) for file in named if not is_users(file)}
    # A user's file may reach our code through the re-exports.
    ours = {PACKAGE / name for name in (*_LAYERS, "extend_torch.py")}
    packages = ours | installed - {PACKAGE}

    def in_packages(file: Path) -> bool:
        return any(map(file.is_relative_to, packages))

    reached = with_imports([*own, *filter(in_packages, named | bases)], in_packages)
    if PACKAGE / "training" / "objectives.py" in reached:  # It finds the objectives by name.
        reached |= with_imports(PACKAGE.glob("kinds/*/objective.py"), in_packages)
    shared = {file: digest for file, digest in reached.items() if file not in own}
    if (script := file_of(sys.modules["__main__"])) and script in own:
        digest = own.pop(script)
        shared |= {script: digest} if script in named | bases else {}
    return Sources(own, shared)


def _package_of(file: Path) -> Path:
    while (file.parent / "__init__.py").is_file():
        file = file.parent
    return file


def as_path(value: str | Path) -> Path:
    """A setting may be any text, and pathlib raises for one such as `~ish`."""
    return Path(os.path.expanduser(value))  # noqa: PTH111


def exists(path: Path) -> bool:
    """Also for a text that is too long to be a name, for which pathlib raises."""
    return os.path.exists(path)  # noqa: PTH110


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def unaccounted(
    instance: Any, given: Mapping[str, Any], declared: Mapping[str, Any], files: Iterable[Path]
) -> dict[str, Any]:
    """The given settings that neither the model's `settings` nor its `files` account for."""
    built_in, listed = is_built_in(type(instance)), set(files)

    def is_accounted(key: str, value: Any) -> bool:
        if key in _OF_ANY_MODEL or (built_in and key in (*declared, *_OF_BUILT_INS)):
            return True
        if isinstance(value, str | Path) and as_path(value) in listed:
            return True
        return key in declared and _as_json(declared[key]) == _as_json(value)

    return {key: value for key, value in given.items() if not is_accounted(key, value)}


def object_settings(instance: Any) -> dict[str, Any]:
    """What an object's constructor was given, as far as its attributes show.

    Only copies are trained, so all plain attributes of a model that trains are settings. One that
    predicts by itself may keep counters, so there only those named as its arguments count.
    """
    kind = type(instance)
    if is_built_in(kind) and hasattr(instance, "settings"):
        return {}
    # Not from `ModelInfo`: reading that may fill a lazy property, whose value is no setting.
    trains = callable(getattr(instance, "fit", None)) and not getattr(instance, "pretrained", False)
    arguments, found = signature(kind.__init__).parameters, {}
    for name, value in getattr(instance, "__dict__", {}).items():
        key = name.lstrip("_")
        cached = isinstance(getattr(kind, name, None), cached_property)
        if (trains or key in arguments) and not (cached or value is None or key in _OF_OBJECTS):
            try:
                found[key] = json.loads(json.dumps(value, default=_fields, sort_keys=True))
            except (TypeError, ValueError):  # A network or an array is no setting.
                continue
    return found


def _fields(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace | BaseModel):
        return vars(value)
    raise TypeError
