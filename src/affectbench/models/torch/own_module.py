"""A user's nn.Module: from a model file of kind "torch", or straight from their training loop."""

import hashlib
import inspect
import math
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import ChangedError, ModelError
from affectbench.core.samples import Sample
from affectbench.models.bare import BareFunction
from affectbench.models.model_file import ModelFile
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.models.user_code import construct, import_from_file, reporting, source_digests
from affectbench.networks.weights import head_input, load_weights, read_weights
from affectbench.preprocess.images import Transform


class OwnModule(TorchClassifier):
    """The network that a model file names as `net.py:Class` or `timm:NAME`, with its weights."""

    pretrained = True

    def __init__(self, described: ModelFile, **settings: Any) -> None:
        super().__init__(**settings)
        if described.output not in (None, "logits"):
            raise ModelError(
                f"The network for {described.path} must return logits. Take its softmax off, or "
                "wrap it in a class with `predict`."
            )
        if described.input and described.input.layout != "nchw":
            raise ModelError(f'A torch network takes layout = "nchw", also for {described.path}.')
        weights = described.path.absolute()  # The user's code may change the working folder.
        network = _construct(described)
        load_weights(network, read_weights(weights, described.key), str(described.path))
        self.input, self.files = described.input, [described.path]
        self.version = [source_digests(type(network)), type(network).__name__, described.settings]
        self.use(network, described.kept_classes)
        self._selection = [list(described.outputs_read), described.ignore and described.kept]
        self._select_outputs(described)

    def _description(self) -> dict[str, Any]:
        return super()._description() | ({"read": self._selection} if any(self._selection) else {})

    def _read_description(self, description: dict[str, Any], folder: Path) -> None:
        super()._read_description(description, folder)
        if description.get("read") != (self._selection if any(self._selection) else None):
            raise ChangedError(
                f"{folder} was trained when its first model file had another `read` or `ignore`. "
                "Restore those keys, or train it again."
            )

    def _select_outputs(self, described: ModelFile) -> None:
        """One blank image shows what the network returns."""
        blank = torch.zeros(2, self._spec.channels, *self._spec.size, device=self.device)
        remedy = "Check [input] in the model file."
        with torch.no_grad(), reporting(f"Trying {described.model}", ModelError, remedy):
            returned = self._network(blank)
        if torch.is_tensor(returned) and not (described.outputs_read or described.ignore):
            return
        shapes = {key: list(tensor.shape[1:]) for key, tensor in _members(returned).items()}
        keys = described.outputs_read or ((0,) if torch.is_tensor(returned) else ())
        known = keys and all(key in shapes for key in keys)
        if not known or sum(math.prod(shapes[key]) for key in keys) != len(described.classes):
            found = ", ".join(f"{key!r} shaped {shape}" for key, shape in shapes.items())
            fitting = (key for key in shapes if math.prod(shapes[key]) == len(described.classes))
            raise ModelError(
                f"{described.model} returns {found or 'no tensor'}. In the model file, say which "
                f"to read, as in read = {next(fitting, [*shapes])!r}. Together they must hold a "
                f"value for each of the {len(described.classes)} names under 'classes'."
            )
        picked = None if torch.is_tensor(returned) else keys
        kept = described.kept if described.ignore else None
        self.use(_Selected(self._network, picked, kept), described.kept_classes)


def _members(returned: Any) -> dict[int | str, torch.Tensor]:
    listed = returned if isinstance(returned, tuple | list) else [returned]
    members = returned if isinstance(returned, Mapping) else dict(enumerate(listed))
    return {key: member for key, member in members.items() if torch.is_tensor(member)}


class _Selected(nn.Module):
    """Joins the members `keys` of a network's tuple or dict, and keeps the columns `kept`."""

    def __init__(
        self, network: nn.Module, keys: Sequence[int | str] | None, kept: list[int] | None
    ) -> None:
        super().__init__()
        self.network, self._keys, self._kept = network, keys, kept

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        returned = self.network(images)
        members = [returned[key] for key in self._keys] if self._keys else [returned]
        joined = torch.cat([member.reshape(member.shape[0], -1) for member in members], dim=1)
        return joined if self._kept is None else joined[:, self._kept]


def _construct(described: ModelFile) -> nn.Module:
    file, _, name = (described.model or "").rpartition(":")
    if file == "timm":
        import timm

        return timm.create_model(name, num_classes=len(described.classes), **described.settings)
    if not file.endswith(".py"):
        raise ModelError(
            f'The model file for {described.path} needs model = "net.py:Class" or "timm:NAME".'
        )
    make = import_from_file(Path(file), name)
    built = inspect.isclass(make) or inspect.isfunction(make)
    network = construct(make, name, described.settings) if built else make
    if not isinstance(network, nn.Module):
        raise ModelError(f"{described.model} is no nn.Module. Name the network's class.")
    return network


class BareModule(BareFunction):
    """Its outputs are logits, unless `output` says otherwise."""

    def __init__(
        self,
        module: nn.Module,
        classes: Sequence[str] | None,
        input: Transform | None,
        output: str | None,
    ) -> None:
        super().__init__(module, classes, input, output or "logits")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            raise ModelError(
                f"{self.name} has lazy layers without weights. Train or load it first."
            )
        self._module = module
        held = chain(module.parameters(), module.buffers())
        first = next((tensor for tensor in held if tensor.is_floating_point()), torch.zeros(()))
        self.device, self._dtype = first.device, first.dtype
        self.version = _weights_digest(module)

    def predict(self, samples: Sequence[Sample]) -> Any:
        batch = torch.as_tensor(self._batch(samples)).to(self.device)
        # Each part's own mode: a frozen batch norm stays in eval mode while the rest trains.
        modes = {part: part.training for part in self._module.modules()}
        try:
            self._module.eval()
            with torch.no_grad():
                returned = self._module(
                    batch.to(self._dtype) if batch.is_floating_point() else batch
                )
        finally:
            for part, training in modes.items():
                part.training = training
        if not torch.is_tensor(scores := getattr(returned, "logits", returned)):
            raise ModelError(
                f"{self.name} returns a {type(returned).__name__}, not one tensor. Wrap it in a "
                "module that returns the scores alone."
            )
        return scores

    def embed_samples(self, samples: Sequence[Sample]) -> Any:
        return head_input(self._module, len(self.classes), lambda: self.predict(samples))


def _weights_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, value in module.state_dict().items():
        if torch.is_tensor(value) and not (value.is_quantized or value.is_sparse):
            flat = value.detach().cpu().contiguous().reshape(-1)
            digest.update(name.encode() + flat.view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
