"""A network that starts from weights trained on another task."""

from collections.abc import Mapping

import torch
from torch import nn

from affectbench.networks.weights import head_name, load_weights


def load_all_but_head(
    network: nn.Module, outputs: int, weights: Mapping[str, torch.Tensor], origin: str
) -> None:
    """The head stays as it is: a checkpoint names no classes. Every other weight must fit."""
    name = head_name(network, outputs)
    head = network.get_submodule(name)

    def of_head(key: str) -> bool:
        wrapper, found, _ = key.partition(f"{name}.")  # Such as `module.`, before every name.
        return bool(found) and all(other.startswith(wrapper) for other in weights)

    network.set_submodule(name, nn.Identity())
    load_weights(network, {key: weights[key] for key in weights if not of_head(key)}, origin)
    network.set_submodule(name, head)
