"""Weights in and out of a network. No pickled code runs, and no weight is silently left out."""

import hashlib
import re
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from affectbench.core.errors import AmbiguousError, InputError, ModelError, some

_Weights = dict[str, torch.Tensor]
_WRAPPER_KEYS = {"state_dict", "model_state_dict", "model", "net", "network"}
_DEEPEST_KEY, _MOST_LEFT_OUT = 3, 50
# What DataParallel, torch.compile and Lightning modules put before every name.
_WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")
_HEAD = "affectbench_head"


def cpu_copies(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies that safetensors can write: on the CPU, contiguous, sharing no memory."""
    return {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.cpu().float().contiguous().numpy().tobytes())
    return digest.hexdigest()[:32]


def _plain_data() -> list[Any]:
    """What training scripts save beside the weights, and what runs no code when it is loaded."""
    makers = (np.float32().__reduce__()[0], np.empty(0).__reduce__()[0])
    named = [
        (maker, f"numpy.{core}.multiarray.{maker.__name__}")  # type: ignore[union-attr]
        for maker in makers
        for core in ("core", "_core")  # NumPy 1 and 2.
    ]
    element_types = {type(np.dtype(code)) for code in "?bhilqBHILQefdSU"}
    return [*named, *element_types, np.dtype, np.ndarray, Namespace]


class _LeftOut:
    """Takes the place of any other class or function in a checkpoint, such as a logger's."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def _unpickled(file: Path) -> tuple[Any, list[str]]:
    """The content, and the names of what was left out of it."""
    others: list[str] = []
    while True:
        try:
            with torch.serialization.safe_globals(_plain_data() + [(_LeftOut, n) for n in others]):
                return torch.load(file, map_location="cpu", weights_only=True), others
        except Exception as error:
            held = re.search(r"GLOBAL (\S+)", str(error))
            if not held or held[1] in others or len(others) >= _MOST_LEFT_OUT:
                raise _not_plain(
                    file, f"it holds a {held[1]}" if held else type(error).__name__
                ) from None
            others.append(held[1])


def _not_plain(file: Path, why: str) -> InputError:
    return ModelError(
        f"{file} is not a checkpoint of plain tensors ({why}). If it is cut off, copy it again. "
        "Pickled objects are never loaded, as they can run code: save network.state_dict() instead."
    )


def _state_dicts(content: Any, *keys: str) -> Iterator[tuple[str, _Weights]]:
    if isinstance(content, Mapping) and content and all(map(torch.is_tensor, content.values())):
        yield ".".join(keys), dict(content)
    elif isinstance(content, Mapping) and len(keys) < _DEEPEST_KEY:
        for key in (key for key in content if isinstance(key, str)):  # An optimiser's are numbers.
            yield from _state_dicts(content[key], *keys, key)


def _are_rivals(first: _Weights, second: _Weights) -> bool:
    """Other values for the same network, as its moving average has."""
    a, b = ([w.shape for w in side.values() if w.ndim > 1] for side in (first, second))
    return a == b and not all(map(torch.equal, first.values(), second.values()))


def read_weights(file: Path, key: str | None = None) -> _Weights:
    """The file's one set of weights, or that under `key`."""
    try:
        content, others = (
            (load_file(file), []) if file.suffix == ".safetensors" else _unpickled(file)
        )
    except (SafetensorError, OSError) as error:
        raise _not_plain(file, type(error).__name__) from None
    if not (found := dict(_state_dicts(content))):
        raise _not_plain(file, f"it holds a {others[0]}" if others else "it holds no state dict")
    if key is not None and key not in found:
        held = f"They are under {some(list(found))}" if any(found) else "Drop the key"
        raise ModelError(f"{file} has no weights under '{key}'. {held}.")
    usual = next((name for name in found if {*name.split(".")} <= _WRAPPER_KEYS), None)
    names = [n for n in found if not usual or n == usual or _are_rivals(found[usual], found[n])]
    if key is None and names[1:]:
        raise AmbiguousError(
            f"{file} holds several sets of weights: {some(names)}. Name one in the model file, as "
            f'in key = "{names[-1]}", or save it alone.'
        )
    return found[key or names[0]]


def load_weights(
    network: nn.Module,
    weights: Mapping[str, torch.Tensor],
    origin: str,
    only: Callable[[str], bool] = lambda name: True,
) -> None:
    """Copy weights into a network. Each must be there, in its shape, with none left over.

    `only` picks by name the part to load. The rest is ignored, in the network and in `weights`.
    """
    wanted = network.state_dict()
    for prefix in _WRAPPER_PREFIXES:
        if weights.keys().isdisjoint(wanted) and all(name.startswith(prefix) for name in weights):
            weights = {name.removeprefix(prefix): tensor for name, tensor in weights.items()}
    wanted, weights = ({n: w for n, w in side.items() if only(n)} for side in (wanted, weights))
    problems = {
        "missing": [n for n in wanted if n not in weights and "num_batches_tracked" not in n],
        "not in the network": [name for name in weights if name not in wanted],
        "of another shape": [
            f"{name} is {list(weights[name].shape)} instead of {list(tensor.shape)}"
            for name, tensor in wanted.items()
            if name in weights and weights[name].shape != tensor.shape
        ],
    }
    if found := [f"{kind}: {some(names)}" for kind, names in problems.items() if names]:
        raise ModelError(
            f"The weights in {origin} don't fit the network ({'; '.join(found)}). Use the network "
            "and the number of classes that they were trained with."
        )
    network.load_state_dict(weights, strict=False)


def _layers_giving(network: nn.Module, outputs: int) -> dict[str, nn.Module]:
    layers = ((n, m) for n, m in network.named_modules() if isinstance(m, nn.Linear | nn.Conv2d))
    return {name: layer for name, layer in layers if len(layer.weight) == outputs}


def head_name(network: nn.Module, outputs: int) -> str:
    """The layer that gives one value per class: the one marked, else the last one declared."""
    for name in (vars(network).get(_HEAD), *reversed(_layers_giving(network, outputs))):
        if name is not None:
            return str(name)
    raise ModelError(
        f"The network has no last layer with {outputs} outputs. In a model file, "
        "`read` one output alone, without `ignore`."
    )


def mark_head(network: nn.Module, outputs: int, example: Callable[[], torch.Tensor]) -> None:
    """Of several layers of that size, as with a spare head, note the one that gives the answer."""
    layers, cut = _layers_giving(network, outputs), {}

    def cut_off(name: str, layer: nn.Module, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        if output[0].numel() != outputs:
            return output
        cut[name] = output.detach().requires_grad_()
        return cut[name].clone()

    if len(layers) > 1 and _HEAD not in vars(network):
        with ExitStack() as hooks, torch.enable_grad():
            for name, layer in layers.items():
                hooks.enter_context(layer.register_forward_hook(partial(cut_off, name)))
            answer = network(example()).sum()
        slopes = torch.autograd.grad(answer, [*cut.values()], allow_unused=True) if cut else ()
        heads = [name for name, slope in zip(cut, slopes, strict=True) if slope is not None]
        if len(heads) > 1:
            raise ModelError(
                f"The network's answer comes from several last layers ({some(heads)}), and only "
                "one can be trained anew. Use a network with one."
            )
        vars(network)[_HEAD] = next(iter(heads), None)
    vars(network)[_HEAD] = head_name(network, outputs)


def load_all_but_head(
    network: nn.Module, outputs: int, weights: Mapping[str, torch.Tensor], origin: str
) -> None:
    """Load a checkpoint of another task. It names no classes, so the head stays as it is."""
    head = f"{head_name(network, outputs)}."
    load_weights(network, weights, origin, lambda name: not name.startswith(head))


def timm_name(name: str) -> str:
    """What timm calls an architecture, a hub repository or a folder."""
    source = "local-dir:" if Path(name).is_dir() else "hf-hub:" if "/" in name else ""
    return name if ":" in name else source + name


def unloaded_weights(report: Mapping[str, Any]) -> list[str]:
    """The weights that transformers' loading report lists as missing or of another shape."""
    misshapen = (key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])
    return sorted({*report["missing_keys"], *misshapen})


def replace_head(network: nn.Module, old: Sequence[str], new: Sequence[str]) -> None:
    """Give the head an output per new class. A class that it had keeps its weights."""
    head: Any = network.get_submodule(head_name(network, len(old)))
    for name in ("weight", "bias"):
        if (before := getattr(head, name)) is not None:
            after = before.new_zeros((len(new), *before.shape[1:]))
            for row, label in enumerate(new):
                if label in old:
                    after[row] = before.detach()[old.index(label)]
            setattr(head, name, nn.Parameter(after))
    setattr(head, "out_features" if isinstance(head, nn.Linear) else "out_channels", len(new))


def head_input(network: nn.Module, outputs: int, forward: Callable[[], Any]) -> torch.Tensor:
    """What the last layer gets during `forward`, a row per sample. A map's places are averaged."""
    seen: list[torch.Tensor] = []
    head = network.get_submodule(head_name(network, outputs))
    with head.register_forward_pre_hook(lambda _, given: seen.append(given[0])), torch.no_grad():
        forward()
    if len(seen) != 1 or (isinstance(head, nn.Linear) and seen[0].ndim != 2):
        raise ModelError(
            "--features needs a network that calls its last layer once, on a vector per sample. "
            "For another, give the model a method embed_samples(samples)."
        )
    return seen[0].float().mean(dim=(2, 3)) if seen[0].ndim == 4 else seen[0].float()
