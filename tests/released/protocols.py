"""A benchmark's protocol, as a model meets it on generated look-alikes of the data sets."""

import hashlib
import json
from dataclasses import asdict, is_dataclass
from pathlib import Path

import numpy as np
import polars as pl

import affectbench

_PREPARED_WITHOUT_DETECTOR = (
    *("dfme", "micro", "cd-fer", "video/crema-d"),
    *("custom/micro", "custom/cross-domain"),
)
_INPUTS = ("image", "onset", "clip", "landmarks")
_PROMPTS = ("one-word", "units", "reasoning")
_IMAGE_SPEC = ("size", "color", "layout", "resize", "mean", "std", "center_crop")


def digest(rows):
    """The number of rows and a hash of them, in any order."""
    text = json.dumps(sorted(map(str, rows)))
    return f"{len(rows)} {hashlib.sha256(text.encode()).hexdigest()[:12]}"


def summary(array):
    """The shape, and a mean that changes when values change places."""
    weighted = np.ravel(array) * np.linspace(0, 2, np.size(array))
    return list(np.shape(array)), weighted.mean()


def spy_for(inputs, seen):
    class Spy:
        """It notes what it is given, and answers by each sample's key."""

        output = "text"

        def __init__(self):
            self.inputs = inputs

        def fit(self, train, validation, adapt, context):
            self.names = context.classes or ("none",)
            parts = ([(s.key, s.label) for s in part] for part in (train, validation, adapt))
            seen["train, validation, adapt"].append(list(map(digest, parts)))
            seen["input"] = {name: getattr(context.input, name) for name in _IMAGE_SPEC}

        def predict(self, samples):
            seen["samples"] += samples
            numbers = [sum(sample.key.encode()) for sample in samples]
            return [
                f"<think>It shows AU{(1, 4, 12)[n % 3]}.</think>"
                f"<answer>{self.names[n % len(self.names)]}</answer>"
                for n in numbers
            ]

    return Spy


def declared(name):
    info = affectbench.show(name).to_json()
    keys = ("classes", "action_units", "headline", "aggregation", "parts")
    return {key: info[key] for key in keys} | {"metrics": dict.fromkeys(info["metrics"], True)}


def observed(name, data, out):
    """The splits, inputs, prompts and scores of one run."""
    seen = {"train, validation, adapt": [], "samples": []}
    inputs = ("gait", "pose") if "ewalk" in name else _INPUTS
    options = affectbench.DataOptions(
        detect="none" if name.startswith(_PREPARED_WITHOUT_DETECTOR) else None,
        classes="happiness,anger,sadness,neutral" if "ewalk" in name else None,
    )
    given = name, spy_for(inputs, seen), data, out
    asking = affectbench.ModelOptions(batch_check=False)  # It would ask for some samples twice.
    result = affectbench.run(*given, data_options=options, model_options=asking, audit=False)
    samples, tested = seen.pop("samples"), pl.read_parquet(Path(out, "samples.parquet"))
    columns = [column for column in ("id", "group", "gold", "aus") if column in tested]
    seen["test"] = [
        digest(fold.select(c for c in columns if fold[c].count()).rows())
        for fold in tested.sort("fold").partition_by("fold")
    ]
    for one in inputs:
        if found := [summary(array) for s in samples if (array := s.input(one)) is not None]:
            shapes, means = zip(*found, strict=True)
            seen[one] = digest(shapes), f"{np.mean(means):.{1 if np.mean(means) > 9 else 2}f}"
    seen["questions"] = sorted({sample.question for sample in samples})
    seen["metadata"] = sorted({key for sample in samples for key in sample.metadata})
    seen["scores"] = {key: found.value for key, found in result.metrics.items()}
    if name.startswith(("custom/emotion@", "custom/au@", "custom/reasoning@")):
        seen["prompts"] = dict(_prompts(given, options))
    return seen


def _prompts(given, options):
    for prompt in _PROMPTS:
        asked = affectbench.ModelOptions(prompt=prompt)
        try:
            [plan] = affectbench.dry_run(*given[:3], data_options=options, model_options=asked)
        except affectbench.InputError:
            continue
        yield prompt, plan.prompt


def protocol(name, data, out):
    """`data` maps data sets to their folders. A mean has no samples of its own."""
    found = declared(name)
    # The spy gives no numbers, and following a walker would take MediaPipe's files.
    if not (found["parts"] or found["headline"] == "ccc" or "groupwalk" in name):
        found |= observed(name, data, out)
    return json.loads(json.dumps(found))


def recipe(model):
    """A built-in network's training settings and input, as its class declares them."""
    spec = getattr(model, "input", None)
    found = dict(model.recipe) | ({"input": asdict(spec)} if is_dataclass(spec) else {})
    return json.loads(json.dumps(found))
