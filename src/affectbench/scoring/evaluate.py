"""From a stored run to its result. No model and no data set is needed."""

import shlex
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from affectbench.core.errors import some
from affectbench.core.hashing import fingerprint
from affectbench.core.options import SELECTION_RULES
from affectbench.metrics import intervals
from affectbench.metrics.classification import confusion
from affectbench.scoring import breakdowns, clips
from affectbench.scoring.checks import doubts
from affectbench.scoring.decisions import FAILURES
from affectbench.scoring.joined import JoinedRun, decided
from affectbench.scoring.result import FailedSample, IntervalMethod, PublishedFigure, Result, Subset

# Raise it when a change to the scoring rules can move a score.
SCORER_VERSION = 1
MOST_FAILED_SAMPLES_LISTED = 1000

_ABSENT_RULES = {"skip": "left out", "zero": "counted as 0"}
_GOLD_IN_DOUBT = {
    "count-differs": "the sample counts differ from the official ones",
    "folds-differ": "the predictions come from other folds",
    "gold-unchecked": "the gold was not checked against the data set",
    "rows-misaligned": "the labels seem not to belong to the images",
    "trained-on-test": "the model was trained on test samples",
}


def evaluate(joined: JoinedRun) -> Result:
    record, seeds = joined.run.record, joined.outcomes
    matrix = np.sum([confusion(outcomes) for outcomes in seeds], axis=0)
    folds = breakdowns.per_fold(joined)
    tally = Counter(kind for d in joined.decisions for kind in d.failure.drop_nulls())
    scoring = fingerprint(SCORER_VERSION, record.fingerprints, asdict(record.scoring))
    result = Result(
        benchmark=record.protocol.benchmark,
        model=record.model.name,
        samples=joined.samples.height,
        total_samples=record.protocol.samples,
        partial=joined.samples.height < record.protocol.samples,
        oracle=record.model.selection == "oracle",
        synthetic=record.data.synthetic,
        headline=record.protocol.headline,
        metrics=joined.estimates(),
        correct=int(np.trace(matrix)) if len(seeds) == 1 else None,
        interval=IntervalMethod(
            intervals.METHOD, intervals.LEVEL, joined.unit, joined.design.groups
        ),
        seeds=record.model.seeds,
        without_leaks=_without_leaks(joined),
        by_clip=_by_clip(joined),
        failures=dict.fromkeys(FAILURES, 0) | tally,
        failed_samples=_failed_samples(joined),
        ties=sum(decisions.ties for decisions in joined.decisions),
        choices=choices(joined),
        classes=record.protocol.classes,
        per_class=breakdowns.per_class(joined, matrix),
        confusion=matrix.tolist(),
        folds=folds,
        aggregations=breakdowns.aggregations(joined, folds),
        slices={column: breakdowns.slices(joined, column) for column in record.scoring.by or ()},
        reliability=breakdowns.reliability(joined),
        fingerprints=record.fingerprints | {"scoring": scoring},
        command=shlex.join(record.command),
        run=str(joined.run.folder) if joined.run.folder else None,
    )
    notices = [*doubts(joined, result), *record.notices]
    result = replace(
        result,
        warnings=[notice for notice in notices if notice.level == "warning"],
        notes=[notice for notice in notices if notice.level == "note"],
    )
    return replace(result, published=_published(joined, result))


def extra_classes(joined: JoinedRun) -> list[str]:
    record = joined.run.record
    return [name for name in record.model.classes if name not in record.protocol.classes]


def choices(joined: JoinedRun) -> dict[str, str]:
    """Every choice that moves the score."""
    record, first = joined.run.record, joined.decisions[0]
    extra = extra_classes(joined)
    named = {
        "split": record.protocol.split,
        "packaging": record.data.packaging,
        "aggregation": joined.aggregation,
        "absent_classes": _ABSENT_RULES[first.outcomes.absent_classes],
        "extra_classes": f"{first.extra_classes} ({some(extra)})" if extra else "none",
        "output": first.output,
    }
    if any(metric.key == "map" for metric in joined.metrics):
        named["average_precision"] = "step sum"
    if record.scoring.unit == "clip":
        named["unit"] = clips.RULE
    elif clips.has_clips(joined.samples):
        named["unit"] = "frame"
    if record.model.selection:
        named["selection"] = SELECTION_RULES[record.model.selection]
    return named | record.model.choices


def _without_leaks(joined: JoinedRun) -> Subset | None:
    leaked = joined.leaked
    if not leaked.any() or leaked.all():
        return None
    return breakdowns.subset(joined, "without copies of training images", np.flatnonzero(~leaked))


def _by_clip(joined: JoinedRun) -> Subset | None:
    if joined.run.record.scoring.unit == "clip" or not clips.has_clips(joined.samples):
        return None
    whole = decided(clips.by_clip(joined.run, joined.samples))
    return breakdowns.subset(whole, clips.RULE, np.arange(whole.samples.height))


def _failed_samples(joined: JoinedRun) -> list[FailedSample]:
    failed = pl.concat(
        pl.DataFrame([joined.samples["id"], d.failure, d.detail]).drop_nulls("failure")
        for d in joined.decisions
    )
    # Broken inputs first: a model's wrong words can be thousands.
    listed = failed.unique(maintain_order=True).sort(
        pl.col("failure") == "outside_classes", maintain_order=True
    )
    return [FailedSample(*row) for row in listed.head(MOST_FAILED_SAMPLES_LISTED).iter_rows()]


def _published(joined: JoinedRun, result: Result) -> list[PublishedFigure]:
    protocol = joined.run.record.protocol
    reasons = [f"this result is {mark}" for mark in result.marks]
    codes = {notice.code for notice in (*result.warnings, *result.notes)}
    reasons += [reason for code, reason in _GOLD_IN_DOUBT.items() if code in codes]
    if result.folds and joined.aggregation != protocol.aggregation:
        reasons.append(f"the paper's aggregation is {protocol.aggregation}")
    figures = []
    for figure in protocol.published:
        reason = figure.caveat or next(iter(reasons), None)
        figures.append(
            PublishedFigure(
                figure.method, figure.metric, figure.value, figure.source, reason is None, reason
            )
        )
    return figures
