"""Nested values: as the JSON that a verb prints, and with each of their texts changed."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Any


class WithJson:
    """A base for the dataclasses that verbs return."""

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {name: plain(value) for name, value in vars(self).items()}


def plain(value: Any) -> Any:
    if isinstance(value, WithJson):
        return value.to_json()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list) or type(value) is tuple:
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return str(value) if isinstance(value, Path) else value


def with_texts(value: Any, change: Callable[[str], str], *names: str) -> Any:
    """`names` picks the fields of a dataclass, and by default all are changed."""
    if isinstance(value, Mapping):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, change) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        own = {name: with_texts(getattr(value, name), change) for name in names or vars(value)}
        return replace(value, **own)
    return change(value) if isinstance(value, str) else value
