"""Runs on one benchmark in the words of a paper's methods section."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from affectbench.core.errors import counted
from affectbench.core.notices import Notice
from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import Paragraph
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.sources import cited
from affectbench.scoring.answers import FAILURES, failures_count
from affectbench.scoring.evaluate import DOUBTS
from affectbench.scoring.wording import in_sentence, metric_label, shown, shown_gap, unit

_AGGREGATIONS = {"pooled": "pooled over", "fold-mean": "averaged over"}
# Choices that other sentences state, and values that say that there was nothing to choose.
_TOLD_ELSEWHERE = ("split", "packaging", "aggregation", "selection")
_PLAIN = ("none", "the model's own", "as in the data", "classes", "numbers", "text")
_CHOICES = {
    "absent_classes": "classes without samples were {} in means over classes",
    "action_units": "the action units {} were scored",
    "average_precision": "average precision was computed in the form of a {}",
    "class_words": "answers that named no class were read with {}",
    "extra_classes": "classes that the benchmark lacks fell under the rule {}",
    "input": "pictures were prepared as {}",
    "output": "the outputs were read as {}",
    "parser": "answers were read by the {} parser",
    "perturbation": "the scored pictures, and no others, were perturbed by {} (severity 1 to 5)",
    "precision": "inference ran in {}",
    "rouge": "the variant of ROUGE-L was {}",
    "served_by": "the server answered as {}",
    "tuned": "we tuned {}",
    "unit": "a sample was a {}",
    "views": "the network saw {}",
}
_STATED = {"partial", "oracle", "overlap", "test-copies-train", *DOUBTS}
_STATED |= {kind.replace("_", "-") for kind in FAILURES}


def unstated_warnings(entry: Entry) -> list[Notice]:
    """Those that the paragraph leaves out, as they speak to the author and not to a reader."""
    return [notice for notice in entry.result.warnings if notice.code not in _STATED]


def methods_paragraph(entries: Sequence[Entry]) -> Paragraph:
    """For runs that are comparable. What holds for all of them is said once."""
    entries = sorted(entries, key=lambda entry: entry.number)
    first = entries[0]
    each = [list(_conditions(entry)) for entry in entries]
    shared = [clause for clause in each[0] if all(clause in own for own in each)]
    sentences = [*_protocol(entries), *_metric(entries), *map(_sentence, shared)]
    for entry, own in zip(entries, each, strict=True):
        sentences += _score(entry)
        if rest := [clause for clause in own if clause not in shared]:
            sentences.append(f"For this model, {'; '.join(rest)}.")
    found = first.sources
    sources = [*found.tested, *found.trained, cited("affectbench", "affectbench"), found.protocol]
    return Paragraph(" ".join(sentences), "paste", sources=[one for one in sources if one])


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _listed(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _protocol(entries: Sequence[Entry]) -> Iterator[str]:
    result, record, sources = entries[0].result, entries[0].record, entries[0].sources
    tool = f"affectbench {record.versions.get('affectbench', '')}".strip()
    verb = (
        "trained and evaluated"
        if all(e.record.model.trained_here for e in entries)
        else "evaluated"
    )
    source = "".join(f", with {one.title} as the source domain," for one in sources.trained[:1])
    after = f", which follows {sources.protocol.title}" if sources.protocol else ""
    yield (
        f"We {verb} {_listed(entry.name for entry in entries)} on "
        f"{_listed(one.title for one in sources.tested)}{source} with {tool}, under its protocol "
        f"{result.benchmark}{after}."
    )
    classes = f" of {counted(len(result.classes), 'class', 'classes')}" if result.classes else ""
    yield f"Scores are over {counted(result.samples, f'{result.on} sample')}{classes}."
    if result.synthetic:
        yield "The data is synthetic, so this is no benchmark result."
    if result.validation:
        yield "They are validation scores, and no test result."
    if result.partial:
        yield f"The result is partial: the whole set has {result.total_samples:,} samples."
    if result.overlap:
        yield "The same subjects occur in training and testing."


def _metric(entries: Sequence[Entry]) -> Iterator[str]:
    entry, result = entries[0], entries[0].result
    in_force = (metric for metric in entry.joined.metrics if metric.key == entry.headline)
    definition = next(in_force, find_metric(entry.headline)).definition
    how = _AGGREGATIONS[result.choices["aggregation"]]
    folds = f", {how} {len(result.folds)} folds" if result.folds else ""
    yield f"We report {in_sentence(entry.headline)} ({definition}){folds}."
    if result.interval and entry.score.interval:
        units = counted(result.interval.units, result.interval.unit)
        yield f"The 95% confidence intervals are over {units} ({result.interval.method})."
    if len(entries) > 1:
        corrected = ", with Holm's correction over all pairs" * (len(entries) > 2)
        yield f"Models were compared by a paired test on the same samples{corrected}."


def _choices(choices: Mapping[str, str]) -> Iterator[str]:
    for name, value in choices.items():
        if name not in _TOLD_ELSEWHERE and value not in _PLAIN:
            form = _CHOICES.get(name)
            yield form.format(value) if form else f"the {name.replace('_', ' ')} was {value}"


def _conditions(entry: Entry) -> Iterator[str]:
    """Clauses on how the score came about, and on what makes it doubtful."""
    result, record = entry.result, entry.record
    yield f"the split was as follows: {result.choices['split']}"
    if record.data.locations:
        yield f"our copy of the data was packaged as {result.choices['packaging']}"
    if result.oracle:
        yield "the epoch or setting was chosen on the test set, so this is an oracle result"
    elif "selection" in result.choices:
        yield f"we kept {result.choices['selection']}"
    yield from _choices(result.choices)
    if failed := [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]:
        how = failures_count(record.protocol)
        yield f"samples without a valid answer counted {how} ({'; '.join(failed)}{result.summed})"
    if record.leaks is None:
        yield f"the {result.on} images were not checked for copies of training images"
    elif leaked := int(entry.joined.leaked.sum()):
        yield f"exact copies of training images make up {leaked:,} of the {result.on} images"
    codes = {notice.code for notice in result.warnings}
    yield from (doubt for code, doubt in DOUBTS.items() if code in codes)


def _with_interval(key: str, score: Estimate) -> str:
    interval = score.interval
    ends = f" (95% CI {shown(key, interval[0])} to {shown(key, interval[1])})" if interval else ""
    scale = unit(key) if unit(key) in ("", "%") else f" (value {unit(key)})"
    return f"{shown(key, score.value)}{scale}{ends}"


def _score(entry: Entry) -> Iterator[str]:
    result, key = entry.result, entry.headline
    clean = result.without_leaks and result.without_leaks.metrics.get(key)
    without = (
        f", and {_with_interval(key, clean)} without copies of training images" if clean else ""
    )
    yield f"{metric_label(key)} was {_with_interval(key, entry.score)} for {entry.name}{without}."
    if entry.score.seed_sd is not None:
        yield (
            f"This is the mean over {result.repeats}, whose standard deviation of "
            f"{shown_gap(key, entry.score.seed_sd)} is not part of the interval."
        )
