"""The unweighted mean of one model's scores over separate test sets."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.errors import IncomparableError
from affectbench.core.names import BenchmarkName
from affectbench.core.notices import Notice
from affectbench.metrics.intervals import LEVEL, Estimate, jackknife
from affectbench.scoring.compare import Comparison, compare_runs
from affectbench.scoring.joined import UNIT_COLUMNS, JoinedRun
from affectbench.scoring.result import IntervalMethod, PublishedFigure, Result, ResultSet

METHOD = "the targets' own intervals, their margins added in squares (MOVER)"
_METHOD_ON_SHARED_DATA = "the parts' own intervals, their margins added as they share their data"
_SHARED_CHOICES = ("backbone", "selection", "perturbation", "label noise")


def _absent(mean: Benchmark, names: Sequence[str]) -> list[str]:
    present = {BenchmarkName.parse(name).id for name in names}
    return [part for part in mean.parts if part not in present]


def _name(mean: Benchmark, names: Sequence[str]) -> str:
    """A mean over parts of a retired version has that version too."""
    stored = [(int(n.version), find_benchmark(n.id)) for n in map(BenchmarkName.parse, names)]
    retired = (version for version, today in stored if version < today.version)
    return str(mean.name._replace(version=str(min([mean.version, *retired]))))


def mean_estimate(parts: Sequence[Estimate], *, independent: bool = True) -> Estimate:
    """The test sets are fixed, so each adds only its own margin."""
    value = float(np.mean([part.value for part in parts]))
    margins = [np.subtract(part.interval, part.value) for part in parts if part.interval]
    interval = None
    if len(margins) == len(parts):
        power = 2 if independent else 1
        below, above = (np.linalg.norm(margins, power, axis=0) / len(parts)).tolist()
        interval = value - below, value + above
    covered = [part.coverage for part in parts if part.coverage]
    coverage = (sum(n for n, _ in covered), sum(n for _, n in covered)) if covered else None
    if not parts[0].by_seed:
        return Estimate(value, interval, coverage=coverage)
    by_seed = np.array([part.by_seed for part in parts]).mean(axis=0)
    return Estimate(value, interval, float(by_seed.std(ddof=1)), by_seed.tolist(), coverage)


def method_of(result: Result) -> tuple[object, ...]:
    """What the parts of one mean must share."""
    trained = (
        result.domains.source if result.domains and "training" in result.fingerprints else None
    )
    shared = (result.choices.get(name) for name in _SHARED_CHOICES)
    model = [result.fingerprints.get(key) for key in ("model", "settings", "modules")]
    return result.model, *model, result.validation, result.seeds, trained, *shared


def mean_result(mean: Benchmark, parts: Sequence[Result]) -> ResultSet:
    """The mean of the parts' values of its headline. It is partial without some of its parts."""
    first, key, apart = parts[0], mean.headline, not mean.parts_share_data
    names = [part.benchmark for part in parts]
    absent = _absent(mean, names)
    for part in parts:
        if key not in part.metrics:
            raise IncomparableError(
                f"{mean.full_name} is a mean of {key}, and {part.run or part.benchmark} has no "
                f"value for it. List {key} in that benchmark's metrics, and give answers that it "
                "can score."
            )
        if method_of(part) != method_of(first):
            raise IncomparableError(
                f"{first.run or first.benchmark} and {part.run or part.benchmark} differ in model, "
                "settings, seeds, source, scored split, perturbation, noise or selection rule, so "
                "they have no mean. Run all targets alike, into a folder of their own."
            )
    return ResultSet.of(
        _name(mean, names),
        parts,
        partial=bool(absent) or any(part.partial for part in parts),
        headline=key,
        metrics={key: mean_estimate([part.metrics[key] for part in parts], independent=apart)},
        interval=IntervalMethod(
            METHOD if apart else _METHOD_ON_SHARED_DATA, LEVEL, "target", len(parts)
        ),
        seeds=first.seeds,
        failures=dict(sum((Counter(part.failures) for part in parts), Counter())),
        fallbacks=dict(sum((Counter(part.fallbacks) for part in parts), Counter())),
        warnings=[*_partial(len(parts), absent), *_inherited(parts)],
        choices={"aggregation": "the unweighted mean over targets"}
        | {key: first.choices[key] for key in _SHARED_CHOICES if key in first.choices},
        published=[
            PublishedFigure(f.method, f.metric, f.value, f.source, False, f.caveat)
            for f in mean.published
        ],
    )


def _inherited(parts: Sequence[Result]) -> list[Notice]:
    codes = dict.fromkeys(notice.code for part in parts for notice in part.warnings)
    message = f"The targets' own warnings hold for the mean too: {', '.join(codes)}."
    return [Notice("targets-warn", message)] if codes else []


def _partial(present: int, absent: Sequence[str]) -> list[Notice]:
    message = (
        f"Partial mean: {present} of {present + len(absent)} targets, without {', '.join(absent)}. "
        "It can't stand beside a mean over other targets."
    )
    return [Notice("partial", message)] if absent else []


def paired_means(mean: Benchmark, methods: Sequence[Sequence[JoinedRun]]) -> Comparison | None:
    """The paired test of methods that are comparable on each part.

    It is None where the parts, taken as folds of one run, would not give the mean's own value.
    """
    wholes = [as_folds(mean, runs) for runs in methods]
    for whole, runs in zip(wholes, methods, strict=True):
        if not math.isclose(_value(mean, [whole]), _value(mean, runs), abs_tol=1e-9):
            return None
    found = compare_runs(wholes)
    absent = _absent(mean, [joined.run.record.protocol.benchmark for joined in methods[0]])
    marks = list(dict.fromkeys([*(["partial"] if absent else []), *found.marks]))
    return replace(found, marks=marks, notes=[*_partial(len(methods[0]), absent), *found.notes])


def _value(mean: Benchmark, runs: Sequence[JoinedRun]) -> float:
    [metric] = [metric for metric in runs[0].metrics if metric.key == mean.headline]
    return float(np.mean([jackknife(metric, run.seeds(metric), run.design).value for run in runs]))


def _concatenated(parts: Sequence[Any]) -> Any:
    """Records of decisions end to end, with every array that all of them have.

    Each part keeps its own positions of classes and columns, as it is scored apart. A narrower
    table is filled up with the value for "unknown".
    """
    first = parts[0]
    if any(part is None for part in parts):
        return None
    if isinstance(first, pl.Series):
        return pl.concat(parts)
    if isinstance(first, np.ndarray):
        if first.ndim == 2:
            width = max(part.shape[1] for part in parts)
            unknown = {"b": False, "i": -1}.get(first.dtype.kind, -np.inf)
            gaps = [((0, 0), (0, width - part.shape[1])) for part in parts]
            parts = [
                np.pad(p, g, constant_values=unknown) for p, g in zip(parts, gaps, strict=True)
            ]
        return np.concatenate(parts)
    if isinstance(first, Mapping):
        shared = (key for key in first if all(key in part for part in parts))
        return {key: _concatenated([part[key] for part in parts]) for key in shared}
    if is_dataclass(first):
        names = [field.name for field in fields(first) if field.init]
        return type(parts[0])(**{n: _concatenated([getattr(p, n) for p in parts]) for n in names})
    return max(parts, key=len) if isinstance(first, tuple) else first


def as_folds(mean: Benchmark, runs: Sequence[JoinedRun]) -> JoinedRun:
    """One run with a fold per benchmark, or per fold of one that is itself a mean over folds."""
    samples = []
    for joined in runs:
        part = f"{joined.run.record.protocol.benchmark}/"
        group: pl.Series | pl.Expr = part + pl.Series(joined.design.group).cast(pl.String)
        if mean.parts_share_data:  # A subject counts once, however many parts it is in.
            group = pl.coalesce(UNIT_COLUMNS.get(joined.unit, "id"), "id")
        samples.append(
            joined.samples.with_columns(
                id=part + pl.col("id"),
                fold=part + (pl.col("fold") if joined.aggregation == "fold-mean" else pl.lit("")),
                group=group,
            )
        )
    records = [joined.run.record for joined in runs]
    first = records[0]
    protocol = replace(
        first.protocol,
        benchmark=_name(mean, [record.protocol.benchmark for record in records]),
        samples=sum(record.protocol.samples for record in records),
        metrics=(mean.headline,),
        headline=mean.headline,
        subjects_overlap=any(record.protocol.subjects_overlap for record in records),
    )
    record = replace(
        first,
        protocol=protocol,
        data=replace(first.data, synthetic=any(record.synthetic for record in records)),
        model=replace(first.model, classes=protocol.classes),
        scoring=replace(first.scoring, aggregation="fold-mean"),
        leaks={
            f"{r.protocol.benchmark}/{k}": v for r in records for k, v in (r.leaks or {}).items()
        },
    )
    folders = [joined.run.folder for joined in runs if joined.run.folder]
    together = len(folders) > 1 and len({folder.parent for folder in folders}) == 1
    folder = folders[0].parent if together else runs[0].run.folder
    table = pl.concat(samples, how="diagonal_relaxed")
    seeds = zip(*(joined.decisions for joined in runs), strict=True)
    whole = replace(runs[0].run, record=record, samples=table, folder=folder)
    return JoinedRun(whole, table, list(map(_concatenated, seeds)))
