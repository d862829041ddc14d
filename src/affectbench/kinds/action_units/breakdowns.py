"""A score taken apart by action unit, and the warnings that follow from it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from affectbench.core.action_units import commonest_units, unit_name
from affectbench.core.errors import some
from affectbench.core.notices import Notice
from affectbench.kinds.action_units.metrics import PRESENT, UNKNOWN, au_counts
from affectbench.kinds.labels.breakdowns import class_figures
from affectbench.metrics.base import thirds
from affectbench.metrics.intervals import estimate
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result, Subset


def by_unit(joined: JoinedRun) -> dict[str, Any]:
    """The counts are pooled over the folds. `unknown_aus` are left out of them."""
    names = list(map(unit_name, joined.run.record.protocol.action_units))
    one_unit = np.zeros(joined.samples.height, np.int64)
    counts = np.sum([au_counts(outcomes, one_unit, 1)[0] for outcomes in joined.outcomes], axis=0)
    unknown = (joined.outcomes[0].au_gold == UNKNOWN).sum(axis=0).tolist()
    return {
        "per_au": dict(zip(names, map(class_figures, *thirds(counts)), strict=True)),
        "unknown_aus": {name: count for name, count in zip(names, unknown, strict=True) if count},
        "floor": _floor(joined),
    }


def _floor(joined: JoinedRun) -> Subset:
    """Always naming the test set's commonest units, as many as a face has on average."""
    outcomes, units = joined.outcomes[0], joined.run.record.protocol.action_units
    coded = outcomes.au_gold[joined.samples["aus"].is_not_null().to_numpy()] == PRESENT
    commonest = commonest_units([frozenset(compress(units, face)) for face in coded.tolist()])
    always = np.broadcast_to([unit in commonest for unit in units], outcomes.au_gold.shape)
    arrays = {"au_gold": outcomes.au_gold, "au_predicted": always, "au_cited": always}
    constant = replace(outcomes, arrays=arrays)
    metrics = [metric for metric in joined.metrics if metric.needs in ("au_predicted", "au_cited")]
    found = {metric.key: estimate(metric, [constant], joined.design) for metric in metrics}
    name = "always AU" + "+".join(map(str, sorted(commonest)))
    return Subset(name, len(outcomes), None, False, {key: e for key, e in found.items() if e})


def warnings(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    record = joined.run.record
    if result.unknown_aus:
        listed = some(f"{name} {count:,}" for name, count in result.unknown_aus.items())
        message = f"Samples whose gold is unknown are left out of that unit's counts: {listed}."
        yield Notice("unknown-aus", message, "note")
    if absent := [name for name, figures in result.per_au.items() if not figures.gold]:
        message = (
            f"No test sample has {some(absent, 10)}. In AU F1 such a unit is "
            f"{result.choices['absent_classes']}, or is 0 if the model names it."
        )
        yield Notice("absent-classes", message)
    lacking = [name for name in result.per_au if name not in record.model.classes]
    if lacking and record.model.classes and not result.classes:
        yield Notice("model-lacks-class", f"The model can never answer {some(lacking, 10)}.")
    if record.scoring.threshold is not None and result.per_au:
        message = (
            f"Units count as present from {record.scoring.threshold:g}. The score holds only if "
            "that threshold was chosen without the test set."
        )
        yield Notice("own-threshold", message, "note")
    own, floor = result.metrics.get("au_f1"), result.floor
    if own and floor and "au_f1" in floor.metrics and own.value <= floor.metrics["au_f1"].value:
        message = (
            f"The model's AU F1 is no better than naming {floor.name}, which gives "
            f"{floor.metrics['au_f1'].value:.1%}."
        )
        yield Notice("no-better-than-majority", message)
