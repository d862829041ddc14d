"""Valence and arousal in a report: predicted against true, and the errors on their plane."""

import numpy as np

from affectbench.kinds.values.metrics import DIMENSIONS
from affectbench.metrics.base import Floats, rows_by
from affectbench.reporting.document import Block, Cell, Line, Plot, Plots, Table
from affectbench.scoring.joined import JoinedRun

_MOST_POINTS = 1500
_CELLS_PER_SIDE = 6
_QUADRANTS = ("negative, calm", "negative, aroused", "positive, calm", "positive, aroused")


def sections(joined: JoinedRun, scale: tuple[float, float]) -> dict[str, list[Block]]:
    """Over all seeds' answers, with failed samples at the scale's centre."""
    centre = sum(scale) / 2
    gold = np.vstack([outcomes.values_gold for outcomes in joined.outcomes]) + centre
    given = np.vstack([outcomes.values_predicted for outcomes in joined.outcomes]) + centre
    drawn = np.random.default_rng(0).permutation(len(gold))[:_MOST_POINTS]
    limits = min(scale[0], given.min()), max(scale[1], given.max())
    caption = "On the diagonal, the answer is right."
    caption += f" A sample of {len(drawn):,} is drawn." if len(drawn) < len(gold) else ""
    plots = [
        Plot(
            f"{name.capitalize()}, predicted against true",
            caption,
            f"True {name}",
            f"Predicted {name}",
            [Line(name, gold[drawn, index].tolist(), given[drawn, index].tolist(), joined=False)],
            diagonal=True,
            limits=limits,
        )
        for index, name in enumerate(DIMENSIONS)
    ]
    table = _by_quadrant(gold, given, centre, len(joined.outcomes))
    return {"Valence and arousal": [Plots([*plots, _plane(gold, given, scale, limits)], table)]}


def _plane(
    gold: Floats, given: Floats, scale: tuple[float, float], limits: tuple[float, float]
) -> Plot:
    place = (gold - scale[0]) / (scale[1] - scale[0]) * _CELLS_PER_SIDE
    cells = rows_by(place.astype(np.int64).clip(0, _CELLS_PER_SIDE - 1) @ (_CELLS_PER_SIDE, 1))
    starts, ends = (np.array([v[rows].mean(axis=0) for rows in cells]) for v in (gold, given))
    x, y = starts.T.tolist()
    line = Line("errors", x, y, weights=list(map(len, cells)), joined=False, ends=ends.tolist())
    caption = (
        "Each arrow leads from the mean gold of a region's samples to their mean prediction. A "
        "larger point has more samples."
    )
    return Plot("Errors on the plane", caption, "Valence", "Arousal", [line], limits=limits)


def _by_quadrant(gold: Floats, given: Floats, centre: float, seeds: int) -> Table:
    quadrant, cells = (gold >= centre) @ np.array([2, 1]), []
    for rows in rows_by(quadrant):
        errors = given[rows] - gold[rows]
        figures = [f"{mean:+.3f}" for mean in errors.mean(axis=0)]
        figures.append(f"{np.hypot(*errors.T).mean():.3f}")
        texts = (_QUADRANTS[quadrant[rows[0]]], f"{len(rows) // seeds:,}", *figures)
        cells.append([Cell(text) for text in texts])
    header = ["Gold", "Samples", "Valence error", "Arousal error", "Distance"]
    return Table("Mean errors by quadrant, prediction minus gold", header, cells, "<>>>>")
