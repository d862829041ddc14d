"""From a stored run to its result. No model and no data set is needed."""

import shlex
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from affectbench.core.errors import InputError, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import AP_FORMS, SELECTION_RULES
from affectbench.metrics import intervals
from affectbench.metrics.classification import confusion
from affectbench.scoring import breakdowns, clips, secondary_scores
from affectbench.scoring.answers import DEFAULT_PARSER
from affectbench.scoring.checks import doubts
from affectbench.scoring.decisions import FAILURES
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import FailedSample, IntervalMethod, PublishedFigure, Result
from affectbench.store.run_folder import StoredRun

# Raise it when a change to the scoring rules can move a score.
SCORER_VERSION = 2
MOST_FAILED_SAMPLES_LISTED = 1000

_ABSENT_RULES = {"skip": "left out", "zero": "counted as 0"}
_GOLD_IN_DOUBT = {
    "count-differs": "the sample counts differ from the official ones",
    "folds-differ": "the predictions come from other folds",
    "gold-unchecked": "the gold was not checked against the data set",
    "other-test-set": "the paper's figure is for the authors' own test file",
    "own-threshold": "the threshold for action units is not the benchmark's",
    "rows-misaligned": "the labels seem not to belong to the images",
    "split-differs": "the predictions come from another split",
    "trained-on-test": "the model was trained on test samples",
}


def evaluate(joined: JoinedRun) -> Result:
    record, seeds = joined.run.record, joined.outcomes
    metrics = joined.estimates()
    if record.protocol.headline not in metrics:
        raise InputError(
            f"{record.protocol.benchmark}'s headline, {record.protocol.headline}, has no value: "
            "these samples have no gold class or action unit for it. Add the 'gold' column, give "
            "--data, or raise --limit."
        )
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
        overlap=record.protocol.overlap,
        synthetic=record.synthetic,
        headline=record.protocol.headline,
        metrics=metrics,
        correct=int(np.trace(matrix))
        if len(seeds) == 1 and matrix.sum() == len(seeds[0])
        else None,
        interval=IntervalMethod(
            intervals.METHOD, intervals.LEVEL, joined.unit, joined.design.groups
        ),
        seeds=record.model.seeds,
        without_leaks=secondary_scores.without_leaks(joined),
        by_clip=secondary_scores.by_clip(joined),
        other_parser=secondary_scores.other_parser(joined),
        floor=secondary_scores.floor(joined),
        option_orders=secondary_scores.order_sensitivity(joined),
        judge=secondary_scores.judge_summary(joined),
        usage=secondary_scores.usage(joined),
        endings=secondary_scores.endings(joined),
        failures=dict.fromkeys(FAILURES, 0) | tally,
        fallbacks=record.fallbacks,
        failed_samples=_failed_samples(joined),
        ties=sum(decisions.ties for decisions in joined.decisions),
        choices=choices(joined),
        classes=record.protocol.classes,
        per_class=breakdowns.per_class(joined, matrix),
        per_au=breakdowns.per_unit(joined),
        unknown_aus=breakdowns.unknown_units(joined),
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


def without_score(run: StoredRun) -> Result:
    """For a test set whose labels are withheld, as in a contest."""
    record, samples = run.record, run.samples.height
    message = "The test set has no labels, so there is no score. The predictions are stored."
    return Result(
        benchmark=record.protocol.benchmark,
        model=record.model.name,
        samples=samples,
        total_samples=record.protocol.samples,
        partial=samples < record.protocol.samples,
        warnings=[notice for notice in record.notices if notice.level == "warning"],
        notes=[Notice("no-labels", message, "note")],
        choices={"split": record.protocol.split},
        run=str(run.folder),
    )


def extra_classes(joined: JoinedRun) -> list[str]:
    model, classes = joined.run.record.model, joined.run.record.protocol.classes
    return [name for name in model.classes if classes and name not in classes]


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
        named["average_precision"] = AP_FORMS[joined.ap_form]
    if record.protocol.action_units:
        named["action_units"] = ", ".join(map(str, record.protocol.action_units))
    if joined.parses_text:
        named["parser"] = record.scoring.parser or DEFAULT_PARSER
    if record.protocol.rouge:
        from affectbench.metrics.rouge import VARIANTS

        variant = record.scoring.rouge or record.protocol.rouge
        named["rouge"] = f"{variant} ({VARIANTS[variant]})"
    if judge := record.judge:
        named["judge"] = f"{judge.model} as {some(judge.served_by)}, {judge.scale}, {judge.prompt}"
    if len(servers := joined.run.predictions["served_by"].drop_nulls().unique().sort()):
        named["served_by"] = some(servers)
    if record.scoring.unit == "clip":
        named["unit"] = clips.RULE
    elif clips.has_clips(joined.run, joined.samples):
        named["unit"] = "frame"
    if record.model.selection:
        named["selection"] = SELECTION_RULES[record.model.selection]
    return named | record.model.choices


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
    reasons = [f"this result is {mark}" for mark in result.marks if mark != "overlap"]
    codes = {notice.code for notice in (*result.warnings, *result.notes)}
    reasons += [reason for code, reason in _GOLD_IN_DOUBT.items() if code in codes]
    if result.folds and joined.aggregation != protocol.aggregation:
        reasons.append(f"the paper's aggregation is {protocol.aggregation}")
    if joined.parses_text and not protocol.parser:
        reasons.append("the paper's figures are not for answers that are parsed out of text")
    elif joined.parses_text and joined.run.record.scoring.parser != protocol.parser:
        reasons.append("the answers were not read by the authors' parser")
    if (joined.run.record.scoring.rouge or protocol.rouge) != protocol.rouge:
        reasons.append(f"the paper's ROUGE-L is {protocol.rouge}")
    figures = []
    for figure in protocol.published:
        reason = figure.caveat or next(iter(reasons), None)
        figures.append(
            PublishedFigure(
                figure.method, figure.metric, figure.value, figure.source, reason is None, reason
            )
        )
    return figures
