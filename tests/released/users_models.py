"""Models as a user writes them. A release's copy of this file is part of its runs' fingerprints."""

import numpy as np
from PIL import Image

CLASSES = ("happiness", "sadness", "surprise")


def thumbnails(samples, side):
    small = (Image.fromarray(s.image).convert("L").resize((side, side)) for s in samples)
    return np.array([np.ravel(image) for image in small], dtype=float) / 255


def code(sample):
    return int(sample.image.sum(dtype=np.int64))


class NearestMean:
    """It trains and saves, and says that it loads no other weights."""

    output = "scores"
    files = ()

    def __init__(self, side=4):
        self.side = side

    def fit(self, train, validation, adapt, context):
        self.classes = context.classes
        rows, labels = thumbnails(train, self.side), np.array([s.label for s in train])
        self.means = np.array([rows[labels == name].mean(axis=0) for name in self.classes])

    def predict(self, samples):
        return -np.linalg.norm(thumbnails(samples, self.side)[:, None] - self.means, axis=2)

    def save(self, folder):
        np.save(folder / "means.npy", self.means)

    def load(self, folder):
        self.means = np.load(folder / "means.npy")


class Ready:
    """It does not name its weights, so some stored answers are checked when it resumes."""

    classes = CLASSES

    def __init__(self, shift=0):
        self.shift = shift

    def predict(self, samples):
        return [CLASSES[(code(sample) // 3 + self.shift) % 3] for sample in samples]


class Units:
    classes = ("AU4", "AU6", "AU12")
    output = "probabilities"

    def predict(self, samples):
        return [[code(sample) % prime / prime for prime in (7, 11, 13)] for sample in samples]


class Writes:
    output = "text"

    def predict(self, samples):
        cues = ("lip corners rise (AU12)", "brows are lowered (AU4)", "cheeks are raised (AU6)")
        return [
            f"<think>The {cues[n % 7 % 3]}.</think><answer>{CLASSES[n % 5 % 3]}</answer>"
            for n in map(code, samples)
        ]


class Streams:
    classes = CLASSES
    inputs = ("face", "context")

    def predict(self, samples):
        return [CLASSES[int(s.face.sum() // 3 + s.context.sum() // 3) % 3] for s in samples]
