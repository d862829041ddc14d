"""Each person's scores over a video, as a picture."""

import math
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MOST_TRACKS = 12
_ROW_INCHES, _TOP_INCHES, _BOTTOM_INCHES = 1.9, 0.5, 0.5


class Timeline:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._seconds = classes, array("f")
        self._tracks: dict[int, array[float]] = {}

    def add(self, seconds: float, scores: Mapping[int, Mapping[str, float] | None]) -> None:
        """A frame's scores by track. A track without any leaves a gap."""
        for track, own in scores.items():
            row = (math.nan if own is None else own.get(name, 0.0) for name in self._classes)
            self._tracks.setdefault(track, array("f")).extend((len(self._seconds), *row))
        self._seconds.append(seconds)

    def save(self, file: Path, title: str) -> None:
        from matplotlib.figure import Figure

        from affectbench.reporting.figures import drawable, styled

        longest = sorted(self._tracks, key=lambda track: -len(self._tracks[track]))[:MOST_TRACKS]
        if len(longest) < len(self._tracks):
            title += f" (the {len(longest)} longest of {len(self._tracks):,} tracks)"
        seconds, rows = np.asarray(self._seconds), max(1, len(longest))
        height = _TOP_INCHES + _BOTTOM_INCHES + _ROW_INCHES * rows
        margins = {"top": 1 - _TOP_INCHES / height, "bottom": _BOTTOM_INCHES / height}
        with styled():
            figure = Figure((9, height))
            grid = {"left": 0.1, "right": 0.84, **margins}
            each = figure.subplots(rows, sharex=True, squeeze=False, gridspec_kw=grid)[:, 0]
            shown: Sequence[int | None] = sorted(longest)
            for axes, track in zip(each, shown or [None], strict=True):
                lines = self._lines(track)
                axes.plot(seconds, lines, lw=1.5)
                missed = seconds[np.isnan(lines[:, 0])]
                axes.plot(missed, np.zeros(len(missed)), "|", color="#aab2bb", clip_on=False)
                axes.set_ylabel("No face" if track is None else f"Track {track}")
            names = [*(drawable(name, 16) for name in self._classes), "not seen"]
            each[0].legend(each[0].lines, names, loc="upper left", bbox_to_anchor=(1, 1))
            each[0].set_title(drawable(title, 120))
            each[-1].set_xlabel("Seconds")
            figure.savefig(file, format="png", dpi=110)

    def _lines(self, track: int | None) -> NDArray[np.float32]:
        """A row per frame and a column per class."""
        lines = np.full((len(self._seconds), len(self._classes)), np.nan, np.float32)
        if track is not None:
            stored = np.asarray(self._tracks[track]).reshape(-1, len(self._classes) + 1)
            lines[stored[:, 0].astype(int)] = stored[:, 1:]
        return lines
