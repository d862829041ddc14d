"""`list` and `show`."""

from dataclasses import asdict, dataclass
from typing import Any

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import benchmark_ids, declarations, find_benchmark
from affectbench.core import registry
from affectbench.core.published import Published
from affectbench.metrics.catalog import find_metric


@dataclass(frozen=True)
class LayoutInfo:
    name: str
    description: str
    met_real_data: bool


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    title: str
    obtain: str
    layouts: list[LayoutInfo]


@dataclass(frozen=True)
class BenchmarkInfo:
    """`classes` is None where the user's gold names them. `metrics` maps keys to definitions."""

    id: str
    version: int
    variant: str | None
    variants: list[str]
    title: str
    paper: str | None
    classes: tuple[str, ...] | None
    action_units: tuple[int, ...] | None
    split: str
    counts: dict[str, int]
    input: str
    headline: str
    aggregation: str
    metrics: dict[str, str]
    published: tuple[Published, ...]
    departures: tuple[str, ...]
    datasets: list[DatasetInfo]
    parts: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def list_benchmarks() -> list[BenchmarkInfo]:
    """Every benchmark, in its default variant and newest version."""
    return [show(benchmark_id) for benchmark_id in benchmark_ids()]


def show(benchmark: str | Benchmark) -> BenchmarkInfo:
    """A benchmark's protocol, its published figures and the data that it needs."""
    found = find_benchmark(benchmark)
    siblings = declarations(found.id) if found.id in benchmark_ids() else (found,)
    return BenchmarkInfo(
        id=found.id,
        version=found.version,
        variant=found.variant,
        variants=list(dict.fromkeys(other.variant for other in siblings if other.variant)),
        title=found.title,
        paper=found.paper,
        classes=found.classes,
        action_units=found.action_units,
        split=found.split,
        counts={part: sum(counts.values()) for part, counts in found.counts.items()},
        input=found.input.describe(),
        headline=found.headline,
        aggregation=found.aggregation,
        metrics={key: find_metric(key).definition for key in found.metrics},
        published=found.published,
        departures=found.departures,
        datasets=[_dataset_info(name) for name in found.datasets],
        parts=found.parts,
    )


def _dataset_info(name: str) -> DatasetInfo:
    reader = registry.load("datasets", name)
    layouts = [LayoutInfo(one.name, one.description, one.met_real_data) for one in reader.layouts]
    return DatasetInfo(reader.name, reader.title, reader.obtain, layouts)
