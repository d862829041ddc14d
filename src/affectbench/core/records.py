"""A data set as the harness sees it: ids, labels and paths. Models see `Sample` instead."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from affectbench.core.action_units import Units
from affectbench.core.errors import SampleError
from affectbench.core.names import storable
from affectbench.core.notices import Notice

# The metadata that says which clip a frame belongs to.
CLIP = "clip"


@dataclass(frozen=True)
class Fallback:
    """A stated stand-in for what a sample lacks. `meaning` continues "In 3 test samples"."""

    kind: str
    meaning: str


class Source(Protocol):
    """A lazy input: an image, a clip or a pose sequence.

    One that may stand something in also has `fallbacks()`, which lists them and never raises.
    """

    def load(self) -> Any:
        """Decode it. Raise SampleError if it is broken, and IncompleteError if it may return."""

    def digest(self) -> str:
        """A fingerprint of its content, found without decoding."""


@dataclass(frozen=True, slots=True)
class Target:
    """The right answer: a class, action units, a reference text, or several of these.

    `values` holds the gold of any other kind by name, such as `valence`.
    """

    label: str | None = None
    action_units: Units | None = None
    text: str | None = None
    values: Mapping[str, Any] | None = field(default=None, hash=False)


@dataclass(frozen=True, slots=True)
class Record:
    """One sample of a data set. `group` is its subject, else its source video or photo."""

    id: str
    target: Target
    inputs: Mapping[str, Source]
    split: str | None = None
    group: str | None = None
    fold: str | None = None
    path: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


def failure_of(record: Record) -> SampleError | None:
    """Why the record's inputs can't be used, found by decoding them."""
    try:
        for source in record.inputs.values():
            source.load()
    except SampleError as error:
        return error.with_traceback(None)
    return None


def with_storable_names(record: Record) -> Record:
    """Readers take names from files and folders, which need not be UTF-8. Inputs keep theirs."""
    label, metadata = record.target.label, record.metadata
    text = f"{record.id}{label}{record.group}{record.fold}{record.path}"
    text += "".join(map(str, metadata.values())) if metadata else ""
    if text == storable(text):
        return record
    return replace(
        record,
        id=storable(record.id),
        target=replace(record.target, label=label and storable(label)),
        group=record.group and storable(record.group),
        fold=record.fold and storable(record.fold),
        path=record.path and storable(record.path),
        metadata={name: value and storable(value) for name, value in metadata.items()},
    )


@dataclass(frozen=True)
class Dataset:
    """A user's copy of a data set. `packaging` names the layout that it came in.

    `read_training` gives training records that are too many to read unless a model trains.
    `steps` maps words of the packaging to the inputs without which that step never runs.
    """

    name: str
    location: str
    packaging: str
    records: list[Record]
    cropped: bool = True
    notices: tuple[Notice, ...] = ()
    read_training: Callable[[], list[Record]] | None = None
    steps: Mapping[str, Collection[str]] = field(default_factory=dict)

    def packaging_for(self, inputs: Collection[str] | None) -> str:
        """Without the steps that never run for a model that reads only these."""
        text = self.packaging
        for step, needed_by in self.steps.items():
            if inputs is not None and set(inputs).isdisjoint(needed_by):
                text = text.replace(step, "")
        return text

    def with_training(self) -> "Dataset":
        if not self.read_training:
            return self
        records = [*self.records, *map(with_storable_names, self.read_training())]
        return replace(self, records=records, read_training=None)
