"""The content of run.json: all that scoring needs besides the samples and predictions."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affectbench.core import registry
from affectbench.core.devices import Cost, Placement
from affectbench.core.hashing import fingerprint
from affectbench.core.names import BenchmarkName
from affectbench.core.notices import Notice
from affectbench.core.options import TEST, VALIDATION, ScoringOptions
from affectbench.core.perturbing import noise_mark
from affectbench.core.published import MetricScale, Published

FORMAT = 2
# The names of a file or folder that say nothing about the data in it.
_GENERIC = ("manifest", "index", "labels", "annotations", "metadata", "data", "test", "images")


def own_name(location: str) -> str:
    """What the user's own data set is called."""
    place = Path(location)
    names = (
        place.stem if place.suffix[1:].isalpha() else place.name,
        place.parent.name * (place.parent != Path.home()),
    )
    return next((name for name in names if name and name.lower() not in _GENERIC), names[0])


@dataclass(frozen=True)
class Domains:
    """What a cross-domain protocol trains on, and what it adapts to and is scored on.

    Trained methods are compared only where `source` is the same.
    """

    source: str
    target: str

    @property
    def split(self) -> str:
        """Both in one line, as a benchmark's `split`."""
        return f"source: {self.source}; target: {self.target}"


@dataclass(frozen=True)
class ProtocolRecord:
    """The benchmark as it stood, so that a run folder needs neither the data nor a plug-in.

    `samples` is the size of the whole test set, also when `limit` tried only some of it. `kinds`
    has the settings of each answer kind that is scored. Unless `checked`, numbers count as given.
    `on` is the split that is scored, and `perturbation` what was done to its pictures. `Benchmark`
    explains the fields that it has too.
    """

    benchmark: str
    split: str
    samples: int
    metrics: tuple[str, ...]
    headline: str
    aggregation: str
    published: tuple[Published, ...] = ()
    test_splits: tuple[str, ...] = ()
    limit: int | None = None
    parser: str | None = None
    kinds: dict[str, dict[str, Any]] = field(default_factory=dict)
    checked: bool = True
    scales: dict[str, MetricScale] = field(default_factory=dict)
    domains: Domains | None = None
    subjects_overlap: bool = False
    pairs_with: str | None = None
    on: str = TEST
    same_as: tuple[str, ...] = ()
    also_answered_only: bool = False
    perturbation: str | None = None

    @property
    def absent_plugins(self) -> list[str]:
        """Its metrics and answer kinds that are not installed."""
        needed = {"metrics": self.metrics, "kinds": self.kinds}
        return [
            n for group, names in needed.items() for n in names if n not in registry.names(group)
        ]

    def setting(self, name: str) -> Any:
        """The setting of whichever kind has one of this name, else None."""
        return next((own[name] for own in self.kinds.values() if name in own), None)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.setting("classes") or ())

    @property
    def name(self) -> BenchmarkName:
        return BenchmarkName.parse(self.benchmark)

    def is_same(self, other: "ProtocolRecord") -> bool:
        """Whether both are of one benchmark, under whichever of its names."""
        return other.benchmark in (self.benchmark, *self.same_as) or self.benchmark in other.same_as


@dataclass(frozen=True)
class DataRecord:
    """Where the gold came from. `locations` is empty when a predictions file brought its own."""

    locations: dict[str, str] = field(default_factory=dict)
    packaging: str = "gold from the predictions file"
    options: dict[str, Any] = field(default_factory=dict)
    synthetic: bool = False
    name: str = ""  # Only the user's own data has one.

    @property
    def folders(self) -> list[str]:
        """Those at which the ids of its files may start."""
        places = [*self.locations.values(), *filter(None, [self.options.get("image_root")])]
        return [str(folder) for place in map(Path, places) for folder in (place, place.parent)]


@dataclass(frozen=True)
class ModelRecord:
    """`classes` names its outputs, and `output` says what their scores are, if declared.

    `choices` holds what moves the score on the model's side, such as input and precision.
    With `option_orders`, each of `seeds` stands for one order of the prompt's options.
    `label_noise` is the share of its training labels that were flipped. If another run trained it,
    `training_data` names that run's data, and `trained_in` is its key.
    """

    name: str
    classes: tuple[str, ...]
    output: str | None = None
    trained_on: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    trained_here: bool = False
    selection: str | None = None
    seeds: tuple[int, ...] = (0,)
    option_orders: bool = False
    # Its `classes` by their answer kind, scored or not.
    outputs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    label_noise: float = 0.0
    training_data: str | None = None
    trained_in: str | None = None


@dataclass(frozen=True)
class Trial:
    """One tuned setting in one fold and seed, with its headline metric on the data that chose."""

    fold: str
    seed: int
    settings: dict[str, Any]
    score: float | None
    chosen: bool

    @property
    def name(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.settings.items())


@dataclass(frozen=True)
class JudgeRecord:
    """`served_by` holds the names under which the server answered."""

    model: str
    served_by: tuple[str, ...]
    scale: str
    repeats: int
    prompt: str


@dataclass(frozen=True)
class RunRecord:
    """`leaks` maps each test id that copies a training image to that image's id, if it has one.

    It is None when nobody looked. `status` is `running`, `incomplete` or `complete`.
    `fallbacks` counts the test samples in which something was stood in, by kind. `devices` has
    each job's placements: several if it was resumed elsewhere.
    """

    protocol: ProtocolRecord
    data: DataRecord
    model: ModelRecord
    scoring: ScoringOptions
    command: tuple[str, ...]
    fingerprints: dict[str, str] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    leaks: dict[str, str] | None = None
    fallbacks: dict[str, int] = field(default_factory=dict)
    judge: JudgeRecord | None = None
    versions: dict[str, str] = field(default_factory=dict)
    status: str = "complete"
    format: int = FORMAT
    devices: dict[str, list[Placement]] = field(default_factory=dict)
    cost: Cost | None = None
    watched: bool = False  # Whether its jobs list the code and files that the model used.
    trials: tuple[Trial, ...] = ()
    # Once it is complete: each file of answers and gold, with its lines and its digest.
    digests: dict[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """The same for the same model, protocol and data, in whichever folder."""
        return fingerprint([self.fingerprints.get(key) for key in ("inference", "settings")])

    @property
    def conditions(self) -> list[str]:
        """What was done to its data on purpose. These are marks too."""
        return [*filter(None, [self.protocol.perturbation, noise_mark(self.model.label_noise)])]

    @property
    def synthetic(self) -> bool:
        """We drew the data, or its reader found that a program made it."""
        return self.data.synthetic or any(n.code == "synthetic-data" for n in self.notices)

    @property
    def marks(self) -> dict[str, Any]:
        """Whether each mark of a result applies. `partial` depends on the answers too."""
        return {
            "validation": self.protocol.on == VALIDATION,
            "oracle": self.model.selection == "oracle",
            "overlap": self.protocol.subjects_overlap,
            "synthetic": self.synthetic,
        }
