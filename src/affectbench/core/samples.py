"""What a model sees of a sample."""

from collections.abc import Collection, Mapping
from copy import copy
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from affectbench.core.hashing import derived_seed, opaque_key
from affectbench.core.records import Record, Target

Pixels = NDArray[np.uint8]


class Sample:
    """Inputs under an opaque key. Only training and validation samples carry a target."""

    __slots__ = (
        "_loaded",
        "_run_seed",
        "_sources",
        "asked_for",
        "group",
        "key",
        "metadata",
        "nbytes",
        "target",
    )

    def __init__(
        self,
        record: Record,
        *,
        labelled: bool = False,
        seed: int = 0,
        visible: Collection[str] = (),
    ) -> None:
        self.key = opaque_key(record.id)
        self.target = record.target if labelled else Target()
        self.group = opaque_key(record.group) if record.group else None
        self.metadata: Mapping[str, str] = {
            name: value for name, value in record.metadata.items() if name in visible
        }
        self.nbytes = 0  # The size of its decoded inputs, once they have been loaded.
        self.asked_for: tuple[str, ...] = ()  # The inputs that have been read.
        self._run_seed = seed
        self._sources = record.inputs
        self._loaded: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"Sample({self.key})"

    def load(self, *, keep: bool = True) -> int:
        """Decode every input now and return their size in bytes. Raises SampleError."""
        loaded = {name: source.load() for name, source in self._sources.items()}
        if keep:
            # Without its sources, a loaded sample holds no path that could spell its label.
            self._loaded, self._sources = loaded, {}
        self.nbytes = sum(getattr(value, "nbytes", 0) for value in loaded.values())
        return self.nbytes

    def input(self, name: str) -> Any:
        """The named input, or None where this sample has none."""
        if name not in self.asked_for:
            self.asked_for += (name,)
        source = self._sources.get(name)
        return source.load() if source else self._loaded.get(name)

    def frames(self) -> list["Sample"]:
        """Each frame of its clip as a still, under a key of its own."""
        stills = []
        for place, pixels in enumerate(self.clip):
            stills.append(still := copy(self))
            still.key, still.nbytes = opaque_key(f"{self.key}#{place}"), pixels.nbytes
            still._sources, still._loaded = {}, {"image": pixels}
        return stills

    @property
    def image(self) -> Pixels:
        """Upright RGB, height × width × 3. A copy: changing it leaves the next epoch's alone."""
        return cast(Pixels, copy(self.input("image")))

    @property
    def label(self) -> str | None:
        return self.target.label

    @property
    def seed(self) -> int:
        """For models that sample: the same for this sample in any batch, subset or resumed run."""
        return derived_seed(self._run_seed, self.key)

    clip = property(lambda self: self.input("clip"))
    landmarks = property(lambda self: self.input("landmarks"))
    face = property(lambda self: self.input("face"))
    pose = property(lambda self: self.input("pose"))
    gait = property(lambda self: self.input("gait"))
    context = property(lambda self: self.input("context"))
    question = property(lambda self: self.input("question"))
    examples = property(lambda self: self.input("examples"))
    reference = property(lambda self: self.input("reference"))


def pictures_of(sample: Sample) -> list[Pixels]:
    """The frames of its clip in order, or else its one image. A stand-in may have no clip."""
    return [sample.image] if (clip := getattr(sample, "clip", None)) is None else list(clip)
