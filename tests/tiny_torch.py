"""A network that learns the drawn faces in a second, and helpers around its runs."""

import json
from pathlib import Path

from safetensors.torch import load_file

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL_CNN = f"{EXAMPLES / 'own_network.py'}:SmallCnn"
FIT = Path("jobs", "fit-fold01-seed0")


def training(manifest, out, *more, model=SMALL_CNN, **settings):
    """The words of a hold-out run on the drawn faces."""
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return [
        *("run", "custom/emotion", "--model", model, "--data", manifest, "--out", out),
        *("--split", "holdout", "--no-audit", "--set", "device=cpu", *sets, *more),
    ]


def model_file(run):
    return run / FIT / "model" / "model.toml"


def weights(run):
    return load_file(run / FIT / "model" / "weights.safetensors")


def same_weights(first, second):
    a, b = weights(first), weights(second)
    return a.keys() == b.keys() and all(a[name].equal(b[name]) for name in a)


def history(run):
    return json.loads((run / FIT / "history.json").read_text())


def stored_scores(run):
    lines = [line for file in run.glob("jobs/*/predictions.jsonl") for line in file.open()]
    rows = sorted(map(json.loads, lines), key=lambda row: row["id"])
    return [[score for own in row["answers"].values() for score in own["scores"]] for row in rows]
