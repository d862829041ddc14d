"""From a marked clip to a model's inputs: sampled, aligned once, and cached on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from affectbench.core.clips import ClipFormat, MarkedClip
from affectbench.core.errors import SampleError, require_choice
from affectbench.core.hashing import fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Fallback, Record
from affectbench.core.samples import Pixels
from affectbench.preprocess.alignment import TEMPLATE, aligned, fitted_square
from affectbench.preprocess.detectors import MEDIAPIPE, WITH_POINTS, FaceDetector, point_detector
from affectbench.preprocess.images import resized
from affectbench.preprocess.litert import Square
from affectbench.preprocess.sampling import Choice, choose_frames
from affectbench.store.cache import Arrays, cached_arrays

SIZE = 224
FRAME = ImageSpec((SIZE, SIZE))
# Raise it when the same files and settings can give other pixels.
_VERSION = 1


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
        stored = cached_arrays("clip-key-frames", self.key(), self._make_key_frames)
        if not stored:
            raise SampleError("no_face", f"{self._clip.footage}: no face in the onset frame")
        return stored

    def frames(self) -> Pixels:
        self.choice()
        return cached_arrays("clips", self.key(), self._make_frames)["clip"]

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


@dataclass(frozen=True, slots=True)
class ClipInput:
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
            return self.prepared.choice().fallbacks
        except SampleError:
            return ()


def with_sampled_clips(dataset: Dataset, options: DataOptions, declared: ClipFormat) -> Dataset:
    """Clips in the declared format. An aligned copy is only resized, unless --detect insists."""
    require_choice("--detect on clips", options.detect, (*WITH_POINTS, "none"))
    detector = point_detector(options.detect)
    clips = [cast(MarkedClip, record.inputs["clip"]) for record in dataset.records]
    ready = any(clip.aligned for clip in clips)
    align = options.detect in WITH_POINTS or (declared.aligned and not (ready or options.detect))
    form = replace(declared, sampling=options.sampling or declared.sampling, aligned=align)

    def prepared(record: Record, clip: MarkedClip) -> Record:
        shared = PreparedClip(clip, form, detector)
        names = ("image", "onset", "clip")
        return replace(record, inputs={name: ClipInput(shared, name) for name in names})

    copy = "aligned copy, " if ready else ""
    how = f"aligned on the onset frame by {detector.description}" if align else "resized whole"
    packaging = (
        f"{dataset.packaging} ({copy}{form.frames} frames by {form.sampling} sampling, {how})"
    )
    return replace(
        dataset, records=list(map(prepared, dataset.records, clips)), packaging=packaging
    )
