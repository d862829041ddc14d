"""Runs on one benchmark in the words of a paper's methods section."""

import re
from collections.abc import Iterable, Iterator, Sequence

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
# The first pattern that fits `name: value` words a choice. An empty clause leaves it unsaid.
_CLAUSES = {
    r"(?:aggregation|selection|output|average_precision): .*": "",
    r"\w+: (?:none|the model's own|as in the data|classes|numbers|text)": "",
    r"packaging: gold from the predictions file": "the labels came with the predictions",
    r"packaging: (.*)": r"our copy of the data came as \1",
    r"split: validation only: (.*), within the protocol \(.*\)": r"we scored \1",
    r"split: (?:validation only, )?as in the predictions file": "",
    r"split: source: (.*?); target: (.*)": r"the source was \1, and on the target we \2",
    r"split: (?:.*: )?train on (.*), validate on (.*), test on (.*)": (
        r"the protocol trains on \1, validates on \2 and tests on \3"
    ),
    r"split: train on (.*?), test on (.*)": r"the protocol trains on \1 and tests on \2",
    r"split: (the authors' split): test on (.*)": r"we used \1, which tests on \2",
    r"split: the split given with the data": "we used the data set's own training and test split",
    r"split: all samples, .*": "no sample was set aside for training",
    r"split: leave one (\w+) out": r"we used leave-one-\1-out cross-validation",
    r"split: (\d+) folds (by \w+) \(ours, (.*)\)": r"we split the data \2 into \1 folds (\3)",
    r"split: (\S+) held out (by \w+) \(ours, (.*)\)": r"we held out \1 of the data \2 (\3)",
    r"split: ours: (.*)": r"we used a split of our own (\1)",
    r"split: (.*)": r"we used \1",
    r"input: (\S+) (\w+), (\w+) resize, mean ([^;]*), std ([^;]*)": (
        r"images were resized to \1 pixels (\2, \3) and normalised with mean \4 and SD \5"
    ),
    r"input: (.*)": r"images were prepared as \1",
    r"views: the image": "no test-time augmentation was used",
    r"views: the image and its mirror": "predictions were averaged over each image and its mirror",
    r"views: .*zoomed": "predictions were averaged over each image, its mirror and zooms of both",
    r"absent_classes: (.*)": r"classes without samples were \1 in means over classes",
    r"action_units: (.*)": r"the action units \1 were scored",
    r"class_words: (.*)": r"answers that named no class were read with \1",
    r"extra_classes: mask \((.*)\)": r"the outputs for \1 were ignored",
    r"extra_classes: wrong \((.*)\)": r"predictions of \1 counted as wrong",
    r"parser: (.*)": r"answers were read by the \1 parser",
    r"perturbation: (.*)": r"only the scored images were perturbed, by \1 (severity 1 to 5)",
    r"precision: (.*)": r"inference ran in \1",
    r"rouge: (.*)": r"the variant of ROUGE-L was \1",
    r"served_by: (.*)": r"the server answered as \1",
    r"shots: (\d+), .*": r"each prompt held \1 training examples",
    r"training data: (.*)": r"the model had been trained on \1",
    r"label noise: (.*)": r"we trained with label noise (\1)",
    r"adapter: (.*)": r"a LoRA adapter was applied (\1)",
    r"validation data: (.*)": r"we validated on \1",
    r"tuning: (.*)": r"we tuned \1",
    r"tuned: (.*)": r"we tuned \1",
    r"unit: (.*)": r"a sample was a \1",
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
    sentences = [*_protocol(entries), *_sentences(shared), *_metric(entries)]
    for entry, own in zip(entries, each, strict=True):
        sentences += _score(entry)
        if rest := [clause for clause in own if clause not in shared]:
            sentences.append(f"For this model, {'; '.join(rest)}.")
    found = first.sources
    sources = [*found.tested, *found.trained, cited("affectbench", "affectbench"), found.protocol]
    return Paragraph(" ".join(sentences), "paste", sources=[one for one in sources if one])


def _sentences(clauses: Sequence[str]) -> Iterator[str]:
    """Two short clauses share a sentence."""
    waiting = list(clauses)
    while waiting:
        text = waiting.pop(0)
        if waiting and len(both := text + waiting[0]) < 110 and not re.search(", | and ", both):
            text += f", and {waiting.pop(0)}"
        yield f"{text[0].upper()}{text[1:]}."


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
    names = (re.sub(r" (trained on .*)", r" (\1)", entry.name) for entry in entries)
    yield (
        f"We {verb} {_listed(names)} on "
        f"{_listed(one.title for one in sources.tested)}{source} with {tool}, under its protocol "
        f"{result.benchmark}{after}."
    )
    classes = f" of {counted(len(result.classes), 'class', 'classes')}" if result.classes else ""
    yield f"We scored {counted(result.samples, f'{result.on} sample')}{classes}."
    if result.synthetic:
        yield "The data is synthetic, so this is no benchmark result."
    if result.validation:
        yield "These are validation scores, not test results."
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
    if entry.headline == "map":
        yield f"Average precision was computed as a {result.choices['average_precision']}."
    if result.interval and entry.score.interval:
        units = counted(result.interval.units, result.interval.unit)
        yield f"We give 95% confidence intervals from a jackknife over the {units}."
    if len(entries) > 1:
        corrected = ", with Holm's correction over all pairs" * (len(entries) > 2)
        yield f"Models were compared by a paired test on the same samples{corrected}."


def _clause(name: str, value: str) -> str:
    for pattern, clause in _CLAUSES.items():
        if found := re.fullmatch(pattern, f"{name}: {value}"):
            return found.expand(clause)
    return f"the {name.replace('_', ' ')} was {value}"


def _conditions(entry: Entry) -> Iterator[str]:
    """Clauses on how the score came about, and on what makes it doubtful."""
    result, record = entry.result, entry.record
    codes, choices = {notice.code for notice in result.warnings}, dict(result.choices)
    if "absent-classes" not in codes:
        choices.pop("absent_classes", None)
    yield from filter(None, map(_clause, choices, choices.values()))
    if any(notice.code == "seen-left-out" for notice in result.notes):
        yield "samples that the model had been trained on were left out"
    if result.oracle:
        yield "the epoch or setting was chosen on the test set, so this is an oracle result"
    elif "selection" in result.choices:
        yield f"we kept {result.choices['selection']}"
    if failed := [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]:
        how = failures_count(record.protocol)
        yield f"samples without a valid answer counted {how} ({'; '.join(failed)}{result.summed})"
    if record.leaks is None:
        yield f"the {result.on} images were not checked for copies of training images"
    elif leaked := int(entry.joined.leaked.sum()):
        yield f"of the {result.on} images, {leaked:,} are exact copies of training images"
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
