"""Gaits as E-Gait stores them: frames × 48 numbers, in an HDF5 file or a CSV file each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.errors import DataError, InputError, SampleError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.records import Source
from affectbench.core.registry import require
from affectbench.datasets.folders import files_in
from affectbench.media.presence import Presence
from affectbench.tables.reading import read_table

HDF5_SUFFIXES = (".h5", ".hdf5")
WIDTH = 48
_COLUMNS = [f"column {number}" for number in range(1, WIDTH + 1)]


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    require("video", "h5py")
    import h5py

    try:
        # Without locks, which shared file systems often refuse.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except OSError as error:
        raise DataError(f"{path} is no readable HDF5 file ({error}). Copy it again.") from None


@lru_cache(maxsize=16)
def _digest_once(path: Path, size: int, changed: int) -> str:
    return digest_file(path)


@dataclass(frozen=True, slots=True)
class Gait:
    """The one under `key` in an HDF5 file, or without a key a whole CSV file."""

    path: Path
    key: str | None = None
    presence: Presence = field(default_factory=Presence, compare=False, repr=False)

    def load(self) -> NDArray[np.float32]:
        with self.presence.reading(self.path):
            try:
                gait: NDArray[np.float32] = self._values().astype(np.float32)
            except InputError as error:
                digest_file(self.path)  # It raises if the fault is the disk's, not the content's.
                raise SampleError("unreadable", str(error)) from None
        if not len(gait) or not np.isfinite(gait).all():
            name = f"{self.path}, {self.key}" if self.key else self.path
            raise SampleError("unreadable", f"{name}: not rows of {WIDTH} finite numbers")
        return gait

    def _values(self) -> Any:
        if self.key:
            with open_hdf5(self.path) as file:
                return file[self.key][()]
        table = read_table(self.path, names=_COLUMNS)
        numbers = table.frame.cast(pl.Float64, strict=False)
        if numbers.null_count().sum_horizontal().item():
            numbers = pl.DataFrame([table.numbers(column) for column in table.headers])
        values = numbers.to_numpy()
        # A data frame saves its column numbers as a first row.
        return values[1:] if np.array_equal(values[0], np.arange(WIDTH)) else values

    def digest(self) -> str:
        content = "unreadable"
        with suppress(SampleError), self.presence.reading(self.path):
            status = self.path.stat()
            content = _digest_once(self.path, status.st_size, status.st_mtime_ns)
        return fingerprint(content, self.key) if self.key else content


def read_gaits(place: Path) -> dict[str, Source]:
    """The gaits of an HDF5 file, or of a folder of CSV files, by key."""
    if place.is_dir():
        return {file.name: Gait(file) for file in files_in(place, [".csv"])}
    with open_hdf5(place) as file:
        for key, entry in file.items():
            shape: tuple[int, ...] = getattr(entry, "shape", None) or ()
            if shape[1:] != (WIDTH,) or entry.dtype.kind not in "fiu":
                raise DataError(
                    f"{place}, key {key}: its shape is {shape}, and a gait is frames × {WIDTH} "
                    "numbers (x, y, z of 16 joints). Store each gait so, under a key of its own."
                )
        return {key: Gait(place, key) for key in file}
