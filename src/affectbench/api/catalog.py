"""`list`, `show` and `rewards`."""

from collections.abc import Callable
from dataclasses import dataclass

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import benchmark_ids, declarations, find_benchmark
from affectbench.core import registry
from affectbench.core.plain import WithJson
from affectbench.core.published import Published
from affectbench.metrics.catalog import find_metric
from affectbench.models.model_file import About, ModelFile, read_model_file
from affectbench.models.named import named_model_files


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
class BenchmarkInfo(WithJson):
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
    task: str = ""


@dataclass(frozen=True)
class NamedModel(WithJson):
    """`weights` is `included`, `downloaded` or `not downloaded`, and `size` is in bytes."""

    name: str
    summary: str
    classes: tuple[str, ...]
    input: str | None
    face_crop: str | None
    trained_on: tuple[str, ...]
    published: dict[str, float]
    licence: str
    citation: str
    url: str | None
    sha256: str | None
    size: int
    weights: str
    run_with_real_weights: bool


def list_models() -> list[NamedModel]:
    """The trained models that --model takes by name. Nothing is downloaded."""
    read = {name: read_model_file(file) for name, file in named_model_files().items()}
    return [_named_model(name, one) for name, one in read.items() if isinstance(one, ModelFile)]


def _named_model(name: str, described: ModelFile) -> NamedModel:
    download, weights = described.as_download(name), "included"
    if download and not described.path.exists():
        weights = "downloaded" if download.lies_at(download.cached) else "not downloaded"
    return NamedModel(
        name=name,
        classes=described.kept_classes,
        input=described.input.describe() if described.input else None,
        face_crop=described.face.describe() if described.face else None,
        trained_on=described.trained_on,
        url=download.url if download else None,
        sha256=download.sha256 if download else None,
        size=download.size if download else described.path.stat().st_size,
        weights=weights,
        **(described.about or About()).model_dump(),
    )


def list_benchmarks(word: str = "", *, variants: bool = False) -> list[BenchmarkInfo]:
    """Every benchmark in its newest version: its default variant, or with `variants` all.

    With `word`, only those that have it in their name, title or task.
    """
    names = (one.name.unversioned for known in benchmark_ids() for one in declarations(known))
    found = list(map(show, dict.fromkeys(names) if variants else benchmark_ids()))
    texts = [f"{one.id}:{one.variant or ''} {one.title} {one.task}".casefold() for one in found]
    return [one for one, text in zip(found, texts, strict=True) if word.casefold() in text]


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
        task=found.task_name,
    )


def rewards(name: str) -> list[Callable[..., list[float]]]:
    """A paper's reward functions, for TRL's GRPOTrainer.

    Each is called as `reward(completions=..., gold=..., aus=...)`, and gives a number for each
    completion. `gold` holds the labels, and `aus` lists or texts such as `AU6 AU12`.
    """
    return list(registry.load("rewards", name))


def _dataset_info(name: str) -> DatasetInfo:
    reader = registry.load("datasets", name)
    layouts = [LayoutInfo(one.name, one.description, one.met_real_data) for one in reader.layouts]
    return DatasetInfo(reader.name, reader.title, reader.obtain, layouts)
