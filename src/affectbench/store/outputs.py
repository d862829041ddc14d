"""The one writer of the files that a user asks for. It replaces only its own, unchanged work."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, filterfalse, pairwise
from pathlib import Path

from affectbench.core.errors import OutputError
from affectbench.core.hashing import digest_bytes, digest_file, fingerprint
from affectbench.store.cache import cache_folder
from affectbench.store.files import replacing
from affectbench.store.record import RunRecord

# Beside each kind of record, what else belongs to it.
_KEPT_WITH = {
    "run.json": ("samples.parquet", "verdicts.parquet", "scores.json", "jobs", "logs"),
    "study.json": (),
}


@dataclass(frozen=True)
class Outputs:
    """The files of one verb. The cache remembers what it wrote where.

    `inputs` are files and folders that it or its runs read. Not even `overwrite` replaces those.
    """

    verb: str
    overwrite: bool = False
    inputs: Collection[str | Path] = ()

    @cached_property
    def _inputs(self) -> set[Path]:
        return {Path(os.path.realpath(given)) for given in self.inputs}

    def _receipt(self, file: Path) -> Path:
        return cache_folder() / "written" / fingerprint(self.verb, str(file.resolve()))

    def is_ours(self, file: Path) -> bool:
        """Whether this verb wrote the file, and it has not changed since."""
        with suppress(OSError):
            return self._receipt(file).read_text() == digest_file(file)
        return False

    def check(self, *files: Path) -> None:
        """Call it before the work, and with all files before writing one."""
        for file in files:
            place = file.resolve()
            for folder, inner in zip(place.parents, (place, *place.parents), strict=False):
                for record, kept in _KEPT_WITH.items():
                    if inner.name in (record, *kept) and (folder / record).is_file():
                        raise OutputError(
                            f"{file} is part of the run in {folder}. Choose another --out."
                        )
            if file.exists():
                self._check_present(file)

    def _check_present(self, file: Path) -> None:
        if not file.is_file():
            raise OutputError(f"{file} exists, and is no file. Choose another --out.")
        ours = self.is_ours(file)
        place = file.resolve()
        if place in self._inputs or not (ours or self._inputs.isdisjoint(place.parents)):
            raise OutputError(f"{file} is an input, and is never replaced. Choose another --out.")
        if not (ours or self.overwrite):
            raise OutputError(
                f"{file} exists, and is not as `{self.verb}` left it. Choose another --out, or add "
                "--overwrite to replace it."
            )

    @contextmanager
    def writing(self, file: Path, *, keep_earlier: bool = False) -> Iterator[Path]:
        """A scratch path that takes the file's place once the block has succeeded.

        With `keep_earlier`, another version of the file moves on to `NAME-1`, `NAME-2` and so on.
        """
        self.check(file)
        with replacing(file.resolve()) as scratch:
            yield scratch
            digest = digest_file(scratch)
            self.check(file)  # The work may have taken long.
            if keep_earlier and file.exists() and digest_file(file) != digest:
                names = (file.with_stem(f"{file.stem}-{number}") for number in count(1))
                file.resolve().rename(next(filterfalse(os.path.lexists, names)))
        with suppress(OSError):  # Without a receipt, the file counts as the user's.
            (receipt := self._receipt(file)).parent.mkdir(parents=True, exist_ok=True)
            receipt.write_text(digest)


def kept_content(file: Path, digest: str) -> bytes:
    """What was written to a file, wherever `keep_earlier` has moved it since."""
    for version in (file, *file.parent.glob(f"{file.stem}-*{file.suffix}")):
        if digest_bytes(content := version.read_bytes()) == digest:
            return content
    raise OutputError(f"{file} has been changed since it was written.")


def inputs_of(record: RunRecord, file: Path) -> list[str | Path]:
    """What a run read. Its command may have been given in any folder, so `file` can be one too."""
    words = [word for last, word in pairwise(record.command) if last not in ("--out", "--name")]
    named = [Path(word.rpartition("=")[2].partition(".py:")[0]) for word in words[1:]]
    tails = ([part for part in path.parts if part != ".."] for path in named if path.suffix)
    is_named = any([*file.resolve().parts[-len(tail) :]] == tail for tail in tails)
    return [*record.data.locations.values(), *([file] if is_named else [])]
