"""A run in the words of a paper's methods section."""

from collections.abc import Iterator

from affectbench.core.errors import counted
from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import Paragraph
from affectbench.reporting.leaderboards import Entry
from affectbench.scoring.answers import FAILURES, failures_count
from affectbench.scoring.wording import metric_label, shown, shown_gap, unit

_AGGREGATIONS = {"pooled": "pooled over", "fold-mean": "the mean over"}
_TOLD_IN_SENTENCES = ("split", "packaging", "aggregation", "selection")
# Warnings whose content the paragraph already states.
_STATED = {"partial", "oracle", "test-copies-train", *(kind.replace("_", "-") for kind in FAILURES)}


def methods_paragraph(entry: Entry) -> Paragraph:
    sentences = [*_protocol(entry), *_score(entry), *_doubts(entry)]
    return Paragraph(" ".join(sentences), "paste")


def _protocol(entry: Entry) -> Iterator[str]:
    result, record = entry.result, entry.record
    tool = f"affectbench {record.versions.get('affectbench', '')}".strip()
    classes = f" of {counted(len(result.classes), 'class', 'classes')}" if result.classes else ""
    verb = "trained and evaluated" if record.model.trained_here else "evaluated"
    yield (
        f"We {verb} {result.model} with {tool} under the protocol {result.benchmark} "
        f"({result.choices['split']}), on {counted(result.samples, 'test sample')}"
        f"{classes} (data: {result.choices['packaging']})."
    )
    if result.synthetic:
        yield "The data is synthetic, so this is no benchmark result."
    if result.partial:
        yield f"The result is partial: the whole test set has {result.total_samples:,} samples."
    if result.oracle:
        yield "This is an oracle result: the epoch or setting was chosen on the test set."
    elif "selection" in result.choices:
        yield f"We kept {result.choices['selection']}."
    settings = [
        f"{name.replace('_', ' ')} ({value})"
        for name, value in result.choices.items()
        if name not in _TOLD_IN_SENTENCES and value != "none"
    ]
    yield f"The other choices were: {', '.join(settings)}."


def _with_interval(key: str, score: Estimate) -> str:
    interval = score.interval
    ends = f" (95% CI {shown(key, interval[0])} to {shown(key, interval[1])})" if interval else ""
    scale = unit(key) if unit(key) in ("", "%") else f" (value {unit(key)})"
    return f"{shown(key, score.value)}{scale}{ends}"


def _score(entry: Entry) -> Iterator[str]:
    result, score = entry.result, entry.score
    in_force = (metric for metric in entry.joined.metrics if metric.key == entry.headline)
    definition = next(in_force, find_metric(entry.headline)).definition
    if result.folds:
        how = _AGGREGATIONS[result.choices["aggregation"]]
        definition += f"; {how} {len(result.folds)} folds"
    key = entry.headline
    yield f"{metric_label(key)} ({definition}) was {_with_interval(key, score)}."
    if score.seed_sd is not None:
        yield (
            f"This is the mean over {result.repeats}, whose standard deviation of "
            f"{shown_gap(key, score.seed_sd)} is not part of the interval."
        )
    if result.interval and score.interval:
        units = counted(result.interval.units, result.interval.unit)
        yield f"Intervals are over {units} ({result.interval.method})."


def _doubts(entry: Entry) -> Iterator[str]:
    result = entry.result
    if failed := [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]:
        summed = ", summed over seeds" if len(result.seeds) > 1 else ""
        how = failures_count(entry.record.protocol)
        yield f"Samples without a valid answer counted {how} ({'; '.join(failed)}{summed})."
    clean = result.without_leaks
    if clean and (score := clean.metrics.get(entry.headline)):
        yield (
            f"Exact copies of training images make up {result.samples - clean.samples:,} of the "
            f"test images; without them the score was {_with_interval(entry.headline, score)}."
        )
    elif entry.record.leaks is None:
        yield "The test images were not checked for copies of training images."
    elif entry.joined.leaked.all():
        yield "Every test image is an exact copy of a training image."
    yield from (notice.message for notice in result.warnings if notice.code not in _STATED)
