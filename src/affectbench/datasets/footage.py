"""Where a clip's frames are: numbered images, a video, or nowhere. Finding them by name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

from affectbench.core.clips import Footage
from affectbench.core.errors import DataChangedError, DataError, InputError, SampleError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_litter
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Pixels
from affectbench.datasets.frames import numbered_images
from affectbench.media.images import ImageFile
from affectbench.media.presence import Presence
from affectbench.media.video import DECODER_VERSION, VideoFile, read_frames
from affectbench.store.cache import cached

_MOST_DECODERS = 8


def _content_digest(files: Sequence[Path]) -> str:
    """Remembered until a file changes: reading DFME's frames again would take many minutes."""
    states = [(str(file.absolute()), file.stat()) for file in files]
    key = fingerprint([(n, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in states])
    return cached("file-digests", key, lambda: fingerprint(list(map(digest_file, files))))


@dataclass(frozen=True, slots=True)
class FrameFolder:
    """A frame's number is the one that ends its name."""

    path: Path
    _listing: Presence = field(default_factory=Presence, compare=False, repr=False)
    _frames: dict[str, Presence] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._listing.notice(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def _images(self) -> dict[int, Path]:
        try:
            images, problem = numbered_images(self.path), f"{self.path}: no numbered images"
        except InputError as error:
            images, problem = {}, str(error).rstrip(".")
        except OSError as error:
            raise self._listing.failed(self.path, error) from None
        if not images:
            try:
                self.path.stat()
            except OSError as error:
                raise self._listing.failed(self.path, error) from None
        self._listing.found(self.path, len(images))
        if not images:
            raise SampleError("unreadable", problem)
        return images

    def _files(self, numbers: Sequence[int]) -> list[Path]:
        images = self._images()
        for number in set(numbers) - images.keys():
            raise DataChangedError(f"{self.path}: frame {number} is gone")
        return [images[number] for number in numbers]

    def _presence(self, file: Path) -> Presence:
        return self._frames.setdefault(file.name, Presence())

    def numbers(self) -> Sequence[int]:
        return sorted(self._images())

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        frames = [ImageFile(file, self._presence(file)) for file in self._files(numbers)]
        return map_ahead(ImageFile.load, frames, min(usable_cores(), _MOST_DECODERS))

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        numbers = needed()
        files = self._files(numbers)
        try:
            content = _content_digest(files)
            for file in files:
                self._presence(file).found(file, file.stat().st_size)
        except OSError as error:
            self._images()  # It raises if the folder has changed.
            file = Path(error.filename or self.path)
            raise self._presence(file).failed(file, error) from None
        return fingerprint(numbers, content)


@dataclass(frozen=True, slots=True)
class Video:
    """Frame k is the k-th decoded one, from 0."""

    path: Path
    _presence: Presence = field(default_factory=Presence, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._presence.notice(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def numbers(self) -> Sequence[int]:
        key = fingerprint(self.digest(tuple), DECODER_VERSION)
        frames = read_frames(self.path, self._presence)
        return range(cached("video-lengths", key, lambda: sum(1 for _ in frames)))

    def read(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        if not numbers:
            return iter(())
        frames = VideoFile(self.path, numbers[0], numbers[-1], presence=self._presence).load()
        return (frame.pixels for frame in frames if frame.index in numbers)

    def digest(self, needed: Callable[[], Sequence[int]]) -> str:
        with self._presence.reading(self.path):
            return _content_digest([self.path])


@dataclass(frozen=True, slots=True)
class NoFootage:
    """A row of a sheet whose clip is not on the disk."""

    name: str

    def __str__(self) -> str:
        return self.name

    def read(self, *_: object) -> NoReturn:
        raise SampleError("unreadable", f"{self.name}: no folder of frames and no video")

    numbers = digest = read


@dataclass(frozen=True, slots=True)
class Refused:
    """A picture or footage that stops a run once it is needed. Scoring predictions needs none."""

    message: str

    def load(self, *_: object) -> NoReturn:
        raise DataError(self.message)

    numbers = read = digest = load


def labels_only(place: Path, wanted: str) -> Refused:
    return Refused(
        f"{place} has the labels, but not {wanted}. That is enough for `score`. To run a model, "
        "put them there, or name their folder with --image-root."
    )


_SEARCH_DEPTH = 7
_IMAGES, _VIDEOS = tuple(IMAGE_SUFFIXES), tuple(VIDEO_SUFFIXES)
_NUMBERED_SUBJECT = re.compile(r"(sub|subject|s|spno\.)?[ _-]?(\d{1,9})(?:\.0)?")


@dataclass(frozen=True)
class ClipFiles:
    """`place` ends in the clip's name. `aligned` says that someone has cut the face out."""

    place: Path
    footage: Footage
    aligned: bool = False


def _two_copies(first: ClipFiles, second: ClipFiles) -> Refused:
    return Refused(
        f"{first.footage} and {second.footage} both hold the clip {first.place.name}. Keep one "
        "copy. For a list of clips, --image-root can also name the folder of the one that you want."
    )


def subject_key(name: str) -> str:
    """`sub04`, `04` and `4` are one subject: sheets, folders and spreadsheets differ."""
    numbered = _NUMBERED_SUBJECT.fullmatch(name.casefold())
    return str(int(numbered[2])) if numbered else name.casefold()


def tree(root: Path, depth: int) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names. Cheaper than paths, of which DFME has a million."""
    for place, folders, files in os.walk(root, followlinks=True):
        folder = Path(place)
        deeper = len(folder.parts) - len(root.parts) < depth
        folders[:] = sorted(n for n in folders if deeper and not is_litter(n))
        yield folder, [name for name in files if not is_litter(name)]


def find_clips(root: Path) -> list[ClipFiles]:
    """Every folder of images and every video."""
    found = []
    for folder, files in tree(root, _SEARCH_DEPTH):
        if image := next((name for name in files if name.lower().endswith(_IMAGES)), None):
            # The marks of CASME II's and SMIC's cropped copies, and of DFME's.
            aligned = image.startswith("reg_") or "micro_static_aligned_croped" in folder.parts
            place = folder.parent if folder.name == "color" else folder  # CAS(ME)³'s layout
            found.append(ClipFiles(place, FrameFolder(folder), aligned))
        videos = sorted(folder / name for name in files if name.lower().endswith(_VIDEOS))
        found += [ClipFiles(video.with_suffix(""), Video(video)) for video in videos]
    return found


def _name_key(name: str) -> str:
    """`s3_ne_03` is `s03_ne_03`."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", unicodedata.normalize("NFC", name).casefold())


def one_copy(
    candidates: Sequence[Sequence[ClipFiles]], detect: str | None
) -> list[ClipFiles | None]:
    """Each clip's files, all from one copy: the camera's, but with --detect none an aligned one.

    Frames are taken before a video of the same clip.
    """
    kinds = {clip.aligned for clips in candidates for clip in clips}
    aligned = detect == "none" if len(kinds) > 1 else True in kinds
    chosen: list[ClipFiles | None] = []
    for clips in candidates:
        fitting = [clip for clip in clips if clip.aligned == aligned]
        fitting = [clip for clip in fitting if isinstance(clip.footage, FrameFolder)] or fitting
        if len(fitting) > 1:
            fitting = [replace(fitting[0], footage=_two_copies(*fitting[:2]))]
        chosen.append(fitting[0] if fitting else None)
    return chosen


def clips_of_rows(
    root: Path, names: Sequence[str], subjects: Sequence[str]
) -> list[list[ClipFiles]]:
    """What may be each row's clip. A path that leads out of `root` is followed, not sought."""
    leads_out = [Path(name).is_absolute() or ".." in Path(name).parts for name in names]
    below = _match_clips([] if all(leads_out) else find_clips(root), names, subjects)
    return [
        _clips_at(root / name) if out else clips
        for name, out, clips in zip(names, leads_out, below, strict=True)
    ]


def _clips_at(path: Path) -> list[ClipFiles]:
    """A folder of frames, or a video, whose suffix may be left out."""
    is_video = path.name.lower().endswith(_VIDEOS)
    videos = [path] if is_video else [Path(f"{path}{suffix}") for suffix in sorted(_VIDEOS)]
    found = [ClipFiles(file.with_suffix(""), Video(file)) for file in videos if file.is_file()]
    return found + [clip for clip in find_clips(path) if clip.place == path]


def _match_clips(
    found: Sequence[ClipFiles], names: Sequence[str], subjects: Sequence[str]
) -> list[list[ClipFiles]]:
    """A name may have leading folders, and a video's suffix."""
    by_name, known = defaultdict(list), set(map(subject_key, subjects))
    for clip in found:
        by_name[_name_key(clip.place.name)].append(clip)

    def owner(clip: ClipFiles) -> str | None:
        name = clip.place.parent.name
        numbered = _NUMBERED_SUBJECT.fullmatch(name.casefold())
        return (
            subject_key(name) if subject_key(name) in known or (numbered and numbered[1]) else None
        )

    def candidates(name: str, subject: str) -> list[ClipFiles]:
        path = Path(name).with_suffix("") if name.lower().endswith(_VIDEOS) else Path(name)
        clips, parts = by_name.get(_name_key(path.name), []), [p.casefold() for p in path.parts]
        if len(parts) > 1:
            clips = [
                c for c in clips if [p.casefold() for p in c.place.parts[-len(parts) :]] == parts
            ]
        else:
            # Names repeat across subjects, and a lost folder must not bring in somebody else's.
            own = [clip for clip in clips if owner(clip) == subject_key(subject)]
            clips = own or [clip for clip in clips if owner(clip) is None]
        if name.lower().endswith(_VIDEOS):
            return [c for c in clips if str(c.footage).lower().endswith(Path(name).suffix.lower())]
        return [clip for clip in clips if clip.place.name == path.name] or clips

    return list(map(candidates, names, subjects))
