"""Where a job computes, and what the model costs there. What can't be found stays empty."""

import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core.devices import VISIBLE_CARDS, Cost, Placement, announce, processor_name
from affectbench.core.errors import OptionError, some
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.models.attributes import is_built_in
from affectbench.models.bare import BareFunction
from affectbench.models.loading import LoadedModel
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


def announced_placement(
    job: str, loaded: LoadedModel, instance: Any, *, fits: bool = False
) -> Placement:
    info = loaded.info_of(instance)
    device = info.device or ("cpu" if _knows_only_the_cpu(loaded) else None)
    if fits:
        precision = {**loaded.settings, **info.resolved}.get("training_precision")
    else:
        precision = info.choices.get("precision")
        if loaded.info.needs_calibration:
            device = "cpu"  # Its int8 graph runs there, wherever the network trained.
    visible = None if device == "cpu" or info.served else os.environ.get(VISIBLE_CARDS) or None
    named = str(precision) if precision else None
    placement = Placement(device, named, _card(device), visible, loaded.fallback)
    if device or visible:
        announce(f"{loaded.name}: {job} runs on {placement.describe()}")
    return placement


def _knows_only_the_cpu(loaded: LoadedModel) -> bool:
    """A built-in whose code never chooses a device, such as `lbp-linear`."""
    chooses = type(loaded.instance).__module__.startswith("affectbench.models.torch.")
    ours = is_built_in(type(loaded.instance)) and not isinstance(loaded.instance, BareFunction)
    return ours and not (chooses or loaded.info.served)


def _card(device: str | None) -> str | None:
    torch = sys.modules.get("torch")
    if torch and device and device.startswith("cuda") and torch.cuda.is_initialized():
        return str(torch.cuda.get_device_name(device))
    return None


def require_card(loaded: LoadedModel, card: str) -> None:
    """Refuse a model that was left to find this process's card, and did not."""
    device, is_set = loaded.info.device, loaded.given_settings.get("device", "auto") != "auto"
    if not is_set and (device in ("cpu", "mps") or loaded.fallback):
        cause = loaded.fallback or "The card is absent, or the model's library lacks CUDA."
        raise OptionError(
            f"--devices gave {loaded.name} the card {card}, and it would run on {device or 'cpu'}. "
            f"{cause} Name other cards, use --processes instead, or add --set device=cpu."
        )


def placement_notices(devices: Mapping[str, Sequence[Placement]]) -> list[Notice]:
    jobs: dict[str, list[str]] = {}
    for job, placements in devices.items():
        for cause in {placement.fallback for placement in placements if placement.fallback}:
            jobs.setdefault(cause, []).append(job)
    return [
        Notice("gpu-unused", f"The GPU was not used for {some(names, 3)}: {cause}", "note")
        for cause, names in sorted(jobs.items())
    ]
