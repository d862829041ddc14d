"""Weights that are not in the package: downloaded when asked for, and checked at every use."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from affectbench.core.errors import (
    DamagedError,
    IncompleteError,
    NotFoundError,
    is_full_disk,
)
from affectbench.core.hashing import sha256_of
from affectbench.core.progress import progress, say
from affectbench.store.cache import cache_folder, writing_to_cache
from affectbench.store.files import replacing

MIRROR = "AFFECTBENCH_MIRROR"
_SILENT_SECONDS = 30


def has_checksum(file: Path, sha256: str) -> bool:
    return file.is_file() and sha256_of(file) == sha256.lower()


def find_below(folder: Path, name: str, sha256: str) -> Path:
    """The file with this checksum, even if it was renamed."""
    alike = sorted(file for file in folder.rglob(f"*{Path(name).suffix}") if file.is_file())
    for file in sorted(alike, key=lambda file: file.name != name):
        if has_checksum(file, sha256):
            return file
    for file in (file for file in alike if file.name == name):
        raise DamagedError(f"{file} does not have the SHA-256 {sha256}. Download it again.")
    raise NotFoundError(f"{folder} holds no {name}. Download it elsewhere, and put it there.")


@dataclass
class _Bar:
    """What pooch asks of a progress bar."""

    update: Callable[[int], None]
    total: int = 0

    def reset(self) -> None:
        self.update = lambda _: None  # It goes on to count the whole file once more.

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Download:
    """One file. `name` is what `affectbench fetch` takes for it."""

    name: str
    file_name: str
    url: str
    sha256: str
    size: int
    licence: str

    @property
    def cached(self) -> Path:
        return cache_folder() / "models" / f"{self.sha256[:12].lower()}-{self.file_name}"

    def lies_at(self, file: Path) -> bool:
        return has_checksum(file, self.sha256)

    def file(self) -> Path:
        """The copy in the cache, which is downloaded if it is absent or damaged."""
        if not self.lies_at(self.cached):
            with writing_to_cache():
                self.write(self.cached)
        return self.cached.absolute()

    def write(self, target: Path, source: Path | None = None) -> None:
        """From the folder `source`, else from the cache, else from the address."""
        with replacing(target) as scratch, TemporaryDirectory(dir=scratch.parent) as folder:
            if source:
                found = find_below(source, self.file_name, self.sha256)
            else:
                found = self.cached if self.lies_at(self.cached) else self._download(folder)
            shutil.copyfile(found, scratch)  # A download itself is readable only by its owner.

    def _download(self, folder: str) -> Path:
        import pooch

        mirror = os.environ.get(MIRROR)
        url = f"{mirror.rstrip('/')}/{self.file_name}" if mirror else self.url
        remedy = (
            f"Try again, or get the file elsewhere and run: affectbench fetch {self.name} "
            "--from FOLDER"
        )
        say(f"Downloading {url} ({self.size / 1e6:.1f} MB). Licence: {self.licence}.")
        pooch.get_logger().setLevel("WARNING")
        try:
            with progress(self.file_name, self.size) as advance:
                bar: Any = _Bar(advance)
                get = pooch.HTTPDownloader(bar, 2**16, timeout=_SILENT_SECONDS)
                return Path(pooch.retrieve(url, self.sha256, "weights", folder, downloader=get))
        except OSError as error:
            if is_full_disk(error):
                raise
            reply = getattr(error, "response", None)
            why = type(error).__name__ if reply is None else f"status {reply.status_code}"
            raise IncompleteError(f"Downloading {url} failed ({why}). {remedy}") from None
        except ValueError:
            raise DamagedError(
                f"{url} gave a file with a wrong checksum, which was not kept. Expected are "
                f"{self.size:,} bytes with SHA-256 {self.sha256}. {remedy}"
            ) from None
