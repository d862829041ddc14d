"""Paired comparison of runs on the same samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import polars as pl

from affectbench.core.errors import (
    IncomparableError,
    NotInstalledError,
    OptionError,
    counted,
    some,
)
from affectbench.core.notices import Notice
from affectbench.core.perturbing import CLEAN
from affectbench.core.plain import WithJson
from affectbench.datasets.gold import gold_columns
from affectbench.metrics.base import Metric
from affectbench.metrics.intervals import LEVEL
from affectbench.metrics.paired import Difference, holm, paired_difference
from affectbench.scoring.answers import DEFAULT_PARSER, failures_count
from affectbench.scoring.changes import what_differs, with_prompts
from affectbench.scoring.checks import exposure_notices
from affectbench.scoring.comparability import unfair
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Robustness
from affectbench.scoring.wording import shown_gap
from affectbench.store.record import ModelRecord


@dataclass(frozen=True)
class PairedMetric:
    """First minus second. `p_value` and the interval are Holm-corrected over all pairs."""

    first: float
    second: float
    difference: float
    interval: tuple[float, float] | None
    p_value: float
    p_value_uncorrected: float
    test: str

    @classmethod
    def of(cls, found: Difference, corrected: float) -> "PairedMetric":
        gap = found.first, found.second, found.difference, found.interval_at(corrected)
        return cls(*gap, corrected, found.p_value, found.test)


@dataclass(frozen=True)
class Pair:
    """`differences` has both runs' values of each setting, piece of data or code that differs."""

    first: str
    second: str
    metrics: dict[str, PairedMetric]
    better: str | None
    verdict: str
    differences: dict[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison(WithJson):
    """`marks` holds the words, such as `partial`, that must stand beside these figures.

    A comparison of means over targets holds each target's as `parts`. One of sweeps is that of
    their clean runs, and adds each model's `robustness` and the tests of the share that it keeps.
    """

    benchmark: str
    samples: int
    unit: str
    units: int
    headline: str
    correction: str | None
    marks: list[str]
    pairs: list[Pair]
    notes: list[Notice]
    parts: list["Comparison"] = field(default_factory=list)
    robustness: list[Robustness] = field(default_factory=list)
    robustness_pairs: list[Pair] = field(default_factory=list)


def model_names(models: Sequence[ModelRecord]) -> list[str]:
    """With the training data or the prompt, where a model of the same name had another."""
    names = [
        f"{one.name} trained on {one.training_data}"
        if one.training_data
        and any(m.name == one.name and m.training_data != one.training_data for m in models)
        else one.name
        for one in models
    ]
    return with_prompts(names, models)


def distinct_names(runs: Sequence[JoinedRun]) -> list[str]:
    """Each run's model, with any conditions of its own, and its folder if that is not enough."""
    names = model_names([run.run.record.model for run in runs])
    conditions = [", ".join(run.run.record.conditions) for run in runs]
    if len(set(conditions)) > 1:
        names = [f"{name} ({c or CLEAN})" for name, c in zip(names, conditions, strict=True)]
    return [
        name if names.count(name) == 1 else f"{name} ({run.run.folder})"
        for name, run in zip(names, runs, strict=True)
    ]


def differences(first: JoinedRun, second: JoinedRun) -> Iterator[str]:
    """Why the two runs' scores can't be paired. A perturbation is no such reason."""
    a, b = first.run.record, second.run.record
    if a.protocol.on != b.protocol.on:
        yield f"they differ in the split that was scored ({a.protocol.on}; {b.protocol.on})"
        return
    if not a.protocol.is_same(b.protocol):
        yield f"they differ in benchmark ({a.protocol.benchmark}; {b.protocol.benchmark})"
    elif reasons := list(unfair(a, b)):
        yield from reasons
        return
    settings: dict[str, Sequence[str]] = {
        "kinds of answer": (", ".join(a.protocol.kinds), ", ".join(b.protocol.kinds)),
        "absent-class rule": [r.scoring.absent_classes or "skip" for r in (a, b)],
        "aggregation": (first.aggregation, second.aggregation),
    }
    own, other = (
        {k: v for rules in run.rules for k, v in (rules.must_match or rules.choices).items()}
        for run in (first, second)
    )
    settings |= {name: (own[name], other[name]) for name in own if name in other}
    settings["average precision"] = (first.ap_form, second.ap_form)
    if first.parses_text and second.parses_text:
        settings["parser"] = [r.scoring.parser or DEFAULT_PARSER for r in (a, b)]
    if (a.model.selection == "oracle") != (b.model.selection == "oracle"):
        settings["selection rule"] = (a.model.selection or "none", b.model.selection or "none")
    moved = _same_pictures(first, second)
    if a.data.locations and b.data.locations and not moved:
        settings["packaging"] = (a.data.packaging, b.data.packaging)
    for name, (mine, theirs) in settings.items():
        if mine != theirs:
            yield f"they differ in {name} ({mine}; {theirs})"
    ids = first.samples["id"], second.samples["id"]
    if not (moved or ids[0].equals(ids[1])):
        lone = sorted(set(ids[0]) ^ set(ids[1]))
        yield (
            f"they differ in samples ({len(ids[0]):,} and {len(ids[1]):,}; in only one of them: "
            f"{some(lone, 3)})"
        )
        return
    golds = [name for name in gold_columns(first.samples) if name in second.samples]
    changed = pl.any_horizontal(first.samples[n].ne_missing(second.samples[n]) for n in golds)
    if len(other_gold := ids[0].filter(pl.select(changed).to_series())):
        yield f"they differ in the gold of {some(other_gold, 3)}"
    by_copies = _joins_copies(first) != _joins_copies(second)
    if not (by_copies or _same_partition(first.design.group, second.design.group)):
        yield "they differ in how samples are grouped"
    # Pooled, a model that never trained is scored on the same samples under any folds.
    both_split = first.design.fold.any() and second.design.fold.any()
    folds_matter = both_split or first.aggregation == "fold-mean"
    if folds_matter and not _same_partition(first.design.fold, second.design.fold):
        yield f"they differ in folds ({a.protocol.split}; {b.protocol.split})"
    pixels = a.fingerprints.get("test_inputs"), b.fingerprints.get("test_inputs")
    if all(pixels) and pixels[0] != pixels[1] and not moved:
        yield "they differ in the content of the test images"


def _same_pictures(*runs: JoinedRun) -> bool:
    """Whether the rows pair up by their content, under whatever paths."""
    digests = {run.run.record.fingerprints.get("test_pictures") for run in runs}
    sizes = {table.height for run in runs for table in (run.samples, run.run.samples)}
    return len(sizes) == len(digests) == 1 and None not in digests


def _joins_copies(run: JoinedRun) -> bool:
    return any(notice.code == "copies-joined" for notice in run.run.record.notices)


def _same_partition(first: Any, second: Any) -> bool:
    pairs = pl.DataFrame({"first": first, "second": second}).unique()
    return pairs.height == pairs["first"].n_unique() == pairs["second"].n_unique()


def compare_runs(runs: Sequence[JoinedRun]) -> Comparison:
    if len(runs) < 2:
        raise OptionError("Name two or more run folders to compare.")
    for run in runs:
        if absent := run.run.record.protocol.absent_plugins:
            raise NotInstalledError(
                f"Comparing {run.run.folder} needs {some(absent)}. Install the plug-in that has it."
            )
    for first, second in combinations(runs, 2):
        if found := list(differences(first, second)):
            raise IncomparableError(
                f"{first.run.folder} and {second.run.folder} can't be compared: "
                f"{'; '.join(found)}. Run or score both with the same benchmark, data and options."
            )
    for joined in filter(_joins_copies, runs):  # Only a run that trained has looked for copies.
        runs = [replace(r, samples=r.samples.with_columns(joined.samples["group"])) for r in runs]
    names, reference = distinct_names(runs), runs[0]
    pairs = list(combinations(range(len(runs)), 2))
    metrics = {metric.key: metric for run in runs for metric in run.metrics}
    figures: list[dict[str, PairedMetric]] = [{} for _ in pairs]
    for metric in metrics.values():
        tested = _test_pairs(metric, runs, pairs)
        corrected = holm([difference.p_value for difference in tested.values()])
        for (index, difference), p_value in zip(tested.items(), corrected, strict=True):
            figures[index][metric.key] = PairedMetric.of(difference, p_value)
    record = reference.run.record
    headline = metrics[record.protocol.headline]
    marks = {"partial": reference.samples.height < record.protocol.samples}
    marks |= {mark: any(run.run.record.marks[mark] for run in runs) for mark in record.marks}
    marks |= {mark: True for run in runs for mark in run.run.record.conditions}
    return Comparison(
        benchmark=record.protocol.benchmark,
        samples=reference.samples.height,
        unit=reference.unit,
        units=reference.design.groups,
        headline=headline.key,
        correction="Holm" if len(pairs) > 1 else None,
        marks=[mark for mark, applies in marks.items() if applies],
        pairs=[
            _explained(_judge(names[a], names[b], found, headline), runs[a], runs[b], headline)
            for (a, b), found in zip(pairs, figures, strict=True)
        ],
        notes=list(_notes(runs, names)),
    )


def _test_pairs(
    metric: Metric, runs: Sequence[JoinedRun], pairs: list[tuple[int, int]]
) -> dict[int, Difference]:
    seeds = [run.seeds(metric) if metric in run.metrics else [] for run in runs]
    scored = [own and metric.has_value(own) for own in seeds]
    return {
        index: paired_difference(metric, seeds[a], seeds[b], runs[a].design)
        for index, (a, b) in enumerate(pairs)
        if scored[a] and scored[b]
    }


def format_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _judge(first: str, second: str, metrics: dict[str, PairedMetric], headline: Metric) -> Pair:
    figure = metrics[headline.key]
    gap, p_value = shown_gap(headline.key, figure.difference), format_p(figure.p_value)
    if figure.p_value > 1 - LEVEL:
        verdict = (
            f"The data can't tell {first} and {second} apart ({headline.label}: a gap of {gap}, "
            f"{p_value})."
        )
        return Pair(first, second, metrics, None, verdict)
    first_wins = (figure.difference > 0) == headline.higher_is_better
    winner, loser = (first, second) if first_wins else (second, first)
    verdict = f"{winner} is better than {loser} ({headline.label}: by {gap}, {p_value})."
    return Pair(first, second, metrics, winner, verdict)


def _explained(pair: Pair, first: JoinedRun, second: JoinedRun, headline: Metric) -> Pair:
    """With what differs. A gap that failed samples may explain says little about recognition."""
    pair = replace(pair, differences=what_differs(first.run.record, second.run.record))
    failed = [
        sum(int((d.failure != "outside_classes").sum()) for d in run.decisions) / len(run.decisions)
        for run in (first, second)
    ]
    unequal = abs(failed[0] - failed[1]) / first.samples.height
    # As a share of the range. Under an unbounded metric, one failure can explain any gap.
    gap = abs(pair.metrics[headline.key].difference) / (headline.top - headline.bottom)
    if not unequal or unequal < min(0.01, gap / 2):
        return pair
    how = failures_count(first.run.record.protocol)
    verdict = (
        f"{pair.verdict} But they differ in samples without an answer, which count {how}: "
        f"{failed[0]:,.0f} of {first.samples.height:,} for {pair.first}, and {failed[1]:,.0f} for "
        f"{pair.second}."
    )
    return replace(pair, verdict=verdict)


def _notes(runs: Sequence[JoinedRun], names: Sequence[str]) -> Iterator[Notice]:
    models = [run.run.record.model for run in runs]
    once = [n for n, m in zip(names, models, strict=True) if m.trained_here and len(m.seeds) == 1]
    if once:
        message = (
            f"Trained with one seed: {some(once)}. The test is about these very weights; "
            "--seeds 0,1,2 would include the luck of training."
        )
        yield Notice("one-seed", message, "note")
    perturbations = {run.run.record.protocol.perturbation for run in runs}
    if len(perturbations) > 1 and len({model.name for model in models}) > 1:
        message = "These runs differ in model and in perturbation, so a gap may come from either."
        yield Notice("perturbations-differ", message, "note")
    warnings = {  # What makes a run doubtful makes its verdicts doubtful too.
        name: [n for n in (*run.run.record.notices, *exposure_notices(run)) if n.level == "warning"]
        for name, run in zip(names, runs, strict=True)
    }
    yield from each_once(warnings, "Every run: ")
    groups = runs[0].design.groups
    if 2 * 0.5**groups > 1 - LEVEL:
        message = (
            f"With {counted(groups, runs[0].unit)}, even a model that wins on each of them can't "
            "pass a permutation test. It takes six or more."
        )
        yield Notice("too-few-units", message, "note")
    for name, run in zip(names, runs, strict=True):
        if leaked := int(run.leaked.sum()):
            message = (
                f"For {name}, {counted(leaked, 'test image')} had a copy in the training data."
            )
            yield Notice("test-copies-train", message, "note")
        for remark in (remark for rules in run.rules for remark in rules.remarks):
            yield replace(remark, message=f"{name} {remark.message}")


def each_once(notices: Mapping[str, Sequence[Notice]], everyone: str = "") -> Iterator[Notice]:
    """The runs' notices, each after the names of those that it concerns, or after `everyone`."""
    for notice in dict.fromkeys(notice for own in notices.values() for notice in own):
        names = [name for name, own in notices.items() if notice in own]
        who = everyone if len(names) == len(notices) else f"{', '.join(names)}: "
        yield replace(notice, message=who + notice.message)
