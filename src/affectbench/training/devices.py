"""Where a network runs, and in which precision."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from affectbench.core.errors import InputError

_HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def find_device(name: str = "auto") -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available(), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == "auto" else name).partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < counts[kind])):
        raise InputError(f"There is no device '{name}' here. Use one of: {', '.join(present)}.")
    if kind == "cuda":
        # Otherwise convolutions in "fp32" round to ten bits, and seeds don't repeat.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.deterministic = True
    return torch.device(kind, int(index)) if index else torch.device(kind)


def fastest_training_precision(device: torch.device) -> str:
    """Half precision only where the hardware has it: emulated, it is many times slower."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


def computing_in(precision: str, device: torch.device) -> AbstractContextManager[Any]:
    if precision not in _HALF_TYPES:
        return nullcontext()
    return torch.autocast(device.type, _HALF_TYPES[precision])


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS some of its backward passes fail."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last
