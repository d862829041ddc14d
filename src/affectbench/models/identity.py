"""The settings of a model that its own account leaves out."""

import json
import os
from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import cached_property
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from affectbench.core.secrets import hidden, secret_names

# They say how a model runs, and move no answer.
_OF_ANY_MODEL = ("device",)
_OF_BUILT_INS = ("timeout", "retries")
_OF_OBJECTS = ("name", "batch_size", "workers", "thread_safe", "destination", "files", "resolved")


def is_built_in(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "affectbench"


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
    if secret_names({name: "given" for name in arguments if name not in found}):
        # The constructor has put a credential under a name of its own.
        hidden({"secret": [v for k, v in found.items() if k not in arguments and type(v) is str]})
    return found


def _fields(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace | BaseModel):
        return vars(value)
    raise TypeError
