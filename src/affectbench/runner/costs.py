"""Counting and timing a model while it predicts. A cost that can't be found stays empty."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core.cost import Cost
from affectbench.core.devices import Placement, processor_name
from affectbench.core.records import Record
from affectbench.models.identity import is_built_in
from affectbench.models.model_file import TRAINED
from affectbench.runner.plan import Plan
from affectbench.runner.predicting import Call, Predictor, prepared

# Batch norm and the like can't take one sample alone.
_COUNTED_BATCHES = (2, 3)


def counted_cost(
    plan: Plan, model: Any, predictor: Predictor, records: Sequence[Record], saved: Path | None
) -> Cost:
    """`records` are known to load. `saved` is the folder of a model that trained here."""
    if not plan.runs_here:
        return Cost()
    cost = Cost(file_bytes=_file_bytes(plan, saved))
    with suppress(Exception):  # The counters fail on some models that predict well.
        if is_built_in(type(model)) and hasattr(model, "counts"):
            parameters, each = model.counts()
            clips = plan.averages_frames and plan.task.benchmark.clips
            frames = clips.frames if clips else 1
            return replace(cost, parameters=parameters, multiply_adds=each and each * frames)
        if sys.modules.get("torch"):
            from affectbench.models.torch import counts

            cost = replace(cost, parameters=counts.parameter_count(model))
            if cost.parameters and not plan.prompt:  # A text's cost depends on its length.
                # What one more sample adds, since a model may pad its batch or embed its prompts.
                fewer, more = (
                    counts.multiply_adds(_call_on(predictor, records[:size])) or 0
                    for size in _COUNTED_BATCHES
                )
                cost = replace(cost, multiply_adds=max(0, more - fewer) or None)
    return cost


def _call_on(predictor: Predictor, records: Sequence[Record]) -> Callable[[], object]:
    samples = [predictor.sample(record) for record in records]
    for sample in samples:
        sample.load()
    return partial(predictor.model.predict, prepared(predictor.info, samples))


def _file_bytes(plan: Plan, saved: Path | None) -> int | None:
    described = plan.model.described
    if not plan.trains and described and described.kind == TRAINED:
        saved = described.path
    paths = [saved] if saved else plan.model.info.files or ()
    files = {file for path in paths for file in (path, *path.rglob("*")) if file.is_file()}
    return (
        sum(file.stat().st_size for file in files if file.suffix not in (".toml", ".seen")) or None
    )


def with_speed(cost: Cost, calls: Sequence[Call], placement: Placement) -> Cost:
    """Over the time in which any call was under way, once the first had ended."""
    warm = min((call.end for call in calls), default=0)
    timed, seconds, until = [call for call in calls if call.start >= warm], 0.0, -math.inf
    for call in sorted(timed, key=lambda call: call.start):
        seconds, until = seconds + max(0, call.end - max(call.start, until)), max(until, call.end)
    if not seconds:
        return cost
    device = placement.card or placement.device or "a device that the model does not name"
    if placement.device in ("cpu", None):
        processor = processor_name()
        device = processor if placement.device else f"{device}, beside {processor}"
    speed = sum(call.samples for call in timed) / seconds
    return replace(cost, samples_per_second=speed, device=device)
