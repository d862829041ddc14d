"""The classical baseline for micro-expressions. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from affectbench.core.errors import OptionError
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.core.parallel import map_ahead, usable_cores
from affectbench.core.samples import Sample
from affectbench.models.lbp_linear import Array, LbpLinear
from affectbench.preprocess.images import needed, resized_batch
from affectbench.preprocess.lbp import lbp_top_histograms
from affectbench.store.cache import cached_arrays


class LbpTop(LbpLinear):
    """Local binary patterns on three orthogonal planes, and logistic regression."""

    inputs = ("clip",)

    def __init__(
        self, size: int = 112, grid: int = 8, radius: int = 3, time_radius: int = 3
    ) -> None:
        self.settings = {"size": size, "grid": grid, "radius": radius, "time_radius": time_radius}
        for key, value in self.settings.items():
            if type(value) is not int or not 1 <= value <= size:
                raise OptionError(f"--set {key}={value}: give a whole number from 1 to 'size'.")
        self.input = ImageSpec((size, size), "gray")

    def _features(self, samples: Sequence[Sample]) -> Array:
        return np.sqrt(list(map_ahead(self._histograms, samples, usable_cores())))

    def _histograms(self, sample: Sample) -> Array:
        clip = needed(sample, "clip")

        def compute() -> dict[str, Array]:
            shape = (self.settings[key] for key in ("radius", "time_radius", "grid"))
            return {"shares": lbp_top_histograms(resized_batch(clip, self.input)[..., 0], *shape)}

        key = fingerprint(self.settings, clip.shape, digest_bytes(clip.tobytes()))
        return cached_arrays("lbp-top", key, compute)["shares"]
