"""Nested training state in one safetensors file: tensors as tensors, the rest as JSON."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from affectbench.core.errors import InputError
from affectbench.networks.weights import cpu_copies
from affectbench.store.files import replacing


def write_checkpoint(file: Path, state: dict[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def packed(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            tensors[name := str(len(tensors))] = value
            return {"tensor": name}
        if isinstance(value, dict):
            # As pairs, since optimisers use integer keys and JSON would make text of them.
            return {"pairs": [[key, packed(entry)] for key, entry in value.items()]}
        return [packed(entry) for entry in value] if isinstance(value, list | tuple) else value

    outline = json.dumps(packed(state))
    with replacing(file) as scratch:
        scratch.write_bytes(save(cpu_copies(tensors), {"state": outline}))


def read_checkpoint(file: Path) -> dict[str, Any]:
    def unpacked(value: Any) -> Any:
        if isinstance(value, dict) and "tensor" in value:
            return stored.get_tensor(value["tensor"]).clone()
        if isinstance(value, dict):
            return {key: unpacked(entry) for key, entry in value["pairs"]}
        return [unpacked(entry) for entry in value] if isinstance(value, list) else value

    try:
        with safe_open(file, "pt") as stored:
            return dict(unpacked(json.loads(stored.metadata()["state"])))
    except SafetensorError:
        raise InputError(f"{file} is damaged. Remove it to train this fold anew.") from None
