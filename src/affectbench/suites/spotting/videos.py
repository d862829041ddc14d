"""A long video as a model gets it: frame by frame, so that its length costs no memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

from affectbench.core.clips import Footage
from affectbench.core.errors import DataError, SampleError, require_choice
from affectbench.core.hashing import fingerprint
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.footage import Video
from affectbench.media.video import Frame, read_frames
from affectbench.preprocess.alignment import aligned, fitted_square
from affectbench.preprocess.clips import FRAME, SIZE
from affectbench.preprocess.detectors import WITH_POINTS, point_detector
from affectbench.preprocess.images import resized

INPUT = "video"


@dataclass(frozen=True)
class LongVideo:
    """Each loop over it decodes its frames anew."""

    frames: Callable[[], Iterable[Frame]]
    detect: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames())

    def faces(self) -> Iterator[Frame]:
        """From the first face on, cut by its square: a new fit would look like motion."""
        square = None
        for frame in self:
            if self.detect == "none":
                yield replace(frame, pixels=resized(frame.pixels, FRAME))
                continue
            if not square and (found := point_detector(self.detect).find(frame.pixels)):
                square = fitted_square(found[0].points)
            if square:
                yield replace(frame, pixels=aligned(frame.pixels, square, SIZE))
        if not square and self.detect != "none":
            raise SampleError("no_face", "no face in any frame")


def describe_faces(detect: str | None) -> str:
    require_choice("--detect on long videos", detect, (*WITH_POINTS, "none"))
    how = f"aligned on the first face by {point_detector(detect).description}"
    return "resized whole" if detect == "none" else how


@dataclass(frozen=True)
class VideoSource:
    """`rate` times a folder of frames. `first` is the number of a video file's first frame."""

    footage: Footage
    rate: float | None
    first: int = 0
    detect: str | None = None
    last_onset: int = 0

    def load(self) -> LongVideo:
        numbers = self.footage.numbers()  # A broken video fails here, and not inside a model.
        if self.last_onset > (last := numbers[-1] + self.first):
            raise DataError(
                f"The labels have an onset at frame {self.last_onset} of {self.footage}, which "
                f"ends at {last}. Give the labels in frames, and the whole video."
            )
        if not (self.rate or isinstance(self.footage, Video)):
            raise DataError(f"{self.footage} has no frame rate. Add an 'fps' column to the labels.")
        return LongVideo(self._frames, self.detect)

    def _frames(self) -> Iterator[Frame]:
        if isinstance(self.footage, Video):
            return (replace(f, index=f.index + self.first) for f in read_frames(self.footage.path))
        numbers = self.footage.numbers()
        seconds = ((number - numbers[0]) / (self.rate or 1) for number in numbers)
        return map(Frame, numbers, seconds, self.footage.read(numbers))

    def digest(self) -> str:
        try:
            content = self.footage.digest(self.footage.numbers)
        except SampleError as error:
            return error.kind
        return fingerprint(content, self.rate, self.first, self.detect)


def with_videos(dataset: Dataset, options: DataOptions) -> Dataset:
    how = describe_faces(options.detect)
    sources = (cast(VideoSource, record.inputs[INPUT]) for record in dataset.records)
    records = [
        replace(record, inputs={INPUT: replace(source, detect=options.detect)})
        for record, source in zip(dataset.records, sources, strict=True)
    ]
    return replace(dataset, records=records, packaging=f"{dataset.packaging} (faces {how})")
