"""Cross-domain methods on drawn faces: through the command, and a stage at a time."""

from pathlib import Path

import numpy as np
import torch

from affectbench.core import registry
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.synthetic import draw_face

CORAL = f"{Path(__file__).parents[1] / 'examples' / 'own_method.py'}:Coral"
SOURCE_ONLY = ("source-only", "ftdnn", "icid", "lpl")
ADAPTING = ("dfa", "detn", "ecan", "safn", "swd", "cada", "agra")
CLASSES = ("happiness", "sadness", "surprise")
POINTS = np.array([[0.3, 0.4], [0.7, 0.4], [0.5, 0.6], [0.35, 0.75], [0.65, 0.75]], np.float32)


def adapting(model, data, out, *more, **settings):
    """The words of a short run. `data` is the source and the target."""
    settings = {"device": "cpu", "epochs": 1, "source_epochs": 1, "batch_size": 14} | settings
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return [
        *("run", "custom/cross-domain", "--model", model, "--out", out, "--no-audit"),
        *("--data", f"source={data[0]}", "--data", f"target={data[1]}", "--detect", "none"),
        *sets,
        *more,
    ]


class Held:
    def __init__(self, array):
        self.load = lambda: array


def sample(image, label=None, points=POINTS):
    inputs = {"image": Held(image), "landmarks": Held(points)}
    return Sample(Record("face", Target(label), inputs), labelled=label is not None)


def model_of(name, **settings):
    torch.manual_seed(0)
    model = registry.load("models", name)("cpu", **{"training_precision": "fp32"} | settings)
    model.use(model.build(len(CLASSES)), CLASSES)
    return model


def stage_of(name, index=-1, **settings):
    """On 12 source faces, of which half are happy, and 9 darker target faces."""
    labels = [CLASSES[0]] * 6 + [CLASSES[1]] * 4 + [CLASSES[2]] * 2
    source = [sample(draw_face(label, "a", take), label) for take, label in enumerate(labels)]
    target = [sample(draw_face(CLASSES[take % 3], "b", take) // 2) for take in range(9)]
    return model_of(name, **{"batch_size": 6} | settings).stages(source, target)[index]()


def first_batch(stage):
    stage.begin_epoch(0)
    stage.network.train()
    return stage.load(stage.plan_epoch()[0])
