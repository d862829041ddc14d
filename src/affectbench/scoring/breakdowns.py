"""A score taken apart: by fold and by metadata."""

import math

import numpy as np
import polars as pl

from affectbench.core.errors import InputError, did_you_mean
from affectbench.metrics.base import Indices, mean_of_defined, rows_by
from affectbench.scoring.joined import JoinedRun, codes
from affectbench.scoring.result import FoldFigures, Subset
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.table import column_key

SMALL_BELOW_SAMPLES = 30
SMALL_BELOW_GROUPS = 10
MOST_SLICES = 1000
NO_VALUE = "(no value)"


def _values(joined: JoinedRun, rows: Indices) -> dict[str, float]:
    seeds = [outcomes.take(rows) for outcomes in joined.outcomes]
    values = {m.key: sum(map(m.value, seeds)) / len(seeds) for m in joined.metrics}
    return {key: value for key, value in values.items() if not math.isnan(value)}


def _natural(name: str) -> tuple[float, str]:
    """Numbers by value, then words."""
    number = name.replace(".", "", 1).isdecimal()
    return (float(name) if number else math.inf, name.casefold())


def per_fold(joined: JoinedRun) -> list[FoldFigures]:
    folds = rows_by(joined.design.fold)
    if len(folds) == 1:
        return []
    names = joined.samples["fold"]
    figures = [FoldFigures(names[int(rows[0])], len(rows), _values(joined, rows)) for rows in folds]
    return sorted(figures, key=lambda fold: _natural(fold.name))


def aggregations(joined: JoinedRun, folds: list[FoldFigures]) -> dict[str, dict[str, float]]:
    """Both ways to make one figure of several folds."""
    if not folds:
        return {}
    pooled = _values(joined, np.arange(joined.samples.height))
    by_fold = {key: np.array([fold.metrics.get(key, np.nan) for fold in folds]) for key in pooled}
    fold_mean = {key: float(mean_of_defined(values)) for key, values in by_fold.items()}
    return {"pooled": pooled, "fold-mean": fold_mean}


def subset(joined: JoinedRun, name: str, rows: Indices, aggregation: str | None = None) -> Subset:
    groups = len(np.unique(joined.design.group[rows])) if joined.unit != "sample" else None
    small = len(rows) < SMALL_BELOW_SAMPLES or (groups is not None and groups < SMALL_BELOW_GROUPS)
    return Subset(name, len(rows), groups, small, joined.estimates(rows, aggregation))


def slice_values(samples: pl.DataFrame, column: str) -> pl.Series:
    """The column that `--by` names."""
    available = {name.removeprefix(METADATA_PREFIX): name for name in samples.columns[1:]}
    if samples["group"].is_null().all():
        del available["group"]
    else:
        available.setdefault("subject", "group")
    key = column_key(column)
    if key not in available:
        ending = [name for name in available if name.endswith(f"_{key}")]
        hint = f" Did you mean '{ending[0]}'?" if ending else did_you_mean(key, available)
        raise InputError(
            f"--by '{column}' is not a column of the data.{hint} It has: {', '.join(available)}. "
            "--metadata FILE adds more."
        )
    values = samples[available[key]].fill_null(NO_VALUE)
    if values.n_unique() > MOST_SLICES:
        raise InputError(
            f"--by '{column}' has {values.n_unique():,} values, and at most {MOST_SLICES:,} are "
            "shown. Put them into ranges in a column of their own."
        )
    return values


def slices(joined: JoinedRun, column: str) -> list[Subset]:
    """Always pooled: a slice may be missing from some folds."""
    values = slice_values(joined.samples, column)
    found = [subset(joined, values[int(r[0])], r, "pooled") for r in rows_by(codes(values))]
    return sorted(found, key=lambda part: (part.name == NO_VALUE, _natural(part.name)))
