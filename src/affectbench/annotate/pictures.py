"""Unlabelled pictures to predict on: images, videos, folders of them, and cameras."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from affectbench.core.errors import NotFoundError, OptionError
from affectbench.core.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, storable
from affectbench.datasets.folders import walk
from affectbench.media.images import ImageFile
from affectbench.media.video import Frame, camera_frames, read_frames

_CAMERA = re.compile(r"camera|(?:camera:)?(\d+)")


@dataclass(frozen=True)
class Pictures:
    """A file, or else a camera. `stem` is a relative name for its outputs that no other has."""

    name: str
    stem: str
    file: Path | None = None
    camera: int = 0

    @property
    def moves(self) -> bool:
        return self.file is None or self.file.suffix.lower() in VIDEO_SUFFIXES

    def frames(self) -> Iterable[Frame]:
        if self.file is None:
            return camera_frames(self.camera)
        if self.moves:
            return read_frames(self.file)
        return [Frame(0, 0.0, ImageFile(self.file).load())]


def find_pictures(sources: object, ignored: Path) -> list[Pictures]:
    """Files below `ignored`, which are earlier outputs, are not taken from folders."""
    several = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    names = [*sources] if several else [sources]  # type: ignore[misc]
    if not names or not all(isinstance(name, str | PathLike | int) for name in names):
        raise OptionError(
            "predict takes the paths of images, videos or folders, or a camera. For an array or "
            "a PIL image, use affectbench.load(model)(picture)."
        )
    found, taken = [], set()
    for pictures in (one for name in names for one in _at(str(name), ignored.resolve())):
        stem, copies = pictures.stem, 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{pictures.stem}-{copies}"
        taken.add(stem.casefold())
        found.append(replace(pictures, name=storable(pictures.name), stem=stem))
    return found


def _at(name: str, ignored: Path) -> list[Pictures]:
    path = Path(name)
    if path.is_file():
        return [Pictures(name, path.stem, path)]
    if path.is_dir():
        found = [
            Pictures(str(file), relative.rpartition(".")[0], file)
            for relative, file in walk(path)
            if file.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
            and not file.resolve().is_relative_to(ignored)
        ]
        if not found:
            raise NotFoundError(
                f"{name} holds no images or videos outside --out. Check both paths."
            )
        return found
    if camera := _CAMERA.fullmatch(name):
        number = int(camera[1] or 0)
        return [Pictures(f"camera:{number}", f"camera{number}", camera=number)]
    raise NotFoundError(f"{name} does not exist. Name an image, a video, a folder or camera:0.")
