"""Files that are whole or absent, even after a kill."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from affectbench.core.errors import DamagedError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, default=str) + "\n", encoding="utf-8")


def read_json(path: Path, content: bytes | None = None) -> Any:
    try:
        return json.loads(path.read_bytes() if content is None else content)
    except (ValueError, RecursionError) as error:
        raise DamagedError(
            f"{path} is damaged ({error}). Restore it, or run again with another --out."
        ) from None


def append_line(path: Path, value: object) -> None:
    """One write, so threads and processes don't mix lines. The newline ends a torn one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as stream:
        stream.write(f"\n{json.dumps(value)}".encode())


def appended_lines(path: Path) -> Iterator[Any]:
    """Without those that a kill has torn."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            yield json.loads(line)
