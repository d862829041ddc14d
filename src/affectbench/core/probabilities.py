"""Whether a model's scores are the probabilities or the logits that it says they are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Half precision and int8 can leave a probability a little outside its range.
_SLACK = 0.01
NOT_LOGITS = (
    'The model declares output = "logits", and its scores look like probabilities. They are read '
    'as such. If the model ends in a softmax or a sigmoid, declare output = "probabilities".'
)


def are_plainly_probabilities(rows: NDArray[Any], *, independent: bool = False) -> bool:
    """Whether scores can hardly be logits. `independent` ones, of action units, have no set sum."""
    given = np.where(np.isfinite(rows), rows, 0.0)
    if not given.size or given.min() < 0 or given.max() > 1:
        return False
    return independent or bool((np.abs(given.sum(axis=1) - 1) <= _SLACK).all())


def sum_to(rows: NDArray[Any], total: float) -> bool:
    """Whether each row is shares of `total`, which may have been rounded to whole percent."""
    near = np.abs(rows.sum(axis=1) - total) <= 0.0051 * total * rows.shape[1]
    return bool(near.all() and (rows >= 0).all())


def could_be_probabilities(scores: NDArray[Any]) -> bool:
    """Whether every score that is given lies between 0 and 1."""
    given = scores[np.isfinite(scores)]
    return bool(((given >= -_SLACK) & (given <= 1 + _SLACK)).all())
