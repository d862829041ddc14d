"""A model of your own that trains, selects a setting on validation data, and can be saved.

affectbench demo
affectbench run custom/emotion --model examples/own_model.py:NearestMean \
    --data affectbench-demo/faces/manifest.csv
"""

from functools import partial

import numpy as np
from PIL import Image


def thumbnails(samples, side):
    """Grey and small, with each image's brightness and contrast taken out."""
    small = (Image.fromarray(s.image).convert("L").resize((side, side)) for s in samples)
    rows = np.array([np.ravel(image) for image in small], dtype=float)
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1)


def closeness(means, samples):
    """A row per sample, with a score per class."""
    rows = thumbnails(samples, side=round(means.shape[1] ** 0.5))
    return -np.linalg.norm(rows[:, None] - means, axis=2)


class NearestMean:
    """Answers with the class whose mean training face is nearest."""

    output = "scores"
    files = ()  # It loads no weights from elsewhere.

    def __init__(self, sides=(12, 24, 48)):  # --set sides=[8,16]
        self.sides = sides

    def fit(self, train, validation, adapt, context):
        labels = np.array([sample.label for sample in train])
        self.classes = [name for name in context.classes if name in labels]
        best = -np.inf
        for side in self.sides:
            rows = thumbnails(train, side)
            means = np.array([rows[labels == name].mean(axis=0) for name in self.classes])
            score = context.score(partial(closeness, means))
            if score is None or score > best:
                self.means, best = means, score

    def predict(self, samples):
        return closeness(self.means, samples)

    def save(self, folder):
        np.save(folder / "means.npy", self.means)

    def load(self, folder):
        self.means = np.load(folder / "means.npy")
