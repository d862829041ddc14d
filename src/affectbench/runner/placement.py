"""Where each job computes: found from the model, printed, and kept for the result."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from affectbench.core.devices import VISIBLE_CARDS, Placement, announce
from affectbench.core.errors import InputError, some
from affectbench.core.notices import Notice
from affectbench.models.bare import BareFunction
from affectbench.models.identity import is_built_in
from affectbench.models.loading import LoadedModel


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
        raise InputError(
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
