"""The largest face of a picture or of a video's frame, as a lazy input."""

import threading
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path

from affectbench.core.errors import DataChangedError, SampleError
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.image_spec import FaceCrop
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.records import Source
from affectbench.core.samples import Pixels
from affectbench.media.crops import Cropped, inside
from affectbench.media.images import ImageFile, encode_png
from affectbench.media.video import DECODER_VERSION, Frame, VideoFile
from affectbench.preprocess.detectors import USUAL_CROP, FaceDetector
from affectbench.store.cache import cache_folder, cached, writing_to_cache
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


class Detected(ABC):
    """A face that a detector has found, and that a model may want cut out in its own way."""

    __slots__ = ()

    @abstractmethod
    def found_by(self) -> FaceDetector | None:
        """None if the box was given, or the whole frame is taken."""

    @abstractmethod
    def cut_as(self, crop: FaceCrop) -> Source:
        """The same face under another crop."""


def _rule(detector: FaceDetector, crop: FaceCrop) -> object:
    """For digests. The detector's usual crop adds nothing to its description."""
    settled = detector.settled(crop)
    is_usual = settled == detector.settled(USUAL_CROP)
    return detector.description if is_usual else (detector.description, astuple(settled))


@dataclass(frozen=True, slots=True)
class DetectedFace(Detected):
    """A picture whose shorter side is at most `whole_up_to` is taken for a crop already."""

    source: Source
    detector: FaceDetector
    whole_up_to: int = 0
    crop: FaceCrop = USUAL_CROP

    def load(self) -> Pixels:
        pixels: Pixels = self.source.load()
        if min(pixels.shape[:2]) <= self.whole_up_to:
            return pixels
        return self.detector.largest_cut(pixels, self.crop)

    def digest(self) -> str:
        limit = [self.whole_up_to] if self.whole_up_to else []
        return fingerprint(self.source.digest(), _rule(self.detector, self.crop), *limit)

    def found_by(self) -> FaceDetector:
        return self.detector

    def cut_as(self, crop: FaceCrop) -> Source:
        return replace(self, crop=crop)


class VideoFaces:
    """A video's faces, cached in one pass when the first of them is needed.

    `source` is the video, or a given box in it, which then stands in for the detector.
    """

    def __init__(
        self,
        source: VideoFile | Cropped,
        detector: FaceDetector | None,
        crop: FaceCrop = USUAL_CROP,
    ) -> None:
        video = source.source if isinstance(source, Cropped) else source
        self._box = source.box if isinstance(source, Cropped) else None
        assert isinstance(video, VideoFile)
        self._source, self._video, self._crop = source, video, crop
        self._rule = _rule(detector, crop) if detector else False
        self.detector = None if self._box else detector
        self._lock = threading.RLock()
        self._key: str | None = None
        self._faces: dict[int, Source] | None = None
        self._recut: dict[FaceCrop, VideoFaces] = {}
        self._others: Source = Unavailable("unreadable", f"{video.path}: fewer frames than labels")

    def key(self) -> str:
        with self._lock:
            self._key = self._key or fingerprint(self._source.digest(), self._rule)
            return self._key

    def face(self, index: int) -> Source:
        with self._lock:
            if self._faces is None:
                try:
                    self._faces = self.read()
                except SampleError as error:
                    self._faces, self._others = {}, Unavailable(error.kind, str(error))
            return self._faces.get(index, self._others)

    def cut_as(self, crop: FaceCrop) -> "VideoFaces":
        if not self.detector or _rule(self.detector, crop) == self._rule:
            return self
        with self._lock:
            if crop not in self._recut:
                self._recut[crop] = VideoFaces(self._source, self.detector, crop)
            return self._recut[crop]

    def read(self) -> dict[int, Source]:
        """Each frame's face. Raises SampleError for a broken video."""
        key = self.key()
        folder = cache_folder() / "video-faces" / key

        def face(index: int) -> _CachedFace:
            return _CachedFace(folder / f"{index}.png", faces=self, index=index)

        def intact(frames: list[_CachedFrame]) -> bool:
            return all(face(index).digest() == digest for index, digest in frames if digest)

        def compute() -> list[_CachedFrame]:
            frames, work = self._video.load(), partial(self._cache_face, folder)
            return list(map_ahead(work, frames, usable_cores(), lambda f: f.pixels.nbytes))

        frames = cached("video-faces", f"{key}-{DECODER_VERSION}", compute, intact)
        missed = Unavailable("no_face", "no face found")
        return {index: face(index) if digest else missed for index, digest in frames}

    def _cache_face(self, folder: Path, frame: Frame) -> _CachedFrame:
        pixels = frame.pixels
        try:
            if self._box:
                pixels = inside(pixels, self._box)
            elif self.detector:
                pixels = self.detector.largest_cut(pixels, self._crop)
        except SampleError:
            return frame.index, None
        encoded = encode_png(pixels)
        with writing_to_cache(), replacing(folder / f"{frame.index}.png") as scratch:
            scratch.write_bytes(encoded)
        return frame.index, digest_bytes(encoded)


@dataclass(frozen=True, slots=True)
class FaceInVideo(Detected):
    faces: VideoFaces
    index: int

    def load(self) -> Pixels:
        pixels: Pixels = self.faces.face(self.index).load()
        return pixels

    def digest(self) -> str:
        return fingerprint(self.faces.key(), self.index)

    def found_by(self) -> FaceDetector | None:
        return self.faces.detector

    def cut_as(self, crop: FaceCrop) -> Source:
        return FaceInVideo(self.faces.cut_as(crop), self.index)


@dataclass(frozen=True, slots=True)
class _CachedFace(ImageFile, Detected):
    faces: VideoFaces = field(compare=False, repr=False, kw_only=True)
    index: int = field(kw_only=True)

    def load(self) -> Pixels:
        try:
            return ImageFile.load(self)
        except SampleError as error:  # The video is not to blame, and a resumed run reads it again.
            raise DataChangedError(f"The cache lost a face ({error})") from None

    def found_by(self) -> FaceDetector | None:
        return self.faces.detector

    def cut_as(self, crop: FaceCrop) -> Source:
        recut = self.faces.cut_as(crop)
        return self if recut is self.faces else FaceInVideo(recut, self.index)
