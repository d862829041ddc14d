"""Student's t quantile. Importing scipy for it would be a quarter of a whole `score` command."""

import math
from functools import lru_cache

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_MOST_STEPS = 50


@lru_cache(maxsize=64)
def two_sided_quantile(level: float, freedom: float) -> float:
    """The t with P(|T| < t) = level, for one degree of freedom or more.

    With t = sqrt(freedom) * tan(angle), the angle's density is a power of its cosine. That only
    falls, so Newton's method from zero never overshoots.
    """
    whole = math.sqrt(math.pi) / 2
    whole *= math.exp(math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2))
    angle = 0.0
    for _ in range(_MOST_STEPS):
        area = angle / 2 * float(_WEIGHTS @ np.cos(angle * (_NODES + 1) / 2) ** (freedom - 1))
        step = (level * whole - area) / math.cos(angle) ** (freedom - 1)
        angle += step
        if step < 1e-9 * angle:
            break
    return math.sqrt(freedom) * math.tan(angle)
