"""A trained network made ready to predict: folded, and averaged over views."""

import copy
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.overrides import TorchFunctionMode

_ZOOM = 0.875


class _Detaching(TorchFunctionMode):
    """A network may keep a tensor of its last forward pass, and torch copies none with a graph."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def with_folded_batch_norm(network: nn.Module) -> nn.Module:
    """A copy in which each batch norm that follows a convolution is part of it."""
    with _Detaching():
        network = copy.deepcopy(network).eval()
    try:
        traced = fx.symbolic_trace(network)
    except Exception:  # Control flow that depends on the input: it runs as it is.
        return network
    modules = dict(traced.named_modules())
    calls = [node for node in traced.graph.nodes if node.op == "call_module"]
    uses = Counter(node.target for node in calls)
    for node in calls:
        norm = modules[node.target]
        if type(norm) is not nn.BatchNorm2d or norm.running_mean is None:
            continue
        [before] = node.all_input_nodes
        convolution = modules[before.target] if before in calls else None
        if type(convolution) is nn.Conv2d and len(before.users) == uses[before.target] == 1:
            traced.set_submodule(before.target, fuse_conv_bn_eval(convolution, norm))
            node.replace_all_uses_with(before)
            traced.graph.erase_node(node)
    traced.recompile()
    return traced


class Probabilities(nn.Module):
    """The mean over views: 1 is the image, 2 adds its mirror, 4 adds both zoomed in.

    `activation` turns each view's raw outputs into answers, as a softmax does.
    """

    def __init__(
        self, network: nn.Module, views: int, activation: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        super().__init__()
        self.network, self.views, self.squash = network, views, activation

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        views = [images]
        if self.views == 4:
            height, width = images.shape[2:]
            top, left = (round(side * (1 - _ZOOM) / 2) for side in (height, width))
            middle = images[:, :, top : height - top, left : width - left]
            views.append(functional.interpolate(middle, (height, width), mode="bilinear"))
        if self.views > 1:
            views += [view.flip(3) for view in views]
        return torch.stack([self.squash(self.network(view).float()) for view in views]).mean(0)
