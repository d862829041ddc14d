"""A video's class probabilities over time, as a picture."""

import math
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np


class Timeline:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._values = classes, array("f")

    def add(self, seconds: float, scores: Mapping[str, float] | None) -> None:
        """None, for a frame without a face, leaves a gap."""
        row = (math.nan if scores is None else scores.get(name, 0.0) for name in self._classes)
        self._values.extend((seconds, *row))

    def save(self, file: Path, title: str) -> None:
        from matplotlib.figure import Figure

        from affectbench.reporting.figures import drawable, styled

        seconds, *lines = np.asarray(self._values).reshape(-1, len(self._classes) + 1).T
        with styled():
            figure = Figure((9, 3))
            axes = figure.add_axes((0.07, 0.15, 0.77, 0.75))
            drawn = [axes.plot(seconds, line, lw=1.5)[0] for line in lines]
            names = [drawable(name, 16) for name in self._classes]
            if (missed := np.isnan(lines[0])).any():
                axes.plot(seconds[missed], np.zeros(missed.sum()), "k|", clip_on=False)
                drawn, names = [*drawn, axes.lines[-1]], [*names, "no face"]
            axes.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1))
            axes.set(
                xlabel="Seconds", ylabel="Score of the largest face", title=drawable(title, 120)
            )
            figure.savefig(file, dpi=110)
