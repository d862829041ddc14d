"""From photos and videos to a face per record. A missed face stays, as a failure."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from affectbench.core.errors import DataChangedError, InputError, SampleError, require_choice
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.progress import track
from affectbench.core.records import CLIP, Dataset, Record, Source
from affectbench.core.samples import Pixels
from affectbench.media.crops import Cropped, inside
from affectbench.media.images import ImageFile, encode_png
from affectbench.media.video import DECODER_VERSION, Frame, FrameFile, VideoFile, VideoFrame
from affectbench.preprocess import viola_jones
from affectbench.store.cache import cache_folder, cached, writing_to_cache
from affectbench.store.files import replacing

# A frame's number, and the digest of its cached face, or None where none was found.
_CachedFrame = tuple[int, str | None]
# DISFA's and BP4D's cameras give 768 and 1,040 px on the shorter side; face crops are far smaller.
_LARGEST_CROP = 512


@dataclass(frozen=True, slots=True)
class Unavailable:
    kind: str
    detail: str

    def load(self) -> Pixels:
        raise SampleError(self.kind, self.detail)

    def digest(self) -> str:
        return self.kind


@dataclass(frozen=True, slots=True)
class _FaceUnlessCropped:
    source: Source

    def load(self) -> Pixels:
        pixels: Pixels = self.source.load()
        return viola_jones.largest_face(pixels) if min(pixels.shape[:2]) > _LARGEST_CROP else pixels

    def digest(self) -> str:
        return fingerprint(self.source.digest(), viola_jones.DESCRIPTION, _LARGEST_CROP)


@dataclass(frozen=True, slots=True)
class _CachedFace(ImageFile):
    def load(self) -> Pixels:
        try:
            return ImageFile.load(self)
        except SampleError as error:  # The video is not to blame, and a resumed run reads it again.
            raise DataChangedError(f"The cache lost a face ({error})") from None


class _VideoFaces:
    """A video's faces, cached in one pass when the first of them is needed."""

    def __init__(self, path: Path, detect: bool) -> None:
        self._video, self._detect = VideoFile(path), detect
        self._lock = threading.RLock()
        self._key: str | None = None
        self._faces: dict[int, Source] | None = None
        self._others: Source = Unavailable("unreadable", f"{path}: fewer frames than labels")

    def key(self) -> str:
        with self._lock:
            self._key = self._key or _cache_key(self._video, self._detect)
            return self._key

    def face(self, index: int) -> Source:
        with self._lock:
            if self._faces is None:
                try:
                    self._faces = _video_faces(self._video, _finder(self._detect), self.key())
                except SampleError as error:
                    self._faces, self._others = {}, Unavailable(error.kind, str(error))
            return self._faces.get(index, self._others)


@dataclass(frozen=True, slots=True)
class _FaceInVideo:
    faces: _VideoFaces
    index: int

    def load(self) -> Pixels:
        pixels: Pixels = self.faces.face(self.index).load()
        return pixels

    def digest(self) -> str:
        return fingerprint(self.faces.key(), self.index)


def with_faces(dataset: Dataset, options: DataOptions) -> Dataset:
    """Videos become a record per frame. Only for frames is detection the default."""
    detect = options.detect
    require_choice("--detect on this benchmark", detect, ("viola-jones", "none"))
    if dataset.cropped:
        skipped = Notice("already-cropped", "The data is cropped: --detect is skipped.", "note")
        return (
            replace(dataset, notices=(*dataset.notices, skipped))
            if detect == "viola-jones"
            else dataset
        )
    if dataset.records and isinstance(dataset.records[0].inputs["image"], FrameFile | VideoFrame):
        return _with_faces_in_frames(dataset, detect)
    videos = [record for record in dataset.records if _video_of(record)]
    if not videos and detect != "viola-jones":
        return dataset
    if videos and len(videos) < len(dataset.records):
        raise InputError(
            f"{dataset.location} mixes images with videos, such as {videos[0].id}. A video's "
            "frames would outweigh the images: evaluate them apart."
        )
    if videos:
        records = [
            f for r in track(videos, "Reading videos") for f in _frame_records(r, detect != "none")
        ]
    else:
        records = [_with_detection(record) for record in dataset.records]
    boxed = any(isinstance(record.inputs["image"], Cropped) for record in dataset.records)
    packaging = f"{dataset.packaging}, {'given boxes, else ' if boxed else ''}{_face_rule(detect)}"
    return replace(dataset, records=records, packaging=packaging)


def _with_faces_in_frames(dataset: Dataset, detect: str | None) -> Dataset:
    """For data sets that label each frame. Nothing is decoded until a model asks for it."""
    faces_of = cache(partial(_VideoFaces, detect=detect != "none"))
    by_size = detect is None and isinstance(dataset.records[0].inputs["image"], FrameFile)

    def face(frame: Source) -> Source:
        if isinstance(frame, VideoFrame):
            return _FaceInVideo(faces_of(frame.path), frame.index)
        if by_size:
            return _FaceUnlessCropped(frame)
        return frame if detect == "none" else viola_jones.DetectedFace(frame)

    records = [replace(r, inputs={"image": face(r.inputs["image"])}) for r in dataset.records]
    where = f" in frames over {_LARGEST_CROP} px, smaller ones whole" if by_size else ""
    packaging = f"{dataset.packaging}, {_face_rule(detect)}{where}"
    return replace(dataset, records=records, packaging=packaging)


def _face_rule(detect: str | None) -> str:
    return "whole frames" if detect == "none" else f"the largest face by {viola_jones.DESCRIPTION}"


def _with_detection(record: Record) -> Record:
    image = record.inputs["image"]
    if isinstance(image, Cropped):
        return record
    return replace(record, inputs={**record.inputs, "image": viola_jones.DetectedFace(image)})


def _video_of(record: Record) -> VideoFile | None:
    source = record.inputs["image"]
    source = source.source if isinstance(source, Cropped) else source
    return source if isinstance(source, VideoFile) else None


def _frame_records(record: Record, detect: bool) -> list[Record]:
    source, video = record.inputs["image"], _video_of(record)
    assert video is not None
    find = partial(inside, box=source.box) if isinstance(source, Cropped) else _finder(detect)

    def frame_record(index: int, image: Source) -> Record:
        return replace(
            record,
            id=f"{record.id}#{index}",
            inputs={**record.inputs, "image": image},
            group=record.group or record.id,
            path=None,
            metadata={**record.metadata, CLIP: record.id, "frame": str(index)},
        )

    try:
        faces = _video_faces(video, find, _cache_key(source, detect))
    except SampleError as error:
        # Its length is unknown, so it counts as one wrong frame and one wrong clip.
        return [frame_record(video.first, Unavailable(error.kind, str(error)))]
    return [frame_record(index, face) for index, face in faces.items()]


def _finder(detect: bool) -> Callable[[Pixels], Pixels]:
    return viola_jones.largest_face if detect else lambda pixels: pixels


def _cache_key(video: Source, detect: bool) -> str:
    return fingerprint(video.digest(), detect and viola_jones.DESCRIPTION)


def _video_faces(video: VideoFile, find: Callable[[Pixels], Pixels], key: str) -> dict[int, Source]:
    folder = cache_folder() / "video-faces" / key

    def intact(frames: list[_CachedFrame]) -> bool:
        return all(_face(folder, index).digest() == digest for index, digest in frames if digest)

    compute = partial(_cache_faces, video, find, folder)
    frames = cached("video-faces", f"{key}-{DECODER_VERSION}", compute, intact)
    missed = Unavailable("no_face", "no face found")
    return {index: _face(folder, index) if digest else missed for index, digest in frames}


def _face(folder: Path, index: int) -> ImageFile:
    return _CachedFace(folder / f"{index}.png")


def _cache_faces(
    video: VideoFile, find: Callable[[Pixels], Pixels], folder: Path
) -> list[_CachedFrame]:
    def cache_face(frame: Frame) -> _CachedFrame:
        try:
            encoded = encode_png(find(frame.pixels))
        except SampleError:
            return frame.index, None
        with writing_to_cache(), replacing(Path(_face(folder, frame.index).path)) as scratch:
            scratch.write_bytes(encoded)
        return frame.index, digest_bytes(encoded)

    return list(map_ahead(cache_face, video.load(), usable_cores(), lambda f: f.pixels.nbytes))
