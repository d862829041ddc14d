"""The unweighted mean of one model's accuracy over separate test sets."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from affectbench.core.domains import source_of
from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.core.options import ScoringOptions
from affectbench.core.published import Published
from affectbench.metrics.intervals import LEVEL, Estimate
from affectbench.scoring.compare import Comparison, compare_runs
from affectbench.scoring.joined import JoinedRun, join_run
from affectbench.scoring.result import IntervalMethod, PublishedFigure, Result
from affectbench.store.journal import as_predictions
from affectbench.store.run_folder import StoredRun

METRIC = "accuracy"
METHOD = "the targets' own intervals, their margins added in squares (MOVER)"
_SHARED_CHOICES = ("backbone", "selection")


def mean_estimate(parts: Sequence[Estimate]) -> Estimate:
    """The test sets are fixed and independent, so each adds only its own margin."""
    value = float(np.mean([part.value for part in parts]))
    margins = [np.subtract(part.interval, part.value) for part in parts if part.interval]
    interval = None
    if len(margins) == len(parts):
        below, above = (math.hypot(*side) / len(parts) for side in zip(*margins, strict=True))
        interval = value - below, value + above
    if not parts[0].by_seed:
        return Estimate(value, interval)
    by_seed = np.array([part.by_seed for part in parts]).mean(axis=0)
    return Estimate(value, interval, float(by_seed.std(ddof=1)), by_seed.tolist())


def method_of(result: Result) -> tuple[object, ...]:
    """What the parts of one mean must share."""
    trained = source_of(result.choices["split"]) if "training" in result.fingerprints else None
    shared = (result.choices.get(name) for name in _SHARED_CHOICES)
    model = [result.fingerprints.get(key) for key in ("model", "settings", "modules")]
    return result.model, *model, result.seeds, trained, *shared


def mean_result(
    name: str, parts: Sequence[Result], absent: Sequence[str], published: Sequence[Published]
) -> Result:
    """`absent` names the benchmarks that the whole mean would also have."""
    first = parts[0]
    for part in parts:
        if method_of(part) != method_of(first):
            raise InputError(
                f"{first.run or first.benchmark} and {part.run or part.benchmark} differ in model, "
                "settings, seeds, source or selection rule, so they have no mean. Run all targets "
                "alike, into a folder of their own."
            )
    return Result(
        benchmark=name,
        model=first.model,
        samples=sum(part.samples for part in parts),
        total_samples=sum(part.total_samples for part in parts),
        partial=bool(absent) or any(part.partial for part in parts),
        oracle=first.oracle,
        synthetic=any(part.synthetic for part in parts),
        headline=METRIC,
        metrics={METRIC: mean_estimate([part.metrics[METRIC] for part in parts])},
        interval=IntervalMethod(METHOD, LEVEL, "target", len(parts)),
        seeds=first.seeds,
        failures=dict(sum((Counter(part.failures) for part in parts), Counter())),
        fallbacks=dict(sum((Counter(part.fallbacks) for part in parts), Counter())),
        warnings=[*partial_mean(len(parts), absent), *_inherited(parts)],
        choices={"aggregation": "the unweighted mean over targets"}
        | {key: first.choices[key] for key in _SHARED_CHOICES if key in first.choices},
        published=[
            PublishedFigure(f.method, f.metric, f.value, f.source, False, f.caveat)
            for f in published
        ],
        parts=list(parts),
    )


def _inherited(parts: Sequence[Result]) -> list[Notice]:
    codes = dict.fromkeys(notice.code for part in parts for notice in part.warnings)
    message = f"The targets' own warnings hold for the mean too: {', '.join(codes)}."
    return [Notice("targets-warn", message)] if codes else []


def partial_mean(present: int, absent: Sequence[str]) -> list[Notice]:
    message = (
        f"Partial mean: {present} of {present + len(absent)} targets, without {', '.join(absent)}. "
        "It can't stand beside a mean over other targets."
    )
    return [Notice("partial", message)] if absent else []


def compare_means(
    name: str, methods: Sequence[Sequence[JoinedRun]], absent: Sequence[str]
) -> Comparison:
    """Each method's runs, on the same benchmarks in the same order."""
    parts = [compare_runs(runs) for runs in zip(*methods, strict=True)]
    return replace(paired_means(name, methods, absent), parts=parts)


def paired_means(
    name: str, methods: Sequence[Sequence[JoinedRun]], absent: Sequence[str]
) -> Comparison:
    """The caller has checked that the methods are comparable on each benchmark."""
    found = compare_runs([_as_folds(name, runs) for runs in methods])
    marks = list(dict.fromkeys([*(["partial"] if absent else []), *found.marks]))
    return replace(found, marks=marks, notes=[*partial_mean(len(methods[0]), absent), *found.notes])


def _as_folds(name: str, runs: Sequence[JoinedRun]) -> JoinedRun:
    """One run with a fold per benchmark, whose fold-mean is the mean over them."""
    samples, answers = [], []
    for joined in runs:
        record = joined.run.record
        part, classes = record.protocol.benchmark, pl.Series([*record.protocol.classes, None])
        ids = f"{part}/" + joined.samples["id"]
        units = f"{part}/" + pl.Series(joined.design.group).cast(pl.String)
        gold = joined.samples["gold"]
        samples.append(pl.DataFrame({"id": ids, "fold": part, "group": units, "gold": gold}))
        for seed, decisions in zip(record.model.seeds, joined.decisions, strict=True):
            # An answer outside the classes stays one, and is not tallied as a failed sample.
            outside = pl.when(decisions.failure.eq_missing("outside_classes")).then(pl.lit("?"))
            labels = classes[decisions.outcomes.predicted]
            decided = pl.DataFrame({"id": ids, "seed": seed, "label": labels})
            decided = decided.with_columns(label=pl.coalesce("label", outside))
            answers.append(as_predictions(decided.with_columns(failure=decisions.failure)))
    records = [joined.run.record for joined in runs]
    first = records[0]
    protocol = replace(
        first.protocol,
        benchmark=name,
        samples=sum(record.protocol.samples for record in records),
        metrics=(METRIC,),
        aggregation="fold-mean",
    )
    record = replace(
        first,
        protocol=protocol,
        data=replace(first.data, synthetic=any(record.synthetic for record in records)),
        model=replace(first.model, classes=protocol.classes, output=None),
        scoring=ScoringOptions(),
        leaks={
            f"{r.protocol.benchmark}/{k}": v for r in records for k, v in (r.leaks or {}).items()
        },
    )
    folders = [joined.run.folder for joined in runs if joined.run.folder]
    together = len(folders) > 1 and len({folder.parent for folder in folders}) == 1
    folder = folders[0].parent if together else runs[0].run.folder
    return join_run(StoredRun(record, pl.concat(samples), pl.concat(answers), folder))
