"""Occlusion (Zeiler and Fergus 2014): how far a class's score falls when a region is covered."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.annotate.decisions import Decider, Decision
from affectbench.core.records import Record
from affectbench.core.samples import Pixels

# The face is a grid of cells, and a patch of 2 × 2 cells visits every place on it.
CELLS, _PATCH = 8, 2


@dataclass(frozen=True, slots=True)
class _Covered:
    pixels: Pixels
    colour: NDArray[Any]
    row: int
    column: int

    def load(self) -> Pixels:
        covered, (height, width) = self.pixels.copy(), self.pixels.shape[:2]
        top, bottom = (cell * height // CELLS for cell in (self.row, self.row + _PATCH))
        left, right = (cell * width // CELLS for cell in (self.column, self.column + _PATCH))
        covered[top:bottom, left:right] = self.colour
        return covered

    def digest(self) -> str:
        raise NotImplementedError("nothing is stored of a covered face")


def _support(decision: Decision, label: str) -> float:
    """For a model that gives only names, 1 or 0."""
    return decision.scores.get(label, float(decision.label == label))


def occlusion_map(decider: Decider, record: Record, whole: Decision, label: str) -> NDArray[Any]:
    """Per cell, the mean fall of the label's score over the patches that cover it."""
    pixels = record.inputs["image"].load()
    colour = pixels.mean(axis=(0, 1)).round()
    places = list(product(range(CELLS - _PATCH + 1), repeat=2))
    covered = [
        replace(
            record,
            id=f"{record.id}, covered at {place}",
            inputs={**record.inputs, "image": _Covered(pixels, colour, *place)},
        )
        for place in places
    ]
    falls, visits = np.zeros((2, CELLS, CELLS))
    for (row, column), decision in zip(places, decider.decide(covered), strict=True):
        cells = np.s_[row : row + _PATCH, column : column + _PATCH]
        falls[cells] += _support(whole, label) - _support(decision, label)
        visits[cells] += 1
    heat: NDArray[Any] = (falls / visits).clip(0)
    return heat
