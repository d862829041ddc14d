"""Users' data of known truth: noise pictures whose corner spells a class, and models for them."""

from itertools import count

import numpy as np
import polars as pl
from command_line import cli_json, refusal
from PIL import Image

CLASSES = ("anger", "happiness", "sadness")
_runs = count()


class Corner:
    classes, files = CLASSES, ()

    def predict(self, samples):
        return [CLASSES[round(sample.image[:2, :2].mean() / 100)] for sample in samples]


class Nearest:
    """Answers with the class of the most alike training picture, so it lives on leaks."""

    classes, validation_share = CLASSES, 0

    def fit(self, train, validation, adapt, context):
        self.known = np.array([sample.image.ravel() for sample in train], float)
        self.labels = [sample.label for sample in train]

    def predict(self, samples):
        alike = (np.corrcoef(sample.image.ravel(), self.known)[0, 1:] for sample in samples)
        return [self.labels[row.argmax()] for row in alike]


def picture(looks, seed, size=(16, 16)):
    pixels = np.random.default_rng(seed).integers(0, 200, size, np.uint8)
    pixels[:2, :2] = 100 * CLASSES.index(looks)
    return pixels


def save(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


def table(file, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_csv(file)
    return file


def command(data, *flags, model="Corner"):
    model = f"{__file__}:{model}" if model in ("Corner", "Nearest") else model
    out = (data.parent if data.is_dir() else data.parent.parent) / f"run{next(_runs)}"
    return "run", "custom/emotion", "--model", model, "--data", data, "--out", out, *flags


def run(data, *flags, model="Corner"):
    return cli_json(*command(data, *flags, model=model))


def score(data, *flags, model="Corner"):
    result = run(data, *flags, model=model)
    return result["correct"], result["samples"]


def refused(data, *flags, model="Corner"):
    return " ".join(refusal(*command(data, *flags, model=model)).split())
