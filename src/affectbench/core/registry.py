"""Lazy look-up through entry points, for built-ins and plug-ins alike."""

from functools import cache
from importlib import metadata
from typing import Any

from affectbench.core.errors import InputError, did_you_mean


@cache
def _all_entry_points() -> metadata.EntryPoints:
    return metadata.EntryPoints(
        entry for package in metadata.distributions() for entry in package.entry_points
    )


@cache
def _group(kind: str) -> dict[str, metadata.EntryPoint]:
    """Of two entries with one name, the first on the path counts."""
    entries = _all_entry_points().select(group=f"affectbench.{kind}")
    return {entry.name: entry for entry in reversed(entries)}


def names(kind: str) -> list[str]:
    """The names in the entry point group `affectbench.<kind>`."""
    return sorted(_group(kind))


def load(kind: str, name: str) -> Any:
    if name in _group(kind):
        return _group(kind)[name].load()
    known = names(kind)
    raise InputError(
        f"'{name}' is not among the {kind.replace('_', ' ')}.{did_you_mean(name, known)} "
        f"Known: {', '.join(known)}."
    )
