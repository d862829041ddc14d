"""Where a network runs, in which precision, and how tensors get there without waiting."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from affectbench.core.devices import fall_back, installed_cards
from affectbench.core.errors import ModelError, OptionError

_HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_CONVOLUTIONS = {getattr(torch, f"conv{kind}{n}d") for kind in ("", "_transpose") for n in "123"}
# MPS shares the host's memory, and may read the source of an unfinished copy after it is freed.
_WITHOUT_PINNING = ("cpu", "mps")


def find_device(name: str = "auto") -> torch.device:
    """`auto` is a CUDA card that works, else MPS, else the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available(), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    if name == "auto" and (cause := _cuda_failure("cuda") if counts["cuda"] else _lacks_cuda()):
        fall_back(cause)
        present = [kind for kind in present if kind != "cuda"]
    kind, _, index = (present[0] if name == "auto" else str(name)).partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < counts[kind])):
        why = f" {cause}" if kind == "cuda" and (cause := _lacks_cuda()) else ""
        raise OptionError(
            f"There is no device '{name}' here.{why} Use one of: {', '.join(present)}."
        )
    if kind == "cuda" and (cause := _cuda_failure(f"cuda:{int(index)}" if index else "cuda")):
        raise ModelError(f"{cause} Check the card and its driver, or use --set device=cpu.")
    if kind == "cuda":
        _use_whole_fp32()
        torch.backends.cudnn.deterministic = True  # Otherwise seeds don't repeat.
    return torch.device(kind, int(index)) if index else torch.device(kind)


@cache  # The first answer stands, so that every fit of a process runs where its record says.
def _cuda_failure(name: str) -> str | None:
    """Torch also counts a card whose driver is too old, or for which it has no kernels."""
    try:
        torch.ones(1, device=name).add(1).item()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        return f"PyTorch can't use {name} ({reason})."
    return None


@cache
def _lacks_cuda() -> str | None:
    if torch.backends.cuda.is_built() or not installed_cards():  # type: ignore[no-untyped-call]
        return None
    return f"PyTorch {torch.__version__} was built without CUDA."


def fastest_training_precision(device: torch.device, *, in_3d: bool = False) -> str:
    """Half precision only where the hardware has it: emulated, it is many times slower."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    has_bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16" if has_bf16 and not in_3d else "fp32"


class _RightGradients(TorchFunctionMode):
    """Keeps in fp32 the convolutions whose gradients a CPU gets wrong in bf16.

    Seen with PyTorch 2.14 and AVX-512 bf16, as errors of 100% or NaN: a stride on a map so narrow
    that one column comes out, and 3D convolutions on maps of two frames.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _CONVOLUTIONS:
            given = dict(zip(("input", "weight", "bias", "stride"), args, strict=False)) | kwargs
            stride, weight = np.ravel(given.get("stride", 1))[-1], given["weight"]
            narrow = stride > 1 and given["input"].shape[-1] < weight.shape[-1] + stride
            if narrow or weight.ndim > 4:
                args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs))
                with torch.autocast("cpu", enabled=False):
                    return func(*args, **kwargs)
        return func(*args, **kwargs)


def _use_whole_fp32() -> None:
    """By default, or at a word in a model's code, "fp32" rounds to ten bits or fewer."""
    torch.backends.fp32_precision = torch.backends.cudnn.fp32_precision = "none"  # type: ignore[attr-defined]
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    _use_whole_fp32()  # It stays so for the backward pass.
    half = _HALF_TYPES.get(precision)
    doubtful = half and device.type == "cpu" and torch.is_grad_enabled()
    with (
        torch.autocast(device.type, half) if half else nullcontext(),
        _RightGradients() if doubtful else nullcontext(),
    ):
        yield


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS some of its backward passes fail."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def pinned(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """In page-locked memory, from which the device can copy by itself."""
    if device.type in _WITHOUT_PINNING or not tensor.is_cpu:
        return tensor
    with torch.accelerator.device_index(device.index):  # Or a loader's thread would wake card 0.
        return tensor.contiguous().pin_memory()


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """`tensor.to(device)`, without blocking."""
    return pinned(tensor, device).to(device, non_blocking=device.type not in _WITHOUT_PINNING)
