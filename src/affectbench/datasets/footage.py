"""Where a clip's frames are: numbered images, a video, or nowhere."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import InputError, SampleError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Pixels
from affectbench.datasets.frames import numbered_images
from affectbench.media.images import ImageFile
from affectbench.media.video import VideoFile, read_frames
from affectbench.store.cache import cached

_MOST_DECODERS = 8


def _content_digest(files: Sequence[Path]) -> str:
    """Remembered until a file changes: reading DFME's frames again would take many minutes."""
    try:
        states = [(str(file.absolute()), file.stat()) for file in files]
        key = fingerprint(
            [(n, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in states]
        )
        return cached("file-digests", key, lambda: fingerprint(list(map(digest_file, files))))
    except OSError as error:
        raise SampleError("unreadable", f"{error.filename}: {error.strerror}") from None


@dataclass(frozen=True, slots=True)
class FrameFolder:
    """A frame's number is the one that ends its name."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def _images(self) -> dict[int, Path]:
        try:
            images = numbered_images(self.path)
        except (InputError, OSError) as error:
            raise SampleError("unreadable", str(error).rstrip(".")) from None
        if not images:
            raise SampleError("unreadable", f"{self.path}: no numbered images")
        return images

    def _files(self, numbers: Sequence[int]) -> list[Path]:
        images = self._images()
        for number in set(numbers) - images.keys():
            raise SampleError("unreadable", f"{self.path}: frame {number} is gone")
        return [images[number] for number in numbers]

    def numbers(self) -> Sequence[int]:
        return sorted(self._images())

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        files = map(ImageFile, self._files(numbers))
        return map_ahead(ImageFile.load, files, min(usable_cores(), _MOST_DECODERS))

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        numbers = needed()
        return fingerprint(numbers, _content_digest(self._files(numbers)))


@dataclass(frozen=True, slots=True)
class Video:
    """Frame k is the k-th decoded one, from 0."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def numbers(self) -> Sequence[int]:
        key = _content_digest([self.path])
        return range(cached("video-lengths", key, lambda: sum(1 for _ in read_frames(self.path))))

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        frames = VideoFile(self.path, numbers[0], numbers[-1]).load() if numbers else ()
        return (frame.pixels for frame in frames if frame.index in numbers)

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        return _content_digest([self.path])


@dataclass(frozen=True, slots=True)
class NoFootage:
    """A row of a sheet whose clip is not on the disk."""

    name: str

    def __str__(self) -> str:
        return self.name

    def _error(self) -> SampleError:
        return SampleError("unreadable", f"{self.name}: no folder of frames and no video")

    def numbers(self) -> Sequence[int]:
        raise self._error()

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        raise self._error()

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        raise self._error()
