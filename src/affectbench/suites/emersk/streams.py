"""A lazy input per stream. A person's streams are made together, and cached by content."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal, cast

import numpy as np

from affectbench.core.errors import OptionError, SampleError, require_choice
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Fallback, Record, Source
from affectbench.media.crops import Box, Cropped
from affectbench.media.video import DECODER_VERSION, Frame, VideoFile
from affectbench.preprocess import pose
from affectbench.preprocess.detectors import MEDIAPIPE, WITH_POINTS, FaceDetector, point_detector
from affectbench.store.cache import Arrays, cached_arrays
from affectbench.suites.emersk.people import (
    SKELETON_ONLY,
    TOUCHED,
    Streams,
    boxed_streams,
    middle_image,
    streams_of,
    touching,
)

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


SITUATION = ("place", "time", "pairs")


def with_streams(dataset: Dataset, options: DataOptions) -> Dataset:
    """One record for each. A stream that none of them can have is not among their inputs."""
    pictured = [record for record in dataset.records if "image" in record.inputs]
    if pictured and not dataset.cropped:
        rules = _rules(pictured, options.detect)
        followed = any(isinstance(_unboxed(r.inputs["image"])[0], VideoFile) for r in pictured)
        steps = {f", {rules}": (*STREAMS, "faces", *["image"] * followed)}
        dataset = replace(dataset, packaging=f"{dataset.packaging}, {rules}", steps=steps)
    elif options.detect not in (None, "none"):
        why = "is cropped" if pictured else "has no pictures"
        skipped = Notice("already-cropped", f"The data {why}: --detect is skipped.", "note")
        dataset = replace(dataset, notices=(*dataset.notices, skipped))
    store = StreamStore()

    def inputs_of(record: Record) -> dict[str, Source]:
        inputs = {name: source for name, source in record.inputs.items() if name != "face_box"}
        if "image" in inputs and dataset.cropped:
            inputs["face"] = inputs["image"]
        elif "image" in inputs:
            inputs |= _seen_streams(record, store, options.detect)
        if "gait" in record.inputs:
            inputs |= {"pose": PoseOfGait(record.inputs["gait"]), "gait": record.inputs["gait"]}
        return inputs

    made = [inputs_of(record) for record in dataset.records]
    for name in STREAMS:
        missing = Missing(() if name in ("pose", "gait") else (SKELETON_ONLY,))
        for inputs in made if any(name in inputs for inputs in made) else ():
            inputs.setdefault(name, missing)
    records = [replace(r, inputs=inputs) for r, inputs in zip(dataset.records, made, strict=True)]
    return replace(dataset, records=records)


def _unboxed(source: Source) -> tuple[Source, Box | None]:
    return (source.source, source.box) if isinstance(source, Cropped) else (source, None)


def _seen_streams(record: Record, store: StreamStore, detect: str | None) -> dict[str, Source]:
    picture, box = _unboxed(record.inputs["image"])
    face_box = _unboxed(record.inputs["face_box"])[1] if "face_box" in record.inputs else None
    way: Literal["boxed", "detected"] = "boxed" if detect == "none" else "detected"
    person = Person(store.shared(picture), box, face_box, way, point_detector(detect))
    if isinstance(picture, VideoFile):
        image = Stream(
            store, person if person.is_followed else replace(person, way="image"), "image"
        )
        return {"image": image} | {
            name: Stream(store, person, name) for name in (*STREAMS, "faces")
        }
    names = ("face", "context") if detect == "none" else ("face", "pose", "context")
    return {name: Stream(store, person, name) for name in names}


def _rules(records: Sequence[Record], detect: str | None) -> str:
    """What the packaging says of the streams. A detector that can't give them is refused."""
    require_choice("--detect on this benchmark", detect, (*WITH_POINTS, "none"))
    without_box = [record.id for record in records if "face_box" not in record.inputs]
    if detect == "none" and without_box:
        raise OptionError(
            f"--detect none needs a face box for every sample, and {without_box[0]} has none. "
            "Leave the flag out: a model that reads only `image` runs no face detector."
        )
    if detect == "none":
        return "faces by given boxes, no poses, context without the face box"
    pictures, boxes = zip(*(_unboxed(record.inputs["image"]) for record in records), strict=True)
    given, found = "given boxes", f"{point_detector(detect).description}, framed as FER2013's"
    faces = [given] * (len(without_box) < len(records)) + [found] * bool(without_box)
    people = ["given boxes"] * any(boxes) + ["the largest detection"] * (not all(boxes))
    rules = [
        f"people by {', else '.join(people) if without_box else 'their faces'}",
        f"faces by {', else '.join(faces)}",
        f"poses by {pose.DESCRIPTION}",
        "context without the person's mask, else box",
        "no posture without hands or feet in sight",
    ]
    if any(isinstance(picture, VideoFile) for picture in pictures):
        rules.append("a clip's first 10 s, with pictures from their middle and smoothed gaits")
        rules.append("people followed; faces of up to 9 frames; no gait without steps in sight")
    return "; ".join(rules)
