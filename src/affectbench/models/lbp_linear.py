"""A classical baseline that trains in a minute without torch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from affectbench.core.errors import ModelError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.parallel import batches
from affectbench.core.progress import track
from affectbench.core.samples import Sample
from affectbench.preprocess.images import resized_batch
from affectbench.preprocess.lbp import lbp_histograms

Array = NDArray[Any]
_RADII = (1, 2, 4)
# Strongest first: each fit starts from the one before, and a tie keeps the stronger penalty.
_PENALTIES = (1e-2, 3e-3, 1e-3)


class LbpLinear:
    """Local binary patterns at three radii, and logistic regression."""

    files = ()
    inputs: tuple[str, ...] = ("image",)
    adapts = False
    output = "probabilities"
    classes: tuple[str, ...] = ()

    def __init__(self, size: int = 48, grid: int = 4) -> None:
        if not 1 <= grid <= size:
            raise ModelError("lbp-linear needs a 'grid' from 1 to its 'size'.")
        self.input = ImageSpec((size, size), "gray")
        self.settings = {"size": size, "grid": grid}

    def _features(self, samples: Sequence[Sample]) -> Array:
        planes = resized_batch((sample.image for sample in samples), self.input)[..., 0]
        parts = [lbp_histograms(planes, radius, self.settings["grid"]) for radius in _RADII]
        return np.sqrt(np.hstack(parts))

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        if not all(sample.label for sample in train):
            raise ModelError(
                "lbp-linear learns one class per image. For other answers, try compact."
            )
        self.classes = context.classes
        features = np.vstack([self._features(b) for b in track(batches(train, 512), "Features")])
        self.mean = features.mean(axis=0)
        features -= self.mean
        labels = np.array([self.classes.index(sample.label or "") for sample in train])
        weights = np.zeros((features.shape[1] + 1, len(self.classes)))
        best = -np.inf
        for penalty in track(_PENALTIES, "Fitting"):
            weights = fit_logistic(features, labels, penalty, weights)
            score = context.score(partial(self._predict_with, weights))
            if score is None or score > best:
                self.weights, best = weights, score or 0.0

    def _predict_with(self, weights: Array, samples: Sequence[Sample]) -> Array:
        logits = (self._features(samples) - self.mean) @ weights[:-1] + weights[-1]
        return np.asarray(softmax(logits, axis=1))

    def predict(self, samples: Sequence[Sample]) -> Array:
        return self._predict_with(self.weights, samples)

    def embed_samples(self, samples: Sequence[Sample]) -> Array:
        return self._features(samples)

    def save(self, folder: Path) -> None:
        np.savez(folder / "weights.npz", weights=self.weights, mean=self.mean, classes=self.classes)

    def load(self, folder: Path) -> None:
        with np.load(folder / "weights.npz") as saved:
            self.weights, self.mean = saved["weights"], saved["mean"]
            self.classes = tuple(saved["classes"].tolist())


def fit_logistic(features: Array, labels: Array, penalty: float, start: Array) -> Array:
    """Minimise mean cross-entropy + penalty / 2 · |weights|². The last row is the free bias."""
    rows = np.arange(len(labels))

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        weights, bias = np.split(flat.reshape(start.shape), [-1])
        log_p = log_softmax(features @ weights.astype(features.dtype) + bias, axis=1)
        error = np.exp(log_p)
        error[rows, labels] -= 1
        error /= len(labels)
        slope = (error.T.astype(features.dtype) @ features).T + penalty * weights
        loss = -log_p[rows, labels].mean() + penalty / 2 * np.sum(weights**2)
        return float(loss), np.vstack([slope, error.sum(axis=0)]).ravel()

    # numpy's and scipy's thread pools spin against each other, for minutes on a busy machine.
    with threadpool_limits(1):
        found = minimize(
            loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 80}
        )
    return found.x.reshape(start.shape)
