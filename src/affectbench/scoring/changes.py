"""What differs between two runs that can be compared, and so may explain their gap."""

import re
from collections.abc import Sequence
from typing import Any

from affectbench.store.record import ModelRecord, RunRecord, own_name

# The fingerprints that say one thing each.
_DIGESTS = {
    "training_pictures": "training pictures",
    "training_labels": "training labels",
    "weights": "weights",
    "model_code": "the model's code",
    "code": "affectbench's code",
}


def what_differs(first: RunRecord, second: RunRecord) -> dict[str, tuple[str, str]]:
    """Both runs' values by name. What only one of two different models has is left out."""
    mine, theirs = _facts(first), _facts(second)
    names = [name for name in mine | theirs if mine.get(name) != theirs.get(name)]
    codes = [record.fingerprints.get("model_code") for record in (first, second)]
    same_code = "model" not in names or (all(codes) and codes[0] == codes[1])
    found = {
        name: (mine.get(name, "not set"), theirs.get(name, "not set"))
        for name in names
        if same_code or (name in mine and name in theirs)
    }
    for key, name in _DIGESTS.items():
        one, other = (record.fingerprints.get(key) for record in (first, second))
        # Other pictures have other labels.
        follows = key == "training_labels" and "training pictures" in found
        if one and other and one != other and not follows:
            found[name] = f"hash {one[:8]}", f"hash {other[:8]}"
    for package in sorted(first.versions.keys() & second.versions.keys()):
        if first.versions[package] != second.versions[package]:
            found[f"version of {package}"] = first.versions[package], second.versions[package]
    return found


def _facts(record: RunRecord) -> dict[str, str]:
    model = record.model
    facts: dict[str, Any] = {
        "model": model.name,
        **{f"--set {name}": value for name, value in model.settings.items()},
        **{name: value for name, value in model.choices.items() if name not in model.settings},
        "seeds": model.seeds,
        "selection": model.selection,
        "label noise": f"{model.label_noise:.1%}",
        "trained before on": model.trained_on,
        "data": [*map(own_name, record.data.locations.values())],
        **{f"--{name.replace('_', '-')}": one for name, one in record.data.options.items() if one},
    }
    return {name: _text(value) for name, value in facts.items()}


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else str(value)


def with_prompts(names: list[str], models: Sequence[ModelRecord]) -> list[str]:
    """Equal names get their prompts' names, and their hashes too where those names are equal."""
    prompts = [model.choices.get("prompt", "") for model in models]
    short = {prompt: re.sub(r" \(hash \w+\)", "", prompt) for prompt in prompts}
    named = []
    for name, own in zip(names, prompts, strict=True):
        rivals = {p for n, p in zip(names, prompts, strict=True) if n == name and p != own}
        told = own if short[own] in map(short.get, rivals) else short[own]
        named.append(f"{name}, prompt {told}" if own and rivals else name)
    return named
