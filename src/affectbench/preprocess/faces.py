"""From photos and videos to a face per record. A missed face stays, as a failure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from affectbench.core.errors import InputError, SampleError
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.notices import Notice
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.progress import track
from affectbench.core.records import CLIP, Dataset, Record, Source
from affectbench.core.samples import Pixels
from affectbench.media.crops import Cropped, inside
from affectbench.media.images import ImageFile, encode_png
from affectbench.media.video import Frame, VideoFile
from affectbench.preprocess import viola_jones
from affectbench.store.cache import cache_folder, cached
from affectbench.store.files import replacing

# A frame's number, and the digest of its cached face, or None where none was found.
_CachedFrame = tuple[int, str | None]


@dataclass(frozen=True, slots=True)
class Unavailable:
    kind: str
    detail: str

    def load(self) -> Pixels:
        raise SampleError(self.kind, self.detail)

    def digest(self) -> str:
        return self.kind


def with_faces(dataset: Dataset, detect: str | None) -> Dataset:
    """Videos become a record per frame. Only for them is detection the default."""
    if dataset.cropped:
        skipped = Notice("already-cropped", "The data is cropped: --detect is skipped.", "note")
        return (
            replace(dataset, notices=(*dataset.notices, skipped))
            if detect == "viola-jones"
            else dataset
        )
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
    how = "whole frames" if detect == "none" else f"the largest face by {viola_jones.DESCRIPTION}"
    boxed = any(isinstance(record.inputs["image"], Cropped) for record in dataset.records)
    packaging = f"{dataset.packaging}, {'given boxes, else ' if boxed else ''}{how}"
    return replace(dataset, records=records, packaging=packaging)


def _with_detection(record: Record) -> Record:
    image = record.inputs["image"]
    if isinstance(image, Cropped):
        return record
    return replace(record, inputs={"image": viola_jones.DetectedFace(image)})


def _video_of(record: Record) -> VideoFile | None:
    source = record.inputs["image"]
    source = source.source if isinstance(source, Cropped) else source
    return source if isinstance(source, VideoFile) else None


def _frame_records(record: Record, detect: bool) -> list[Record]:
    source, video = record.inputs["image"], _video_of(record)
    assert video is not None
    find: Callable[[Pixels], Pixels] = viola_jones.largest_face if detect else lambda pixels: pixels
    if isinstance(source, Cropped):
        find = partial(inside, box=source.box)
    key = fingerprint(source.digest(), detect and viola_jones.DESCRIPTION)
    folder = cache_folder() / "video-faces" / key

    def frame_record(index: int, image: Source) -> Record:
        return replace(
            record,
            id=f"{record.id}#{index}",
            inputs={"image": image},
            group=record.group or record.id,
            path=None,
            metadata={**record.metadata, CLIP: record.id, "frame": str(index)},
        )

    def intact(frames: list[_CachedFrame]) -> bool:
        return all(_face(folder, index).digest() == digest for index, digest in frames if digest)

    try:
        frames = cached("video-faces", key, partial(_cache_faces, video, find, folder), intact)
    except SampleError as error:
        # Its length is unknown, so it counts as one wrong frame and one wrong clip.
        return [frame_record(video.first, Unavailable(error.kind, str(error)))]
    missed = Unavailable("no_face", "no face found")
    return [
        frame_record(index, _face(folder, index) if digest else missed) for index, digest in frames
    ]


def _face(folder: Path, index: int) -> ImageFile:
    return ImageFile(folder / f"{index}.png")


def _cache_faces(
    video: VideoFile, find: Callable[[Pixels], Pixels], folder: Path
) -> list[_CachedFrame]:
    def cache_face(frame: Frame) -> _CachedFrame:
        try:
            encoded = encode_png(find(frame.pixels))
        except SampleError:
            return frame.index, None
        with replacing(_face(folder, frame.index).path) as scratch:
            scratch.write_bytes(encoded)
        return frame.index, digest_bytes(encoded)

    return list(map_ahead(cache_face, video.load(), usable_cores()))
