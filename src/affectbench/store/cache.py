"""A cache of values that are slow to compute and keyed by content, so never stale."""

import io
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import IncompleteError, InputError, is_full_disk
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.store.files import replacing, write_json

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]
# NumPy parses a header with `ast`, which can fail in Python 3.11 while another thread uses it.
_ONE_READER = threading.Lock()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("AFFECTBENCH_CACHE") or user_cache_path("affectbench"))


@contextmanager
def writing_to_cache() -> Iterator[None]:
    """For files that the work can't do without, unlike values that can be computed again."""
    try:
        yield
    except OSError as error:
        problem = IncompleteError if is_full_disk(error) else InputError
        raise problem(
            f"The cache {cache_folder()} can't be written ({error.strerror}). Set "
            "AFFECTBENCH_CACHE to a folder that you can write to, with free space."
        ) from None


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


def cached_arrays(kind: str, key: str, compute: Callable[[], Mapping[str, NDArray[Any]]]) -> Arrays:
    """As `cached`, for named arrays of numbers or text. Nothing is pickled."""
    path = cache_folder() / kind / f"{key}.arrays"
    with suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == digest_bytes(content).encode():
            stored = io.BytesIO(content)
            with _ONE_READER:
                return {str(name): np.load(stored) for name in np.load(stored)}
    arrays, packed = dict(compute()), io.BytesIO()
    for array in (np.array(list(arrays), str), *arrays.values()):
        np.save(packed, array, allow_pickle=False)
    content = packed.getvalue()
    with suppress(OSError), replacing(path) as scratch:
        scratch.write_bytes(digest_bytes(content).encode() + b"\n" + content)
    return arrays
