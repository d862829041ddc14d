"""Grad-CAM (Selvaraju et al. 2017): which regions raised a class's logit."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import NoHeatMapError


def last_convolution(network: nn.Module) -> nn.Module:
    """The deepest convolution that looks at its neighbours."""
    found = [m for m in network.modules() if isinstance(m, nn.Conv2d) and m.kernel_size != (1, 1)]
    if len(found) < 2:
        raise NoHeatMapError("Grad-CAM needs a convolutional network.")
    return found[-1]


def deepest_map(network: nn.Module) -> nn.Module:
    """The pooling after the last convolution, else that convolution.

    A convolution's own output lacks its batch norm's offsets, which can leave the map empty.
    """
    layers, last = list(network.modules()), last_convolution(network)
    later = layers[layers.index(last) :]
    return next((m for m in reversed(later) if isinstance(m, nn.AdaptiveAvgPool2d)), last)


def grad_cam(
    network: nn.Module, layer: nn.Module, images: torch.Tensor, classes: Sequence[int]
) -> torch.Tensor:
    """A non-negative map per image, over the output of the layer, or the input of a pooling."""
    seen: list[torch.Tensor] = []

    def keep(module: nn.Module, inputs: Any, output: torch.Tensor | None = None) -> torch.Tensor:
        seen.append((inputs[0] if output is None else output).detach().requires_grad_())
        return seen[-1].clone()  # A later in-place activation must not change what was kept.

    pools = isinstance(layer, nn.AdaptiveAvgPool2d)
    hook = layer.register_forward_pre_hook(keep) if pools else layer.register_forward_hook(keep)
    with hook, torch.enable_grad():
        logits = network(images)
        chosen = logits[torch.arange(len(logits)), list(classes)]
        [slopes] = torch.autograd.grad(chosen.sum(), seen[-1])
    return torch.relu((slopes.mean(dim=(2, 3), keepdim=True) * seen[-1].detach()).sum(dim=1))
