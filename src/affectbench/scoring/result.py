"""What `run` and `score` return. `to_json` is the content of scores.json and of --json."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, fields, replace
from html import escape
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import polars as pl

from affectbench.core.devices import Cost, Placement
from affectbench.core.errors import OptionError, counted
from affectbench.core.names import printable_line
from affectbench.core.notices import Notice
from affectbench.core.options import TEST, VALIDATION
from affectbench.core.perturbing import noise_mark
from affectbench.core.plain import WithJson, plain
from affectbench.kinds.labels.breakdowns import ClassFigures, ReliabilityBin
from affectbench.kinds.text import JudgeSummary
from affectbench.metrics.intervals import Estimate, Subset
from affectbench.scoring.wording import axis_label, bounds, metric_label, shown, unit, without_twins
from affectbench.store.record import Domains, Trial

MARKS = ("partial", "validation", "oracle", "overlap", "synthetic")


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

    def __str__(self) -> str:
        return f"{self.level:.0%} jackknife intervals over {counted(self.units, self.unit)}"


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


class Documented:
    """What every result has as an attribute and a JSON key, with its value where it is not given.

    `confusion` has a row per gold class and a column per class, then one for no valid answer.
    """

    classes: tuple[str, ...] = ()
    correct: int | None = None
    ties: int = 0
    per_class: Mapping[str, ClassFigures] = {}
    confusion: Sequence[list[int]] = []
    reliability: Sequence[ReliabilityBin] = []
    per_au: Mapping[str, ClassFigures] = {}
    unknown_aus: Mapping[str, int] = {}
    floor: Subset | None = None
    judge: JudgeSummary | None = None
    parts: Sequence["Result"] = []
    robustness: Robustness | None = None


_DOCUMENTED = Documented.__annotations__


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Documented, WithJson):
    """One score, with all that could make it doubtful.

    `samples` were scored, out of `total_samples`. Tallies are summed over seeds. `breakdown` holds
    what the answer kinds add, and its documented keys, such as `per_class`, are attributes too.
    `devices` says where each job ran, and `data` is the name of the user's own data.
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
    interval: IntervalMethod | None = None
    seeds: tuple[int, ...] = ()
    without_leaks: Subset | None = None
    by_clip: Subset | None = None
    other_parser: Subset | None = None
    option_orders: OrderSensitivity | None = None
    usage: dict[str, int] = field(default_factory=dict)
    endings: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    fallbacks: dict[str, int] = field(default_factory=dict)
    failed_samples: list[FailedSample] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    notes: list[Notice] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    folds: list[FoldFigures] = field(default_factory=list)
    aggregations: dict[str, dict[str, float]] = field(default_factory=dict)
    slices: dict[str, list[Subset]] = field(default_factory=dict)
    published: list[PublishedFigure] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)
    command: str = ""
    run: str | None = None
    breakdown: dict[str, Any] = field(default_factory=dict)
    domains: Domains | None = None
    devices: dict[str, list[Placement]] = field(default_factory=dict)
    validation: bool = False
    answered_only: Subset | None = None
    perturbation: str | None = None
    gaps: dict[str, SliceGaps] = field(default_factory=dict)
    cost: Cost | None = None
    data: str = ""
    label_noise: float = 0.0
    trials: list[Trial] = field(default_factory=list)
    # Makes the table of samples when it is asked for. It is no field, and so stays out of JSON.
    rows: InitVar[Callable[[], Any] | None] = None

    def __post_init__(self, rows: Callable[[], Any] | None) -> None:
        vars(self).update({k: v for k, v in self.breakdown.items() if k in _DOCUMENTED}, rows=rows)

    def __repr__(self) -> str:
        line = self._title
        if (key := self.headline) in self.metrics:
            score = self.metrics[key]
            figure = f"{shown(key, score.value)}{'%' * (unit(key) == '%')}"
            line += f": {metric_label(key)} {figure} {bounds(key, score.interval)}"
        if self.robustness and self.robustness.kept:
            line += f": {self.robustness.kept.value:.1%} of the clean score is kept"
        if self.warnings:
            line += f"; see .warnings ({', '.join(dict.fromkeys(n.code for n in self.warnings))})"
        return "\n  ".join([printable_line(line), *map(repr, self.parts)])

    def _repr_html_(self) -> str:
        rows = [
            _tags("td", axis_label(k), shown(k, e.value), bounds(k, e.interval))
            for k in self.shown_metrics
            if (e := self.metrics.get(k))
        ]
        header = _tags("th", "Metric", "Score", "95% interval")
        table = f"<table><tr>{'</tr><tr>'.join([header, *rows])}</tr></table>" if rows else ""
        warnings = _tags("p", *(f"Warning: {notice.message}" for notice in self.warnings))
        parts = "".join(part._repr_html_() for part in self.parts)
        return f"<div><p>{_tags('b', self._title)}</p>{table}{warnings}{parts}</div>"

    @property
    def _title(self) -> str:
        marks = f" [{', '.join(self.marks).upper()}]" if self.marks else ""
        return f"{self.model} on {self.where}, {counted(self.samples, 'sample')}{marks}"

    @property
    def where(self) -> str:
        return f"{self.data} ({self.benchmark})" if self.data else self.benchmark

    @property
    def value(self) -> float:
        """The value of the headline metric."""
        if self.headline not in self.metrics:
            raise OptionError(
                f"{self.benchmark} has no single score here. See `parts` and `notes`."
            )
        return self.metrics[self.headline].value

    @property
    def details(self) -> dict[str, Any]:
        """The rest of the breakdown, such as a plug-in's."""
        return {key: value for key, value in self.breakdown.items() if key not in _DOCUMENTED}

    @property
    def on(self) -> str:
        """The split that was scored: `test` or `validation`."""
        return VALIDATION if self.validation else TEST

    def flat_metrics(self) -> dict[str, float]:
        """Plain numbers for a logger, under keys such as `validation/accuracy`.

        The keys also name any perturbation or label noise.
        """
        split = "/".join([self.on, *self.conditions])
        return {f"{split}/{key}": float(found.value) for key, found in self.metrics.items()}

    def to_frame(self) -> pl.DataFrame:
        """A polars frame with a row per sample, as `report --per-sample` writes it."""
        if (rows := vars(self).get("rows")) is None:
            raise OptionError(f"This result of {self.benchmark} holds no scored samples.")
        frame: pl.DataFrame = rows()
        return frame

    def changed(self, change: Callable[["Result"], Mapping[str, Any]]) -> Self:
        """A copy with the fields that `change` gives for this result and for each part."""
        parts = {"parts": [part.changed(change) for part in self.parts]} if self.parts else {}
        return replace(self, **{**parts, **change(self)})

    @property
    def marks(self) -> list[str]:
        """The words that must stand beside this score wherever it is shown."""
        return [*(m for m in MARKS if getattr(self, m)), *self.conditions]

    @property
    def conditions(self) -> list[str]:
        """The marks for what was done to the data on purpose."""
        return [*filter(None, [self.perturbation, noise_mark(self.label_noise)])]

    @property
    def shown_metrics(self) -> list[str]:
        """The keys of the metrics that a table shows, the headline first."""
        return without_twins(filter(None, (self.headline, *self.metrics)))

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
            ("without-copies", "Without copies ({0.samples:,})", self.without_leaks),
            ("answered-only", "Answered only ({0.samples:,})", self.answered_only),
            ("by-clip", "By clip ({0.samples:,})", self.by_clip),
            ("other-parser", "With the {0.name} parser", self.other_parser),
            ("floor", "Floor: {0.name}", self.floor),
        )
        return [(kind, title.format(part), part) for kind, title, part in kinds if part]

    def to_json(self) -> dict[str, Any]:
        keys = [field.name for field in fields(self) if field.name != "breakdown"]
        return {key: plain(getattr(self, key)) for key in (*keys, *_DOCUMENTED, "details")}


@dataclass(frozen=True, kw_only=True, repr=False)
class ResultSet(Result):
    """The results of a suite, a mean or a sweep, as `parts`. Only a mean has `metrics` of its own.

    A sweep's parts are its clean and perturbed runs, and `robustness` sums them up.
    """

    parts: Sequence[Result] = field(default_factory=list)
    robustness: Robustness | None = None

    @classmethod
    def of(cls, benchmark: str, parts: Sequence[Result], **own: Any) -> Self:
        """It has the samples and the marks of all parts, unless `own` says otherwise."""
        shared: dict[str, Any] = {
            "model": parts[0].model,
            "data": parts[0].data,
            "perturbation": parts[0].perturbation,
            "label_noise": parts[0].label_noise * (not by_noise(parts)),
            "samples": sum(part.samples for part in parts),
            "total_samples": sum(part.total_samples for part in parts),
            **{mark: any(getattr(part, mark) for part in parts) for mark in MARKS},
        }
        return cls(benchmark=benchmark, parts=list(parts), **(shared | own))

    def flat_metrics(self) -> dict[str, float]:
        """Also the parts' numbers, whose keys name their benchmark unless this is a sweep."""
        flat = super().flat_metrics()
        for part in self.parts:
            named = "" if self.robustness else f"/{part.benchmark}"
            flat |= {k.replace("/", f"{named}/", 1): v for k, v in part.flat_metrics().items()}
        return flat

    def to_frame(self) -> pl.DataFrame:
        """The parts' rows, each with its benchmark, its perturbation or its label noise."""
        column = "perturbation" if self.robustness else "benchmark"
        column = "label_noise" if by_noise(self.parts) else column
        each = (
            p.to_frame().select(pl.lit(getattr(p, column), pl.String).alias(column), pl.all())
            for p in self.parts
        )
        return pl.concat(each, how="diagonal_relaxed")


def by_noise(parts: Sequence[Result]) -> bool:
    """Whether they are runs at several rates of label noise."""
    return len({part.label_noise for part in parts}) > 1


def _tags(tag: str, *texts: str) -> str:
    """A notebook would set what lies between two dollar signs as a formula."""
    each = (escape(printable_line(text)).replace("$", "<span>$</span>") for text in texts)
    return "".join(f"<{tag}>{text}</{tag}>" for text in each)


def read_result(stored: Any) -> Result:
    """A run's scores.json as its result. ValueError says that it is none."""
    from pydantic import TypeAdapter

    result = TypeAdapter(Result).validate_python(stored)
    hints = {key: hint for key, hint in _DOCUMENTED.items() if stored.get(key)}
    own = {key: TypeAdapter(hint).validate_python(stored[key]) for key, hint in hints.items()}
    return replace(result, breakdown=stored.get("details", {}) | own)


def unlike_figures(stored: Any, fresh: Any, place: str = "") -> Iterator[str]:
    """Each number or mark of a stored result's JSON that a fresh one lacks. Wording may differ."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in (key for key in stored if key not in ("warnings", "notes")):
            yield from unlike_figures(stored[key], fresh.get(key), f"{place}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(fresh, list | tuple):
        for index, (item, other) in enumerate(zip_longest(stored, fresh)):
            yield from unlike_figures(item, other, f"{place}[{index}]")
    elif isinstance(stored, int | float) and isinstance(fresh, int | float):
        if not np.isclose(stored, fresh, rtol=0, atol=1e-7, equal_nan=True):
            yield f"{place} is given as {stored:.7g}, and is {fresh:.7g}"
    elif stored != fresh and not (isinstance(stored, str) and isinstance(fresh, str | None)):
        yield place
