"""What a training tried and learned: tuned settings, scores by label noise, and the features."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.hashing import seeded_order
from affectbench.reporting.document import Block, Cell, Line, Paragraph, Plot, Plots, Table
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.tables import score_cells, spread
from affectbench.scoring.result import Result
from affectbench.scoring.wording import in_percent, metric_label, metric_labels, shown

_MOST_POINTS, _LEAST_POINTS, _PERPLEXITY = 1000, 5, 30


def trials_tables(result: Result) -> list[Table]:
    """A row per fold and seed, and a column per tuned setting."""
    if not (result.trials and (key := result.headline)):
        return []
    rows: dict[str, list[Cell]] = {}
    for trial in result.trials:
        fit = f"fold {trial.fold}, " * bool(result.folds) + f"seed {trial.seed}"
        cell = Cell(shown(key, trial.score), marks=["chosen"] * trial.chosen)
        rows.setdefault(fit, [Cell(fit)]).append(cell)
    data = "the test set (oracle)" if result.oracle else "validation data"
    title = f"{metric_label(key)} on {data}"
    names = [trial.name for trial in result.trials][: len(result.trials) // len(rows)]
    return [Table(f"Tuning: {title}{in_percent([key])}", [title, *names], [*rows.values()])]


def rates_table(parts: Sequence[Result]) -> Table:
    """One model's scores, a row per rate of label noise."""
    keys = parts[0].shown_metrics
    rows = [
        [Cell(f"{100 * one.label_noise:g}%"), *score_cells(one.metrics, keys[:1])]
        + [Cell(text) for text in spread(one, keys[0])]
        for one in parts
    ]
    header = ["Label noise", metric_labels(keys)[0], *[""] * (len(rows[0]) - 2)]
    return Table(f"By label noise{in_percent(keys[:1])}", header, rows)


def feature_map(entry: Entry) -> list[Block]:
    """The t-SNE figure of one fit, since each fit has a space of its own."""
    seed = entry.record.model.seeds[0]
    if not (kept := [rows for rows in entry.folder.features(seed) if len(rows)]):
        return []
    if not find_spec("sklearn"):
        return [Paragraph("To have the features drawn, install affectbench's `tsne` extra.")]
    from sklearn.manifold import TSNE

    fold: Any = max(kept, key=len)["fold"].first()
    rows = pl.concat(one for one in kept if one["fold"][0] == fold)
    rows = rows.join(entry.joined.run.samples.select("id", "gold"), on="id")
    rows = rows.filter(pl.col("id").is_in(seeded_order(rows["id"], 0, "t-SNE")[:_MOST_POINTS]))
    rows = rows.sort("id").with_columns(pl.col("gold").fill_null("all samples"))
    features = rows["features"].to_numpy()
    if (
        len(rows) < _LEAST_POINTS
        or not np.isfinite(features).all()
        or not np.ptp(features, 0).any()
    ):
        return [Paragraph("The features are too few, all alike or not finite, so none are drawn.")]
    perplexity = min(_PERPLEXITY, (len(rows) - 1) // 3)
    start = "pca" if features.shape[1] > 1 else "random"
    points = TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(features)
    lines = [
        Line(name, x, y, joined=False)
        for name in sorted(set(rows["gold"]))
        for x, y in [points[(rows["gold"] == name).to_numpy()].T.tolist()]
    ]
    fit = f"seed {seed}" + f" in fold {fold}" * bool(entry.result.folds)
    caption = (
        f"{len(rows):,} samples of {fit}, by their gold class, with perplexity {perplexity}. "
        "Distances between clusters mean little."
    )
    counts = [[line.name, f"{len(line.x):,}"] for line in lines]
    table = Table("Samples in the t-SNE figure", ["Class", "Samples"], counts)
    return [Plots([Plot("t-SNE of the features", caption, "", "", lines)], table)]
