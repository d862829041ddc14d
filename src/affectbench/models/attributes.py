"""What a model's attributes tell: its `ModelInfo`, and the settings that it does not declare."""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from inspect import signature
from numbers import Integral
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

from pydantic import BaseModel

from affectbench.core.emotions import as_code
from affectbench.core.errors import ModelError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.model import Model, ModelInfo, Output
from affectbench.core.secrets import hidden, secret_names
from affectbench.models.user_code import reporting

_METHODS = ("fit", "save", "load", "explain", "embed_samples", "to_onnx", "prepare_ahead")
# Training, loading weights or calibrating may set these.
_CHANGING = ("classes", "input", "output", "explains", "thread_safe", "needs_calibration")


def _all_are(values: Any, kinds: Any) -> bool:
    return isinstance(values, Collection) and all(isinstance(value, kinds) for value in values)


def _are_names(names: Any) -> bool:
    ordered = not isinstance(names, str | set | frozenset | Mapping)
    return ordered and _all_are(names, str) and all(as_code(name) is None for name in names)


_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "classes": ("a list of names, in output order", _are_names),
    "output": ("probabilities, logits, scores or text", lambda v: v in get_args(Output)),
    "files": ("a list of paths", lambda v: isinstance(v, Path) or _all_are(v, str | Path)),
    "trained_on": ("a list of names such as 'fer2013:train'", lambda v: _all_are(v, str)),
    "choices": ("a dict of texts", lambda v: isinstance(v, Mapping) and _all_are(v.values(), str)),
    "answer_kinds": ("a list of the names of answer kinds", _are_names),
    "inputs": ("a list of names such as 'image'", _are_names),
    "batch_size": ("a whole number from 1", lambda v: isinstance(v, Integral) and int(v) > 0),
    "validation_share": ("from 0 to below 1", lambda v: isinstance(v, int | float) and 0 <= v < 1),
}


def read_info(model: Model, name: str) -> ModelInfo:
    """Read every attribute once, since a property may be costly."""
    keys = (field.name for field in fields(ModelInfo) if field.name != "device")
    found = _present(model, name, ("predict", *keys)) | {"device": _device(model)}
    if not callable(found.pop("predict", None)):
        raise ModelError(
            f"{name} has no predict(samples) method. Add one that returns an answer per sample. "
            "In Python, `run` also takes a bare PyTorch module or a function, with classes= and "
            "input=."
        )
    for key, (wanted, fits) in _RULES.items():
        if key in found and not fits(found[key]):
            raise ModelError(f"{name}: `{key}` must be {wanted}.")
    return ModelInfo(**{key: _typed(key, value) for key, value in found.items()})


def updated_info(info: ModelInfo, model: Model, name: str) -> ModelInfo:
    """The record for an instance that may have been trained or calibrated since it was made."""
    found = _present(model, name, (*_CHANGING, *_METHODS)) | {"device": _device(model)}
    return replace(info, **{key: _typed(key, value) for key, value in found.items()})


def _device(model: Any) -> str | None:
    """A text or a torch.device. As a property it often raises until the model has weights."""
    with suppress(Exception):
        device = model.device
        if isinstance(device, str) or type(device).__name__ == "device":
            return str(device)
    return None


def _present(model: Model, name: str, keys: Iterable[str]) -> dict[str, Any]:
    found = {}
    for key in keys:
        with reporting(f"Reading {name}.{key}", ModelError, "Correct it and try again."):
            if (value := getattr(model, key, None)) is not None:
                found[key] = value
    return found


def _typed(key: str, value: Any) -> Any:
    """None for an attribute that only shares its name with ours, such as an `input` layer."""
    if key in ("classes", "answer_kinds", "inputs", "trained_on", "files"):
        items = (value,) if isinstance(value, str | Path) else value
        return tuple(map(Path, items) if key == "files" else items)
    kind: Any = Callable if key in _METHODS else {"input": ImageSpec, "settings": Mapping}.get(key)
    return value if kind is None or isinstance(value, kind) else None


# They say how a model runs, and move no answer.
_OF_ANY_MODEL = ("device",)
_OF_BUILT_INS = ("timeout", "retries")
_OF_OBJECTS = (
    "answer_kinds",
    "name",
    "batch_size",
    "workers",
    "thread_safe",
    "destination",
    "files",
    "resolved",
)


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
