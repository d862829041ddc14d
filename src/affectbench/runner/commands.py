"""The command line that repeats a call, whether it came from a shell or from Python."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from affectbench.benchmarks.locating import ANY_DATASET, DataPaths, as_mapping

_REPEATED_FLAGS = {"columns": "--column", "settings": "--set", "tune": "--tune"}


def command_line(
    verb: str, *arguments: object, data: DataPaths, options: tuple[Any, ...], **flags: object
) -> tuple[str, ...]:
    """`options` are option objects, of which only the fields that differ from the default show."""
    words = ["affectbench", verb, *map(str, arguments)]
    for name, path in as_mapping(data).items():
        words += ["--data", str(path) if name == ANY_DATASET else f"{name}={path}"]
    for group in options:
        default = type(group)()
        for name in (field.name for field in fields(group)):
            if (value := getattr(group, name)) != getattr(default, name):
                words += _flag(name, value)
    for name, value in flags.items():
        words += _flag(name, value)
    return tuple(words)


def _flag(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or (name == "partial" and not value):
        return
    if isinstance(value, bool):
        yield flag if value else f"--no-{flag[2:]}"
    elif name in _REPEATED_FLAGS:
        for key, entry in value.items():
            text = _setting_text(entry) if name != "columns" else entry
            yield from (_REPEATED_FLAGS[name], f"{key}={text}")
    elif name == "by":
        for column in value:
            yield from (flag, column)
    elif isinstance(value, Mapping):
        yield from (flag, ",".join(f"{key}={entry}" for key, entry in value.items()))
    else:
        listed = isinstance(value, list | tuple | range)
        yield from (flag, ",".join(map(str, value)) if listed else str(value))


def _setting_text(value: Any) -> str:
    """JSON, except for a text that `--set` would not mistake for JSON, as it would `5`."""
    if isinstance(value, str | Path):
        text = str(value)
        try:
            json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except ValueError:
            return text
    return json.dumps(value, default=str)
