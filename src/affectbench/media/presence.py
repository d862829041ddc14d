"""Telling a file that a data set never had from one that went away during the run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from affectbench.core.errors import DataChangedError, SampleError
from affectbench.core.hashing import digest_file

_UNREADABLE = -1


class Presence:
    """How a file was found when it was first read, which is what the run's fingerprint holds.

    A file that was unreadable then and still is has failed for good, and raises SampleError. Any
    change raises DataChangedError, so that neither an answer nor a cache entry is made from it.
    """

    __slots__ = ("_existed", "_state")

    def __init__(self) -> None:
        self._existed = False
        self._state: int | None = None

    def notice(self, path: Path) -> None:
        """Remember that it exists, where reading it must wait for many slow files before it."""
        with suppress(OSError):
            self._existed = self._existed or path.exists()

    def found(self, path: Path | str, state: int) -> None:
        """It was read. `state` is its size, or another number from 0 that changes with it."""
        if self._state not in (None, state):
            raise DataChangedError(f"{path} changed during the run")
        self._state = state

    def failed(self, path: Path | str, error: OSError) -> Exception:
        """The error to raise, now that it could not be read."""
        removed = self._existed and isinstance(error, FileNotFoundError | NotADirectoryError)
        if removed or self._state not in (None, _UNREADABLE):
            return DataChangedError(f"{path} was there, and can't be read now ({error.strerror})")
        self._state = _UNREADABLE
        return SampleError("unreadable", f"{path}: {error.strerror}")

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """For a file that is read in parts, or by a library."""
        try:
            size = path.stat().st_size
            if self._state == _UNREADABLE:
                digest_file(path)  # It fails again, unless the file has come back.
            if self._state is not None:
                self.found(path, size)
            yield
            self.found(path, size)
        except OSError as error:
            raise self.failed(path, error) from None
