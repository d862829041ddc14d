"""A cache of values that are slow to compute and keyed by content, so never stale."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from affectbench.core.hashing import fingerprint
from affectbench.store.files import write_json

T = TypeVar("T")


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("AFFECTBENCH_CACHE") or user_cache_path("affectbench"))


def cached(
    kind: str, key: str, compute: Callable[[], T], intact: Callable[[T], bool] = lambda _: True
) -> T:
    """The stored JSON value, computed again if absent or damaged. A read-only cache is no error.

    `intact` checks any files that the value refers to.
    """
    path = cache_folder() / kind / f"{key}.json"
    with suppress(OSError, ValueError, TypeError):
        checksum, stored = json.loads(path.read_bytes())
        if checksum == fingerprint(stored) and intact(stored):
            return cast(T, stored)
    value = compute()
    with suppress(OSError):
        write_json(path, [fingerprint(value), value])
    return value
