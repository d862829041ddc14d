"""A user's nn.Module with its checkpoint, described by a model file of kind "torch"."""

import inspect
from pathlib import Path
from typing import Any

from torch import nn

from affectbench.core.errors import InputError
from affectbench.models.model_file import ModelFile
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.models.user_code import construct, import_from_file, source_digests
from affectbench.networks.weights import load_weights, read_weights


class OwnModule(TorchClassifier):
    """The network that a model file names as `net.py:Class` or `timm:NAME`, with its weights."""

    pretrained = True

    def __init__(self, described: ModelFile, **settings: Any) -> None:
        super().__init__(**settings)
        if described.output not in (None, "logits"):
            raise InputError(
                f"The network for {described.path} must return logits. Take its softmax off, or "
                "wrap it in a class with `predict`."
            )
        if described.input and described.input.layout != "nchw":
            raise InputError(f'A torch network takes layout = "nchw", also for {described.path}.')
        weights = described.path.absolute()  # The user's code may change the working folder.
        network = _construct(described)
        load_weights(network, read_weights(weights), str(described.path))
        self.input, self.files = described.input, [described.path]
        self.version = [source_digests(type(network)), type(network).__name__, described.settings]
        self.use(network, described.classes)


def _construct(described: ModelFile) -> nn.Module:
    file, _, name = (described.model or "").rpartition(":")
    if file == "timm":
        import timm

        return timm.create_model(name, num_classes=len(described.classes), **described.settings)
    if not file.endswith(".py"):
        raise InputError(
            f'The model file for {described.path} needs model = "net.py:Class" or "timm:NAME".'
        )
    make = import_from_file(Path(file), name)
    built = inspect.isclass(make) or inspect.isfunction(make)
    network = construct(make, name, described.settings) if built else make
    if not isinstance(network, nn.Module):
        raise InputError(f"{described.model} is no nn.Module. Name the network's class.")
    return network
