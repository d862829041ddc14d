"""Grad-CAM (Selvaraju et al. 2017): which regions raised a class's logit."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import InputError


def last_convolution(network: nn.Module) -> nn.Module:
    """The deepest convolution that looks at its neighbours."""
    found = [m for m in network.modules() if isinstance(m, nn.Conv2d) and m.kernel_size != (1, 1)]
    if len(found) < 2:
        raise InputError("Grad-CAM needs a convolutional network. Drop --explain.")
    return found[-1]


def grad_cam(
    network: nn.Module, layer: nn.Module, images: torch.Tensor, classes: Sequence[int]
) -> torch.Tensor:
    """A non-negative map per image, at the layer's resolution."""
    seen: list[torch.Tensor] = []

    def keep(module: nn.Module, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        seen.append(output.detach().requires_grad_())
        return seen[-1].clone()  # A later in-place activation must not change what was kept.

    with layer.register_forward_hook(keep), torch.enable_grad():
        logits = network(images)
        chosen = logits[torch.arange(len(logits)), list(classes)]
        [slopes] = torch.autograd.grad(chosen.sum(), seen[-1])
    return torch.relu((slopes.mean(dim=(2, 3), keepdim=True) * seen[-1].detach()).sum(dim=1))
