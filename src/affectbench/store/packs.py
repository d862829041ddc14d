"""A pack is a run folder's files in a zip. It is read in memory, and never unpacked to disk."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from affectbench.core.errors import DamagedError, LimitError
from affectbench.core.limits import TABLE_BYTES

SUFFIX = ".zip"


def is_pack(path: Path) -> bool:
    """A broken zip counts as one, so that it is refused rather than left out."""
    if path.suffix.lower() != SUFFIX or not path.is_file():
        return False
    try:
        with ZipFile(path) as pack:
            return "run.json" in pack.namelist()
    except (BadZipFile, NotImplementedError, ValueError):
        return True


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as pack:
            members = pack.infolist()
            if sum(member.file_size for member in members) > TABLE_BYTES:
                raise LimitError(f"{path} unpacks to over 1 GiB, which is the limit for a pack.")
            if len({member.filename for member in members}) < len(members):
                raise BadZipFile("it holds a file twice")
            # Python unpacks the other methods without regard to the stated size.
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
                raise BadZipFile("it is not compressed as `pack` does it")
            yield pack
    except (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise DamagedError(f"{path} is a damaged pack ({error}). Get it again.") from None


def names(path: Path) -> list[str]:
    with _opened(path) as pack:
        return pack.namelist()


def content(path: Path, name: str) -> bytes:
    with _opened(path) as pack, pack.open(name) as member:
        return member.read(pack.getinfo(name).file_size + 1)


def write(folder: Path, file: Path) -> None:
    """Without dates, so that one run gives one file."""
    with ZipFile(file, "w") as pack:
        for member in sorted(filter(Path.is_file, folder.rglob("*"))):
            if member.parent.name == "logs":
                continue
            entry = ZipInfo(member.relative_to(folder).as_posix())
            entry.external_attr = 0o644 << 16
            pack.writestr(entry, member.read_bytes(), ZIP_DEFLATED)
