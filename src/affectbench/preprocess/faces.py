"""From photos and videos to a face per record. A missed face stays, as a failure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from affectbench.core.errors import DataError, SampleError, require_choice
from affectbench.core.hashing import seeded_order
from affectbench.core.image_spec import FaceCrop
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.progress import track
from affectbench.core.records import CLIP, Dataset, Record, Source
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageArray, ImageBytes, ImageFile
from affectbench.media.video import FrameFile, VideoFile, VideoFrame
from affectbench.preprocess.detectors import BY_NAME, VIOLA_JONES, YUNET, FaceDetector
from affectbench.preprocess.face_sources import (
    Detected,
    DetectedFace,
    FaceInVideo,
    Unavailable,
    VideoFaces,
)
from affectbench.preprocess.viola_jones import detect_faces

# DISFA's and BP4D's cameras give 768 and 1,040 px on the shorter side; face crops are far smaller.
_LARGEST_CROP = 512


def with_faces(dataset: Dataset, options: DataOptions) -> Dataset:
    """Videos become a record per frame. Only for frames is detection the default."""
    detect = options.detect
    require_choice("--detect on this benchmark", detect, (YUNET.name, VIOLA_JONES.name, "none"))
    detector, asked = BY_NAME.get(detect or YUNET.name), detect in BY_NAME
    if dataset.cropped:
        skipped = Notice("already-cropped", "The data is cropped: --detect is skipped.", "note")
        return replace(dataset, notices=(*dataset.notices, skipped)) if asked else dataset
    if dataset.records and isinstance(dataset.records[0].inputs["image"], FrameFile | VideoFrame):
        return _with_faces_in_frames(dataset, detector, asked)
    videos = [record for record in dataset.records if _video_of(record)]
    if not videos and not asked:
        return dataset
    if videos and len(videos) < len(dataset.records):
        raise DataError(
            f"{dataset.location} mixes images with videos, such as {videos[0].id}. A video's "
            "frames would outweigh the images: evaluate them apart."
        )
    if videos:
        records = [f for r in track(videos, "Reading videos") for f in _frame_records(r, detector)]
    else:
        records = [_with_detection(record, detector) for record in dataset.records]
    boxed = any(isinstance(record.inputs["image"], Cropped) for record in dataset.records)
    packaging = (
        f"{dataset.packaging}, {'given boxes, else ' if boxed else ''}{_face_rule(detector)}"
    )
    return replace(dataset, records=records, packaging=packaging)


def with_face_crop(record: Record, crop: FaceCrop) -> Record:
    """With a detected face cut out as a model wants it. Any other picture stays as it is."""
    recut = {
        name: source.cut_as(crop)
        for name, source in record.inputs.items()
        if isinstance(source, Detected)
    }
    return replace(record, inputs={**record.inputs, **recut}) if recut else record


def detector_of(record: Record) -> FaceDetector | None:
    image = record.inputs.get("image")
    return image.found_by() if isinstance(image, Detected) else None


def _with_faces_in_frames(dataset: Dataset, detector: FaceDetector | None, asked: bool) -> Dataset:
    """For data sets that label each frame. Nothing is decoded until a model asks for it."""
    faces_of = cache(lambda path: VideoFaces(VideoFile(path), detector))
    by_size = detector and not asked and isinstance(dataset.records[0].inputs["image"], FrameFile)

    def face(frame: Source) -> Source:
        if isinstance(frame, VideoFrame):
            return FaceInVideo(faces_of(frame.path), frame.index)
        return DetectedFace(frame, detector, _LARGEST_CROP if by_size else 0) if detector else frame

    records = [replace(r, inputs={"image": face(r.inputs["image"])}) for r in dataset.records]
    where = f" in frames over {_LARGEST_CROP} px, smaller ones whole" if by_size else ""
    packaging = f"{dataset.packaging}, {_face_rule(detector)}{where}"
    return replace(dataset, records=records, packaging=packaging)


def _face_rule(detector: FaceDetector | None) -> str:
    return f"the largest face by {detector.description}" if detector else "whole frames"


def _with_detection(record: Record, detector: FaceDetector | None) -> Record:
    image = record.inputs["image"]
    if isinstance(image, Cropped) or not detector:
        return record
    return replace(record, inputs={**record.inputs, "image": DetectedFace(image, detector)})


def _video_of(record: Record) -> VideoFile | None:
    source = record.inputs["image"]
    source = source.source if isinstance(source, Cropped) else source
    return source if isinstance(source, VideoFile) else None


def _frame_records(record: Record, detector: FaceDetector | None) -> list[Record]:
    source, video = record.inputs["image"], _video_of(record)
    assert video is not None

    def frame_record(index: int, image: Source) -> Record:
        return replace(
            record,
            id=f"{record.id}#{index}",
            inputs={**record.inputs, "image": image},
            group=record.group or record.id,
            path=record.path and f"{record.path}#{index}",
            metadata={**record.metadata, CLIP: record.id, "frame": str(index)},
        )

    try:
        faces = VideoFaces(source if isinstance(source, Cropped) else video, detector).read()
    except SampleError as error:
        # Its length is unknown, so it counts as one wrong frame and one wrong clip.
        return [frame_record(video.first, Unavailable(error.kind, str(error)))]
    return [frame_record(index, face) for index, face in faces.items()]


_PICTURES_LOOKED_AT = 8
_SMALLEST_PHOTO, _SEARCHED_SIDES = 160, (400, 1000)
# In a crop, the detector's box takes about 0.8 of the shorter side.
_LARGEST_FACE_SHARE, _WIDEST_CROP = 0.6, 1.3


def _is_whole(record: Record) -> bool:
    """By a detector that needs no download, so that every machine gives the same answer."""
    with suppress(SampleError):
        picture = Image.fromarray(record.inputs["image"].load())
        shorter = min(picture.size)
        if shorter >= _SMALLEST_PHOTO and picture.width >= _WIDEST_CROP * picture.height:
            return True  # A camera's frame, whose faces may be too small for this detector.
        for side in _SEARCHED_SIDES if shorter >= _SMALLEST_PHOTO else ():
            resized = picture.resize([round(length * side / shorter) for length in picture.size])
            if widths := [right - left for left, _, right, _ in detect_faces(np.asarray(resized))]:
                return max(widths) < _LARGEST_FACE_SHARE * side
            if shorter <= side:
                break
    return False


def are_whole_photos(test: Sequence[Record]) -> bool:
    """A quarter suffices, since the detector misses many faces in photos."""
    records = {record.id: record for record in test}
    looked_at = [records[name] for name in seeded_order(records, 0, "")[:_PICTURES_LOOKED_AT]]
    for record in looked_at:
        is_plain = isinstance(record.inputs.get("image"), ImageFile | ImageBytes | ImageArray)
        # Landmarks come with a picture that may be whole, and streams with one that is meant to be.
        if "landmarks" not in record.inputs and (not is_plain or "context" in record.inputs):
            return False
    return 4 * sum(map(_is_whole, looked_at)) >= len(looked_at) > 0
