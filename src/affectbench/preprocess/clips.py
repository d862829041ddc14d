"""From a marked clip to a model's inputs: sampled, aligned once, and cached on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import cast

import numpy as np

from affectbench.core.clips import ClipFormat, MarkedClip
from affectbench.core.errors import SampleError, require_choice
from affectbench.core.hashing import fingerprint
from affectbench.core.image_spec import FaceCrop, ImageSpec
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Fallback, Record, Source
from affectbench.core.samples import Pixels
from affectbench.media.video import DECODER_VERSION
from affectbench.preprocess.alignment import TEMPLATE, Square, aligned, fitted_square
from affectbench.preprocess.detectors import (
    BY_NAME,
    MEDIAPIPE,
    USUAL_CROP,
    WITH_POINTS,
    YUNET,
    FaceDetector,
    cut,
    point_detector,
)
from affectbench.preprocess.face_sources import Detected
from affectbench.preprocess.images import resized
from affectbench.preprocess.sampling import Choice, choose_frames, nearest
from affectbench.store.cache import Arrays, cached_arrays

SIZE = 224
FRAME = ImageSpec((SIZE, SIZE))
# Raise it when the same files and settings can give other pixels.
_VERSION = 1
_FRAMES, _KEY_FRAMES = f"clips-{DECODER_VERSION}", f"clip-key-frames-{DECODER_VERSION}"
FACE_MISSED = Fallback(
    "face_missed", "no face is found in a sampled frame, and the nearest frame's box stands in"
)


class PreparedClip:
    """Two cache entries, so that a model of onset and apex decodes and reads only those."""

    def __init__(
        self, clip: MarkedClip, form: ClipFormat, detector: FaceDetector = MEDIAPIPE
    ) -> None:
        self._detector = detector
        self._clip, self.form = clip if form.apex else replace(clip, apex=None), form
        self._choice: Choice | None = None
        self._key: str | None = None

    def choice(self) -> Choice:
        self._choice = self._choice or choose_frames(self._clip, self.form)
        return self._choice

    def fallbacks(self) -> Iterable[Fallback]:
        return self.choice().fallbacks

    def found_by(self) -> FaceDetector | None:
        """None where a model's own crop doesn't apply."""
        return None

    def cut_as(self, crop: FaceCrop) -> "PreparedClip":
        return self

    def key(self) -> str:
        if self._key is None:
            clip = self._clip
            content = clip.footage.digest(lambda: sorted(set(self.choice().frames)))
            how = self.form.aligned and (self._detector.description, TEMPLATE.tolist())
            settings = _VERSION, self.form.frames, SIZE, self.form.sampling, how
            self._key = fingerprint(content, clip.ends, clip.apex, settings)
        return self._key

    def key_frames(self) -> Arrays:
        """`onset` and `image`, with what aligns the other frames."""
        self.choice()  # It raises for footage that is cut off, whatever the cache holds.
        stored = cached_arrays(_KEY_FRAMES, self.key(), self._make_key_frames)
        if not stored:
            raise SampleError("no_face", f"{self._clip.footage}: no face in the onset frame")
        return stored

    def frames(self) -> Pixels:
        self.choice()
        return cached_arrays(_FRAMES, self.key(), self._make_frames)["clip"]

    def _make_key_frames(self) -> Arrays:
        """Empty where no face is found."""
        choice = self.choice()
        pictures = list(self._clip.footage.read(sorted({choice.frames[0], choice.apex})))
        made: Arrays = {"shape": np.array(pictures[0].shape)}
        if self.form.aligned:
            try:
                square = fitted_square(self._detector.largest(pictures[0]).points)
            except SampleError:
                return {}
            made["square"] = np.array([*square.centre, square.side, square.angle])
        made["onset"], made["image"] = self._cut((pictures[0], pictures[-1]), made)
        return made

    def _make_frames(self) -> Arrays:
        choice, stored = self.choice(), self.key_frames()
        ready = {choice.frames[0]: stored["onset"], choice.apex: stored["image"]}
        others = sorted(set(choice.frames) - ready.keys())
        ready.update(zip(others, self._cut(self._clip.footage.read(others), stored), strict=True))
        return {"clip": np.stack([ready[number] for number in choice.frames])}

    def _cut(self, pictures: Iterable[Pixels], onset: Arrays) -> Iterator[Pixels]:
        for pixels in pictures:
            if not self.form.aligned:
                yield resized(pixels, FRAME).copy()
            elif pixels.shape != tuple(onset["shape"]):
                raise SampleError("unreadable", f"{self._clip.footage}: frames of several sizes")
            else:
                across, down, side, angle = onset["square"].tolist()
                yield aligned(pixels, Square(np.array([across, down]), side, angle), SIZE)


class FacesOfClip(PreparedClip):
    """Each frame is cut to its own largest face, so the face may move."""

    def __init__(
        self,
        clip: MarkedClip,
        form: ClipFormat,
        detector: FaceDetector,
        crop: FaceCrop = USUAL_CROP,
    ) -> None:
        super().__init__(clip, form, detector)
        self._crop = detector.settled(crop)

    def found_by(self) -> FaceDetector | None:
        return self._detector

    def cut_as(self, crop: FaceCrop) -> PreparedClip:
        return FacesOfClip(self._clip, self.form, self._detector, crop)

    def key(self) -> str:
        return fingerprint(super().key(), self._detector.description, astuple(self._crop))

    def key_frames(self) -> Arrays:
        frames, choice = self.frames(), self.choice()
        return {"onset": frames[0], "image": frames[choice.frames.index(choice.apex)]}

    def frames(self) -> Pixels:
        return self._stored()["clip"]

    def fallbacks(self) -> Iterable[Fallback]:
        return [*super().fallbacks(), *([FACE_MISSED] if self._stored()["missed"] else [])]

    def _stored(self) -> Arrays:
        self.choice()
        if not (stored := cached_arrays(_FRAMES, self.key(), self._make_frames)):
            raise SampleError("no_face", f"{self._clip.footage}: no face in any sampled frame")
        return stored

    def _make_frames(self) -> Arrays:
        frames = self.choice().frames
        numbers, regions = sorted(set(frames)), {}
        pictures = dict(zip(numbers, self._clip.footage.read(numbers), strict=True))
        for number, pixels in pictures.items():
            with suppress(SampleError):
                regions[number] = self._detector.region(self._detector.largest(pixels), self._crop)
        if not regions:
            return {}
        faces = (cut(pictures[number], regions[nearest([*regions], number)]) for number in frames)
        clip = np.stack([resized(face, FRAME) for face in faces])
        return {"clip": clip, "missed": np.array(len(numbers) - len(regions))}


@dataclass(frozen=True, slots=True)
class ClipInput(Detected):
    """`clip` is all the frames; `image` is the apex frame, and `onset` the first."""

    prepared: PreparedClip
    name: str

    def load(self) -> Pixels:
        if self.name == "clip":
            return self.prepared.frames()
        return self.prepared.key_frames()[self.name]

    def digest(self) -> str:
        try:
            return fingerprint(self.prepared.key(), self.name)
        except SampleError as error:
            return error.kind

    def fallbacks(self) -> Iterable[Fallback]:
        try:
            return self.prepared.fallbacks()
        except SampleError:
            return ()

    def found_by(self) -> FaceDetector | None:
        return self.prepared.found_by()

    def cut_as(self, crop: FaceCrop) -> Source:
        return replace(self, prepared=self.prepared.cut_as(crop))


_Preparing = tuple[Callable[[MarkedClip], PreparedClip], str]


def _by_onset(clips: Sequence[MarkedClip], form: ClipFormat, detect: str | None) -> _Preparing:
    """An aligned copy is only resized, unless --detect insists."""
    require_choice("--detect on clips", detect, (*WITH_POINTS, "none"))
    detector, ready = point_detector(detect), any(clip.aligned for clip in clips)
    form = replace(form, aligned=detect in WITH_POINTS or (form.aligned and not (ready or detect)))
    how = (
        f"aligned on the onset frame by {detector.description}" if form.aligned else "resized whole"
    )
    return lambda clip: PreparedClip(clip, form, detector), "aligned copy, " * ready + "{}, " + how


def _by_frame(clips: Sequence[MarkedClip], form: ClipFormat, detect: str | None) -> _Preparing:
    """Cropped clips are only resized, unless --detect insists."""
    if not (detector := BY_NAME.get(detect or YUNET.name)):
        return lambda clip: PreparedClip(clip, form), "{}, resized whole"

    def prepare(clip: MarkedClip) -> PreparedClip:
        whole = clip.aligned and not detect
        return PreparedClip(clip, form) if whole else FacesOfClip(clip, form, detector)

    which = "" if detect else "folders of frames resized whole, videos "
    return prepare, f"{{}}, {which}cut to each frame's largest face by {detector.description}"


def with_sampled_clips(dataset: Dataset, options: DataOptions, declared: ClipFormat) -> Dataset:
    """Clips in the declared format. Pictures that were made from clips stay as they are."""
    if not any("clip" in record.inputs for record in dataset.records):
        return dataset
    clips = [cast(MarkedClip, record.inputs["clip"]) for record in dataset.records]
    form = replace(declared, sampling=options.sampling or declared.sampling)
    prepare, how = (_by_frame if form.faces else _by_onset)(clips, form, options.detect)

    def prepared(record: Record, clip: MarkedClip) -> Record:
        shared, names = prepare(clip), ("image", "onset", "clip")
        return replace(record, inputs={name: ClipInput(shared, name) for name in names})

    how = how.format(f"{form.frames} frames by {form.sampling} sampling")
    records = list(map(prepared, dataset.records, clips))
    return replace(dataset, records=records, packaging=f"{dataset.packaging} ({how})")
