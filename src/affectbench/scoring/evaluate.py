"""From a stored run to its result. No model and no data set is needed."""

import shlex
from collections import Counter
from dataclasses import asdict, replace
from functools import partial

import polars as pl

from affectbench.core.errors import DataError, NotInstalledError, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import AP_FORMS, SELECTION_RULES
from affectbench.metrics import intervals
from affectbench.metrics.catalog import find_metric
from affectbench.scoring import breakdowns, clips
from affectbench.scoring.answers import DEFAULT_PARSER, FAILURES
from affectbench.scoring.checks import find_notices
from affectbench.scoring.comparability import other_rule
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import (
    FailedSample,
    IntervalMethod,
    PublishedFigure,
    Result,
    read_result,
)
from affectbench.scoring.sample_rows import sample_rows
from affectbench.scoring.slicing import slice_gaps, slice_rows
from affectbench.store.files import read_json
from affectbench.store.run_folder import StoredRun

# Raise it when a change to the scoring rules can move a score.
SCORER_VERSION = 2
MOST_FAILED_SAMPLES_LISTED = 1000

# Some of these codes are only found in the run folders of the first release.
DOUBTS = {
    "batch-dependent": "the answers depend on the other samples of their batch",
    "count-differs": "the sample counts differ from the official ones",
    "folds-differ": "the predictions come from other folds",
    "gold-unchecked": "the gold was not checked against the data set",
    "other-test-set": "the paper's figure is for the authors' own test file",
    "requests-failed": "some requests failed for a passing reason",
    "rows-misaligned": "the labels seem not to belong to the images",
    "split-differs": "the predictions come from another split or other folds",
    "trained-on-test": "the model was trained on test samples",
}


def evaluate(joined: JoinedRun) -> Result:
    record = joined.run.record
    if record.protocol.absent_plugins:
        return _stored_result(joined.run)
    metrics = joined.estimates()
    if record.protocol.headline not in metrics:
        raise DataError(
            f"{record.protocol.benchmark}'s headline, {record.protocol.headline}, has no value: "
            "these samples have no gold for it, or too few, or numbers for which it is undefined. "
            "Add the 'gold' column, give --data, or raise --limit."
        )
    each = [kind.breakdown(scored) for kind, scored in joined.kinds]
    own = {key: value for one in each for key, value in one.items()}
    if floors := [one["floor"] for one in each if one.get("floor")]:
        own["floor"] = replace(
            floors[0], metrics={k: e for f in floors for k, e in f.metrics.items()}
        )
    folds = breakdowns.per_fold(joined)
    tally = Counter(kind for d in joined.decisions for kind in d.failure.drop_nulls())
    rows_of = partial(slice_rows, joined.samples, checked=record.protocol.checked)
    sliced = {column: rows_of(column) for column in record.scoring.by or ()}
    scoring = fingerprint(SCORER_VERSION, record.fingerprints, asdict(record.scoring))
    result = Result(
        benchmark=record.protocol.benchmark,
        model=record.model.name,
        samples=joined.samples.height,
        total_samples=record.protocol.samples,
        partial=joined.samples.height < record.protocol.samples,
        data=record.data.name,
        domains=record.protocol.domains,
        headline=record.protocol.headline,
        metrics=metrics,
        interval=IntervalMethod(
            intervals.method(find_metric(record.protocol.headline)),
            intervals.LEVEL,
            joined.unit,
            joined.design.groups,
        ),
        seeds=record.model.seeds,
        without_leaks=breakdowns.without_leaks(joined),
        answered_only=breakdowns.answered_only(joined),
        by_clip=breakdowns.by_clip(joined),
        other_parser=breakdowns.other_parser(joined),
        option_orders=breakdowns.order_sensitivity(joined),
        usage=breakdowns.usage(joined),
        endings=breakdowns.endings(joined),
        failures=dict.fromkeys(FAILURES, 0) | tally,
        fallbacks=record.fallbacks,
        failed_samples=_failed_samples(joined),
        choices=choices(joined),
        folds=folds,
        aggregations=breakdowns.aggregations(joined, folds),
        slices={column: breakdowns.slices(joined, rows) for column, rows in sliced.items()},
        gaps={column: slice_gaps(joined, column, rows) for column, rows in sliced.items()},
        perturbation=record.protocol.perturbation,
        label_noise=record.model.label_noise,
        trials=list(record.trials),
        cost=record.cost,
        fingerprints=record.fingerprints | {"scoring": scoring},
        command=shlex.join(record.command),
        run=str(joined.run.folder) if joined.run.folder else None,
        breakdown=own,
        devices=record.devices,
        rows=partial(sample_rows, joined),
        **record.marks,
    )
    notices = [*find_notices(joined, result), *record.notices]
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
        perturbation=record.protocol.perturbation,
        label_noise=record.model.label_noise,
        trials=list(record.trials),
        cost=record.cost,
        devices=record.devices,
    )


def choices(joined: JoinedRun) -> dict[str, str]:
    """Every choice that moves the score."""
    record, first = joined.run.record, joined.decisions[0]
    named = {
        "split": record.protocol.split,
        "packaging": record.data.packaging,
        "aggregation": joined.aggregation,
        "output": first.output,
    }
    for rules in joined.rules:
        named |= {name: choice for name, choice in rules.choices.items() if name not in named}
    if any(metric.key == "map" for metric in joined.metrics):
        named["average_precision"] = AP_FORMS[joined.ap_form]
    if joined.parses_text:
        named["parser"] = record.scoring.parser or DEFAULT_PARSER
    if len(servers := joined.run.predictions["served_by"].drop_nulls().unique().sort()):
        named["served_by"] = some(servers)
    if record.scoring.unit == "clip":
        named["unit"] = clips.RULE
    elif clips.has_clips(joined.run, joined.samples):
        named["unit"] = "frame"
    if record.protocol.perturbation:
        named["perturbation"] = record.protocol.perturbation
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


# A paper's own figure may bear these marks too.
_MATCHED = ("overlap", "oracle")
_OTHER_SELECTION = {
    False: "this result is oracle",
    True: "it is its run's best test epoch, as under --select oracle",
}


def _published(joined: JoinedRun, result: Result) -> list[PublishedFigure]:
    protocol = joined.run.record.protocol
    reasons = ["this result is on validation data"] if result.validation else []
    reasons += ["the test pictures were perturbed"] if result.perturbation else []
    reasons += ["some training labels were flipped"] if result.label_noise else []
    reasons += [f"this result is {mark}" for mark in result.marks if mark not in _MATCHED]
    codes = {notice.code for notice in (*result.warnings, *result.notes)}
    reasons += [reason for code, reason in DOUBTS.items() if code in codes]
    if result.folds and joined.aggregation != protocol.aggregation:
        reasons.append(f"the paper's aggregation is {protocol.aggregation}")
    if joined.parses_text and not protocol.parser:
        reasons.append("the paper's figures are not for answers that are parsed out of text")
    elif joined.parses_text and joined.run.record.scoring.parser != protocol.parser:
        reasons.append("the answers were not read by the authors' parser")
    reasons += [reason for rules in joined.rules for reason in rules.departures]
    figures = []
    for figure in protocol.published:
        selection = None if figure.oracle == result.oracle else _OTHER_SELECTION[figure.oracle]
        reason = (not result.perturbation and figure.caveat) or next(iter(reasons), selection)
        reason = reason or other_rule(joined.run.record, figure.metric)
        for rules in joined.rules:
            reason = reason or rules.by_metric.get(figure.metric)
        figures.append(
            PublishedFigure(
                figure.method, figure.metric, figure.value, figure.source, reason is None, reason
            )
        )
    return figures


def _stored_result(run: StoredRun) -> Result:
    """What the folder holds, where a metric's or a kind's plug-in is not installed."""
    absent = some(run.record.protocol.absent_plugins)
    file = run.folder and run.folder / "scores.json"
    try:
        result = read_result(file and file.is_file() and read_json(file))
    except ValueError:
        result = None
    if result is None or result.command != shlex.join(run.record.command):
        what = run.folder or "this run"
        raise NotInstalledError(f"Scoring {what} needs {absent}. Install the plug-in that has it.")
    message = (
        f"The plug-in with {absent} is not installed. These are the figures that the run folder "
        "stored, and no paired test is made."
    )
    protocol = run.record.protocol
    if protocol.headline in set(protocol.absent_plugins) - protocol.scales.keys():
        message += " The folder does not say whether higher is better; that is assumed."
    warnings = [*result.warnings, Notice("plug-in-absent", message)]
    return replace(result, warnings=warnings, run=str(run.folder))
