"""Copies to a device that don't wait for the work queued on it."""

import torch

# MPS shares the host's memory, and may read the source of an unfinished copy after it is freed.
_WITHOUT_PINNING = ("cpu", "mps")


def pinned(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """In page-locked memory, from which the device can copy by itself."""
    if device.type in _WITHOUT_PINNING or not tensor.is_cpu:
        return tensor
    with torch.accelerator.device_index(device.index):  # Or a loader's thread would wake card 0.
        return tensor.contiguous().pin_memory()


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """`tensor.to(device)`, without blocking."""
    return pinned(tensor, device).to(device, non_blocking=device.type not in _WITHOUT_PINNING)
