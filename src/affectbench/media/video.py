"""The one video decoder, a camera, and a writer. Frame k is the k-th decoded frame."""

import errno
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from affectbench.core.errors import DataError, SampleError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.limits import CLIP_FRAMES, IMAGE_PIXELS
from affectbench.core.registry import require
from affectbench.core.samples import Pixels
from affectbench.media.images import ImageFile, opencv
from affectbench.media.presence import Presence
from affectbench.media.truncation import is_unfinished_mp4, whole_frames

# Part of cache keys. Raise it when the same file can give other frames, or another error.
DECODER_VERSION = 4
_MILLISECONDS = Fraction(1, 1000)
_RATE_IF_UNKNOWN = 25


@dataclass(frozen=True, slots=True)
class Frame:
    """Upright RGB pixels. `index` counts from 0, and `seconds` from the first frame."""

    index: int
    seconds: float
    pixels: Pixels


@contextmanager
def _opened(path: Path, presence: Presence) -> Iterator[Any]:
    require("video", "av")
    import av

    # As a file object, so that a name such as "http:..." is never taken for an address.
    with presence.reading(path), path.open("rb") as file:
        try:
            with av.open(file, "r", options={"protocol_whitelist": "file"}) as video:
                _refuse_unusable(path, video)
                yield video
        except (av.FFmpegError, OSError) as error:
            # A broken file can lead to a seek that is invalid. Other errors are the disk's.
            if not isinstance(error, av.FFmpegError) and error.errno != errno.EINVAL:
                raise
            why = "cut off" if is_unfinished_mp4(path) else error.strerror
            raise SampleError("unreadable", f"{path}: {why}") from None


def _refuse_unusable(path: Path, video: Any) -> None:
    if not video.streams.video:
        raise SampleError("unreadable", f"{path}: no video stream")
    stream = video.streams.video[0]
    if max(stream.width, _shown_width(stream, stream.width)) * stream.height > IMAGE_PIXELS:
        raise SampleError("unreadable", f"{path}: over the limit of {IMAGE_PIXELS:,} pixels")
    _refuse_too_long(path, stream.frames)


def _refuse_too_long(path: Path, frames: int) -> None:
    if frames > CLIP_FRAMES:
        raise SampleError("unreadable", f"{path}: over the limit of {CLIP_FRAMES:,} frames")


def read_frames(path: Path, presence: Presence | None = None) -> Generator[Frame, None, None]:
    """Decoded from the start: headers miscount, and seeking drifts at a variable frame rate.

    A video that is cut off gives the frames before the cut, and then raises SampleError.
    """
    with _opened(path, presence or Presence()) as video:
        stream = video.streams.video[0]
        rate, start, index = float(stream.average_rate or _RATE_IF_UNKNOWN), None, -1
        for index, frame in enumerate(whole_frames(video, path)):
            _refuse_too_long(path, index + 1)
            shown_at = index / rate if frame.time is None else frame.time
            if start is None:
                start, as_shown = shown_at, _display(frame)
            pixels = frame.to_ndarray(format="rgb24", width=_shown_width(stream, frame.width))
            yield Frame(index, shown_at - start, np.ascontiguousarray(as_shown(pixels)))
    if index < 0:
        raise SampleError("unreadable", f"{path}: no frames")


def _shown_width(stream: Any, stored: int) -> int:
    """DVDs and camcorders have pixels that are not square."""
    return max(1, round(stored * (stream.sample_aspect_ratio or 1)))


def _display(frame: Any) -> Callable[[Pixels], Pixels]:
    """Turns and mirrors pixels as a player does. An angle alone can't tell the two apart."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    turned = abs(b) > abs(a)
    down, across = (-1 if value < 0 else 1 for value in ((b, c) if turned else (d, a)))
    return lambda pixels: (pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across]


def expected_frames(path: Path) -> int | None:
    """What the header suggests. Good for a progress bar, and for nothing else."""
    with _opened(path, Presence()) as video:
        stream = video.streams.video[0]
        return (
            stream.frames or round((video.duration or 0) / 1e6 * (stream.average_rate or 0)) or None
        )


def camera_frames(number: int) -> Generator[Frame, None, None]:
    cv2 = opencv()
    camera, start = cv2.VideoCapture(number), None
    try:
        for index in count():
            delivered, bgr = camera.read()
            if not delivered and not index:
                raise DataError(f"Camera {number} gives no picture. Check its number and access.")
            if not delivered:
                return
            start = start or time.monotonic()
            yield Frame(
                index, time.monotonic() - start, np.ascontiguousarray(bgr[..., ::-1], np.uint8)
            )
    finally:
        camera.release()


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Frame], None]]:
    """H.264 that keeps each frame's own time. Frames are scaled to the first one's size."""
    require("video", "av")
    import av

    with av.open(str(path.resolve()), "w", format="mp4") as video:
        stream = video.add_stream("libx264", options={"preset": "ultrafast", "crf": "20"})
        stream.codec_context.time_base = _MILLISECONDS
        last = -1

        def write(frame: Frame) -> None:
            nonlocal last
            if last < 0:
                stream.height, stream.width = (side + side % 2 for side in frame.pixels.shape[:2])
            picture = av.VideoFrame.from_ndarray(frame.pixels, format="rgb24")
            last = max(last + 1, round(1000 * frame.seconds))
            picture.pts, picture.time_base = last, _MILLISECONDS
            video.mux(stream.encode(picture))

        try:
            yield write
        finally:
            if last >= 0:
                video.mux(stream.encode())


@dataclass(frozen=True, slots=True)
class VideoFile:
    """Frames `first` to `last`, both included; all of them by default."""

    path: Path
    first: int = 0
    last: int | None = None
    presence: Presence = field(default_factory=Presence, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        self.presence.notice(self.path)

    def load(self) -> Iterator[Frame]:
        frames = 0
        for frame in read_frames(self.path, self.presence):
            frames += 1
            if frame.index >= self.first:
                yield frame
            if frame.index == self.last:
                return
        if (wanted := self.first if self.last is None else self.last) >= frames:
            raise SampleError(
                "unreadable", f"{self.path}: no frame {wanted}, only 0 to {frames - 1}"
            )

    def digest(self) -> str:
        try:
            with self.presence.reading(self.path):
                return fingerprint(digest_file(self.path), self.first, self.last)
        except SampleError:
            return "unreadable"


@dataclass(frozen=True, slots=True)
class VideoFrame:
    """One frame with a label of its own. Runs get it from the face cache, not by `load`."""

    path: Path
    index: int

    def load(self) -> Pixels:
        [frame] = VideoFile(self.path, self.index, self.index).load()
        return frame.pixels

    def digest(self) -> str:
        return VideoFile(self.path, self.index, self.index).digest()


@dataclass(frozen=True, slots=True)
class FrameFile(ImageFile):
    """A frame that someone has extracted: the camera's whole picture, or a face crop."""
