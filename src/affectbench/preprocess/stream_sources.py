"""Streams as lazy inputs. A person's streams are made together, and cached by content."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal, cast

import numpy as np

from affectbench.core.errors import SampleError
from affectbench.core.hashing import fingerprint
from affectbench.core.records import Fallback, Source
from affectbench.media.crops import Box
from affectbench.media.video import DECODER_VERSION, Frame, VideoFile
from affectbench.preprocess import pose
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.person_streams import Streams, boxed_streams, middle_image, streams_of
from affectbench.preprocess.stream_fallbacks import TOUCHED, touching
from affectbench.store.cache import Arrays, cached_arrays

# Of the rules. Any change that moves a stream's values needs a new one, and new benchmarks.
_VERSION = 2
_RECENT = 64
STREAMS = ("face", "pose", "gait", "context")


@dataclass(frozen=True, slots=True)
class Person:
    """Where someone is. `way` gets the streams by detectors or by face box, or `image` alone."""

    picture: Source
    box: Box | None
    face_box: Box | None
    way: Literal["detected", "boxed", "image"]
    detector: FaceDetector = MEDIAPIPE

    @property
    def is_followed(self) -> bool:
        """Whether their `image` depends on where they have gone."""
        return self.box is not None and isinstance(self.picture, VideoFile)

    def arrays(self) -> Arrays:
        streams = self._streams()
        names = ["image"] if self.way == "image" else [*STREAMS]
        if self.way == "detected" and isinstance(self.picture, VideoFile):
            names += ["faces", "image"] if self.is_followed else ["faces"]
        arrays = {name: getattr(streams, name) for name in names}
        arrays["fallbacks"] = np.array([fallback.kind for fallback in streams.fallbacks], str)
        return {name: array for name, array in arrays.items() if array is not None}

    def _streams(self) -> Streams:
        loaded = self.picture.load()
        if self.way == "boxed" and self.face_box:
            return boxed_streams(loaded, self.face_box)
        frames = loaded if isinstance(self.picture, VideoFile) else [Frame(0, 0.0, loaded)]
        if self.way == "image":
            return middle_image(frames, self.box)
        return streams_of(frames, self.box, self.face_box, self.detector)


class StreamStore:
    """One per data set. It hashes each file once, however many people and streams it holds."""

    def __init__(self) -> None:
        self._digest: Callable[[Any], str] = cache(lambda source: source.digest())
        self._first: Callable[[Any], Any] = cache(lambda source: source)
        # So that a sample's streams share one pass even where the cache can't be written.
        self._recent = lru_cache(_RECENT)(self._arrays)

    def shared(self, picture: Source) -> Source:
        """The source that is hashed for this file, and so notices when the file goes away."""
        if not isinstance(picture, VideoFile):
            return cast(Source, self._first(picture))
        whole: VideoFile = self._first(replace(picture, first=0, last=None))
        return replace(whole, first=picture.first, last=picture.last)

    def arrays(self, person: Person) -> Arrays:
        """Whole frames are too large to keep, and no other stream shares their pass."""
        return self._arrays(person) if person.way == "image" else self._recent(person)

    def key(self, person: Person) -> str:
        picture, frames = person.picture, None
        if isinstance(picture, VideoFile):
            picture, frames = replace(picture, first=0, last=None), (picture.first, picture.last)
        where = (self._digest(picture), frames, person.box, person.face_box)
        settings = _VERSION, person.detector.description, pose.DESCRIPTION
        return fingerprint(where, person.way, settings)

    def _arrays(self, person: Person) -> Arrays:
        version = f"-{DECODER_VERSION}" if isinstance(person.picture, VideoFile) else ""
        return cached_arrays("streams", self.key(person) + version, person.arrays)


@dataclass(frozen=True, slots=True)
class Stream:
    store: StreamStore
    person: Person
    name: str

    def load(self) -> Any:
        return copy(self.store.arrays(self.person).get(self.name))

    def digest(self) -> str:
        return fingerprint(self.store.key(self.person), self.name)

    def fallbacks(self) -> Iterable[Fallback]:
        try:
            kinds = self.store.arrays(self.person)["fallbacks"].tolist()
        except SampleError:  # Already tallied, as a failure.
            return ()
        return touching(self.name, (case for case in TOUCHED if case.kind in kinds))


@dataclass(frozen=True, slots=True)
class PoseOfGait:
    gait: Source

    def load(self) -> Any:
        return np.array(self.gait.load(), np.float32).reshape(-1, 16, 3)

    def digest(self) -> str:
        return fingerprint(self.gait.digest(), "pose")


@dataclass(frozen=True, slots=True)
class Missing:
    """A stream that this sample can't have."""

    tallied: tuple[Fallback, ...] = ()

    def load(self) -> None:
        return None

    def digest(self) -> str:
        return "missing"

    def fallbacks(self) -> Iterable[Fallback]:
        return self.tallied
