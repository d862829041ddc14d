"""What `run` and `score` return. `to_json` is the content of scores.json and of --json."""

from collections.abc import Callable
from dataclasses import InitVar, asdict, dataclass, field
from typing import Any

import polars as pl

from affectbench.core.devices import Cost, Placement
from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.core.options import TEST, VALIDATION
from affectbench.metrics.intervals import Estimate
from affectbench.store.record import Domains, JudgeRecord

MARKS = ("partial", "validation", "oracle", "overlap", "synthetic")


@dataclass(frozen=True)
class ClassFigures:
    """Counts are summed over seeds. A ratio without a denominator is None."""

    gold: int
    predicted: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float | None
    average_precision: float | None


@dataclass(frozen=True)
class Subset:
    """The metrics on part of the test set. `small` means too little data to rely on."""

    name: str
    samples: int
    groups: int | None
    small: bool
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class SliceGap:
    """A slice's score minus that of the other slices together, or the `reason` why it has none.

    `balanced` is the gap in UAR over `classes`, those of which both sides have enough.
    """

    name: str
    gap: Estimate | None = None
    differs: bool = False
    balanced: Estimate | None = None
    balanced_differs: bool = False
    classes: tuple[str, ...] = ()
    reason: str | None = None


@dataclass(frozen=True)
class SliceGaps:
    """The gaps in `metric`. Their intervals have `level` each, so that all hold together at 95%."""

    metric: str
    level: float
    worst: str | None
    verdict: str
    slices: list[SliceGap]


@dataclass(frozen=True)
class Robustness:
    """`metric` on clean pictures and under each of `conditions`.

    `kept` is the mean share of the clean score, and `kept_by_perturbation` that of each name.
    There is none for a metric where lower is better, or a clean score that is not clearly above 0.
    """

    model: str
    metric: str
    clean: Estimate
    conditions: dict[str, Estimate]
    kept: Estimate | None
    kept_by_perturbation: dict[str, Estimate]


@dataclass(frozen=True)
class FoldFigures:
    name: str
    samples: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class FailedSample:
    id: str
    failure: str
    detail: str | None


@dataclass(frozen=True)
class IntervalMethod:
    method: str
    level: float
    unit: str
    units: int


@dataclass(frozen=True)
class ReliabilityBin:
    samples: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class PublishedFigure:
    """`reason` says why a figure is only context."""

    method: str
    metric: str
    value: float
    source: str
    comparable: bool
    reason: str | None


@dataclass(frozen=True)
class OrderSensitivity:
    """`changed` is the share of samples whose answer is not the same under all orders."""

    orders: int
    changed: float


@dataclass(frozen=True)
class JudgeSummary(JudgeRecord):
    """Of `asked` answers, `verdicts` got one. `repeat_sd` is the spread of one answer's repeats."""

    verdicts: int
    asked: int
    partial: bool
    repeat_sd: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A score, with all that could make it doubtful. A suite's result has only `parts`.

    `samples` were scored, out of `total_samples`. `confusion` has a row per gold class and a
    column per class, then one for no valid answer. Tallies are summed over seeds. `details`
    holds what an answer kind adds beyond these fields. `devices` says where each job ran.
    A sweep's `parts` are its clean and perturbed runs, and `robustness` sums them up.
    """

    benchmark: str
    model: str
    samples: int
    total_samples: int
    partial: bool = False
    oracle: bool = False
    overlap: bool = False
    synthetic: bool = False
    headline: str | None = None
    metrics: dict[str, Estimate] = field(default_factory=dict)
    correct: int | None = None
    interval: IntervalMethod | None = None
    seeds: tuple[int, ...] = ()
    without_leaks: Subset | None = None
    by_clip: Subset | None = None
    other_parser: Subset | None = None
    floor: Subset | None = None
    option_orders: OrderSensitivity | None = None
    judge: JudgeSummary | None = None
    usage: dict[str, int] = field(default_factory=dict)
    endings: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    fallbacks: dict[str, int] = field(default_factory=dict)
    failed_samples: list[FailedSample] = field(default_factory=list)
    ties: int = 0
    warnings: list[Notice] = field(default_factory=list)
    notes: list[Notice] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    per_class: dict[str, ClassFigures] = field(default_factory=dict)
    per_au: dict[str, ClassFigures] = field(default_factory=dict)
    unknown_aus: dict[str, int] = field(default_factory=dict)
    confusion: list[list[int]] = field(default_factory=list)
    folds: list[FoldFigures] = field(default_factory=list)
    aggregations: dict[str, dict[str, float]] = field(default_factory=dict)
    slices: dict[str, list[Subset]] = field(default_factory=dict)
    reliability: list[ReliabilityBin] = field(default_factory=list)
    published: list[PublishedFigure] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)
    command: str = ""
    run: str | None = None
    parts: list["Result"] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    domains: Domains | None = None
    devices: dict[str, list[Placement]] = field(default_factory=dict)
    validation: bool = False
    answered_only: Subset | None = None
    perturbation: str | None = None
    robustness: Robustness | None = None
    gaps: dict[str, SliceGaps] = field(default_factory=dict)
    cost: Cost | None = None
    # Makes the table of samples when it is asked for. It is no field, and so stays out of JSON.
    rows: InitVar[Callable[[], Any] | None] = None

    def __post_init__(self, rows: Callable[[], Any] | None) -> None:
        object.__setattr__(self, "rows", rows)

    def __repr__(self) -> str:
        from affectbench.scoring.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from affectbench.scoring.display import as_html

        return as_html(self)

    @property
    def value(self) -> float:
        """The value of the headline metric."""
        if self.headline not in self.metrics:
            raise InputError(f"{self.benchmark} has no single score here. See `parts` and `notes`.")
        return self.metrics[self.headline].value

    @property
    def on(self) -> str:
        """The split that was scored: `test` or `validation`."""
        return VALIDATION if self.validation else TEST

    def flat_metrics(self) -> dict[str, float]:
        """Plain numbers for a logger, under keys such as `validation/accuracy`.

        The keys of a suite's or a mean's parts also name their benchmark, and those of a perturbed
        run its perturbation.
        """
        split = "/".join(filter(None, [self.on, self.perturbation]))
        flat = {f"{split}/{key}": float(found.value) for key, found in self.metrics.items()}
        for part in self.parts:
            named = "" if self.robustness else f"/{part.benchmark}"
            flat |= {k.replace("/", f"{named}/", 1): v for k, v in part.flat_metrics().items()}
        return flat

    def to_frame(self) -> pl.DataFrame:
        """A polars frame with a row per sample, as `report --per-sample` writes it."""
        if self.parts:
            column = "perturbation" if self.robustness else "benchmark"
            each = (
                p.to_frame().select(pl.lit(getattr(p, column), pl.String).alias(column), pl.all())
                for p in self.parts
            )
            return pl.concat(each, how="diagonal_relaxed")
        if (rows := vars(self).get("rows")) is None:
            raise InputError(f"This result of {self.benchmark} holds no scored samples.")
        frame: pl.DataFrame = rows()
        return frame

    @property
    def marks(self) -> list[str]:
        """The words that must stand beside this score wherever it is shown."""
        return [*(m for m in MARKS if getattr(self, m)), *filter(None, [self.perturbation])]

    @property
    def repeats(self) -> str:
        """As in `3 seeds`: what the mean and `seed_sd` are taken over."""
        return f"{len(self.seeds)} {'option orders' if self.option_orders else 'seeds'}"

    @property
    def summed(self) -> str:
        """The end of a caption over counts."""
        return f", summed over {self.repeats}" if len(self.seeds) > 1 else ""

    @property
    def beside(self) -> list[tuple[str, str, Subset]]:
        """The other ways of scoring that tables show: each one's kind, title and figures."""
        kinds = (
            ("answered-only", "Answered only ({0.samples:,})", self.answered_only),
            ("by-clip", "By clip ({0.samples:,})", self.by_clip),
            ("other-parser", "With the {0.name} parser", self.other_parser),
            ("floor", "Floor: {0.name}", self.floor),
        )
        return [(kind, title.format(part), part) for kind, title, part in kinds if part]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
