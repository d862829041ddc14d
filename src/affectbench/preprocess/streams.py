"""From a data set of pictures, videos or skeletons to one with a lazy input per stream."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from affectbench.core.errors import InputError, require_choice
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Source
from affectbench.media.crops import Box, Cropped
from affectbench.media.video import VideoFile
from affectbench.preprocess import pose
from affectbench.preprocess.detectors import WITH_POINTS, point_detector
from affectbench.preprocess.person_streams import Streams, streams_of
from affectbench.preprocess.stream_fallbacks import SKELETON_ONLY
from affectbench.preprocess.stream_sources import (
    STREAMS,
    Missing,
    Person,
    PoseOfGait,
    Stream,
    StreamStore,
)

SITUATION = ("place", "time", "pairs")
# Each stream, and the sample's input that it reads.
STREAM_INPUTS = {"face": "face", "posture": "pose", "gait": "gait", "context": "context"}
__all__ = ["SITUATION", "STREAMS", "STREAM_INPUTS", "Streams", "streams_of", "with_streams"]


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
        raise InputError(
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
