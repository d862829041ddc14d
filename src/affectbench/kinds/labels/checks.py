"""Warnings about a score over classes."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from affectbench.core.errors import counted, some
from affectbench.core.notices import Notice
from affectbench.kinds.base import Scored
from affectbench.kinds.columns import NAMES
from affectbench.kinds.labels.decisions import LabelOutcomes
from affectbench.metrics.base import NO_CLASS, Indices, sum_by
from affectbench.metrics.intervals import codes
from affectbench.store.run_folder import CLIP_COLUMN

ABSENT_RULES = {"skip": "left out", "zero": "counted as 0"}
_SUSPICIOUS_GAIN = 0.05
_SIGMAS_BEYOND_CHANCE = 3
_SIGMAS_OF_LUCK = 2
_NEARLY_ALL = 0.8


def warnings(scored: Scored[LabelOutcomes]) -> list[Notice]:
    labelled = (
        () if scored.samples["gold"].has_nulls() else (_class_order, _majority, _class_coverage)
    )
    checks = (*labelled, _decisions, _masked, _without_scores)
    return [notice for check in checks for notice in check(scored)]


def _class_order(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    """Would renaming the model's outputs score far higher? It is reported, never applied."""
    first = scored.seeds[0]
    outputs, classes, samples = first.model_classes, first.classes, len(first)
    in_words = (
        scored.run.record.model.output in ("text", NAMES)
        or scored.run.predictions["answer"].count() > 0
    )
    answered = first.top_choice != NO_CLASS
    gold = first.gold[answered]
    counts = sum_by(first.top_choice[answered], len(outputs), gold, len(classes))
    declared = {(row, classes.index(name)) for row, name in enumerate(outputs) if name in classes}
    hits = sum(counts[pair] for pair in declared)
    least_gain = _SUSPICIOUS_GAIN * samples
    if np.count_nonzero(counts.sum(axis=1)) < 2 or counts.max(axis=1).sum() - hits < least_gain:
        return
    from scipy.optimize import linear_sum_assignment

    preferred = counts.copy()
    for pair in declared:
        preferred[pair] += 0.5 / len(outputs)  # Among equal orders, stay near the declared one.
    best = set(zip(*map(list, linear_sum_assignment(preferred, maximize=True)), strict=True))
    best_hits = sum(counts[pair] for pair in best)
    gains = np.zeros(counts.shape)
    for pair in best ^ declared:
        gains[pair] = 1 if pair in best else -1
    by_block = np.bincount(_blocks(scored)[answered], gains[first.top_choice[answered], gold])
    chance = _SIGMAS_BEYOND_CHANCE * math.sqrt(np.square(by_block).sum())
    # A weak model that merely favours the wrong class gains too, but not beyond a constant answer.
    # Words have no order, so only a renaming that makes them nearly all right is suspect.
    floor = max(counts.sum(axis=0).max(), _NEARLY_ALL * samples * in_words)
    if best_hits - hits >= max(least_gain, chance) and best_hits > floor:
        moves = [f"'{outputs[row]}' as {classes[to]}" for row, to in sorted(best - declared)]
        yield Notice(
            "class-order",
            f"Reading the model's {', '.join(moves)} would raise its unmasked accuracy from "
            f"{hits / samples:.1%} to {best_hits / samples:.1%}. Check the order of "
            "its classes; the score uses the declared one.",
        )


def _blocks(scored: Scored[LabelOutcomes]) -> Indices:
    """What tends to be right or wrong together: a clip's frames, or one person's one class."""
    if CLIP_COLUMN in scored.samples.columns and not scored.samples[CLIP_COLUMN].has_nulls():
        return codes(scored.samples[CLIP_COLUMN])
    return scored.design.group * len(scored.seeds[0].classes) + scored.seeds[0].gold


def _majority(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    classes, samples = scored.seeds[0].classes, len(scored.samples)
    counts = np.bincount(scored.seeds[0].gold)
    if np.count_nonzero(counts) < 2:
        return
    floor = counts.max() / samples
    accuracy = np.mean([outcomes.correct.mean() for outcomes in scored.seeds])
    # Not the interval: with three subjects it is so wide that a perfect model would be accused.
    luck = _SIGMAS_OF_LUCK * math.sqrt(floor * (1 - floor) / samples)
    if accuracy <= floor + luck and accuracy < 1:
        how = "no better" if accuracy <= floor + 1e-12 else "not clearly better"
        yield Notice(
            "no-better-than-majority",
            f"The model is {how} than always answering {classes[counts.argmax()]}, "
            f"which gives {floor:.1%}.",
        )


def _class_coverage(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    classes, design = scored.seeds[0].classes, scored.design
    counts = sum_by(design.fold, int(design.fold.max()) + 1, scored.seeds[0].gold, len(classes))
    in_gold = counts.sum(axis=0) > 0
    if absent := [name for name, present in zip(classes, in_gold, strict=True) if not present]:
        message = (
            f"No test sample has the class {some(absent, 10)}. In class means, absent classes are "
            f"{ABSENT_RULES[scored.seeds[0].absent_classes]}."
        )
        answered = [
            name for name in absent if any(classes.index(name) in o.predicted for o in scored.seeds)
        ]
        if answered and scored.seeds[0].absent_classes == "skip":
            message += f" But the model answers {some(answered, 10)}, which enters UF1 as 0."
        yield Notice("absent-classes", message)
    names = scored.samples["fold"].unique().sort()
    lacking = [
        f"{names[fold]} ({some(np.array(classes)[gaps], 3)})"
        for fold, gaps in enumerate((counts == 0) & in_gold)
        if gaps.any()
    ]
    if lacking:
        message = (
            f"A class is missing from {counted(len(lacking), 'test fold')}: {some(lacking, 3)}."
        )
        yield Notice("fold-lacks-class", message)
    model = scored.run.record.model
    if unknown := [name for name in classes if name not in model.classes]:
        yield Notice("model-lacks-class", f"The model can never answer {some(unknown, 10)}.")


def _decisions(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    if ties := sum(outcomes.ties for outcomes in scored.seeds):
        message = (
            f"{counted(ties, 'sample')} had tied top scores, and went to the first such "
            "class in the benchmark's order."
        )
        yield Notice("ties", message, "note")
    if overruled := sum(outcomes.overruled_scores for outcomes in scored.seeds):
        yield Notice(
            "prediction-against-scores",
            f"In {counted(overruled, 'row')} the prediction is not the class with the top score. "
            "The prediction counts.",
            "note",
        )


def _masked(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    """How much of the score is owed to passing over the model's own answer."""
    record, first = scored.run.record, scored.seeds[0]
    extra = [first.model_classes.index(name) for name in first.extra]
    tops = np.concatenate(
        [
            o.top_choice[np.isin(o.top_choice, extra * (o.extra_classes == "mask"))]
            for o in scored.seeds
        ]
    )
    if not (len(tops) and scored.metrics):
        return
    metric = max(scored.metrics, key=lambda one: one.key == record.protocol.headline)
    strict = scored.seeds_under(replace(record.scoring, extra_classes="wrong"))
    own, without = (metric.factor * scored.value(metric, seeds) for seeds in ((), strict))
    answers = len(first) * len(scored.seeds)
    message = (
        f"In {len(tops):,} of {answers:,} answers the model's first choice is "
        f"{some(first.model_classes[index] for index in np.unique(tops))}, which the benchmark "
        f"lacks, so its next choice counts. {metric.label} is {own:.1f}, and {without:.1f} with "
        "--extra-classes wrong."
    )
    yield Notice("masked-answers", message, "note" if len(tops) < 0.01 * answers else "warning")


def _without_scores(scored: Scored[LabelOutcomes]) -> Iterator[Notice]:
    record = scored.run.record
    # A benchmark lists its paper's metrics first. Elsewhere mAP is an extra that nobody misses.
    wanted = "map" in record.protocol.metrics[: None if record.scoring.ap else 2]
    stored = "map" in record.protocol.metrics and scored.run.has_scores
    if (wanted or stored) and any(outcomes.scores is None for outcomes in scored.seeds):
        message = (
            "There is no mAP: it needs every sample's probabilities or declared logits, and these "
            "predictions only name a class, or have other scores. Head columns of logits as in "
            "logit_happy, or give the model output = 'logits'."
        )
        yield Notice("no-map", message, "note")
