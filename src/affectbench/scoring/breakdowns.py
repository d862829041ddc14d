"""A score taken apart: by class, fold, metadata and confidence."""

import math

import numpy as np
import polars as pl

from affectbench.core.action_units import unit_name
from affectbench.core.errors import InputError, did_you_mean
from affectbench.metrics.action_units import UNKNOWN, au_counts
from affectbench.metrics.average_precision import per_class_average_precision
from affectbench.metrics.base import Indices, mean_of_defined, rows_by, thirds
from affectbench.metrics.calibration import confidence_bins
from affectbench.scoring.joined import JoinedRun, codes
from affectbench.scoring.result import ClassFigures, FoldFigures, ReliabilityBin, Subset
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.table import column_key

SMALL_BELOW_SAMPLES = 30
SMALL_BELOW_GROUPS = 10
MOST_SLICES = 1000
NO_VALUE = "(no value)"


def per_class(joined: JoinedRun, confusion: Indices) -> dict[str, ClassFigures]:
    seeds = joined.outcomes
    precisions = np.full(len(confusion), np.nan)
    if all(outcomes.scores is not None for outcomes in seeds):
        one_unit = np.zeros(joined.samples.height, np.int64)
        by_seed = [per_class_average_precision(o, one_unit, 1, joined.ap_form) for o in seeds]
        precisions = np.mean(by_seed, axis=0)[:, -1]
    counts = (confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)[:-1])
    return dict(zip(seeds[0].classes, map(_figures, *counts, precisions), strict=True))


def _figures(
    hits: float, gold: float, predicted: float, precision: float = math.nan
) -> ClassFigures:
    hits, gold, predicted = int(hits), int(gold), int(predicted)
    return ClassFigures(
        gold=gold,
        predicted=predicted,
        correct=hits,
        precision=hits / predicted if predicted else None,
        recall=hits / gold if gold else None,
        f1=2 * hits / (gold + predicted) if gold + predicted else None,
        average_precision=None if math.isnan(precision) else float(precision),
    )


def per_unit(joined: JoinedRun) -> dict[str, ClassFigures]:
    """Pooled over the folds."""
    if not (units := joined.run.record.protocol.action_units):
        return {}
    one_unit = np.zeros(joined.samples.height, np.int64)
    counts = np.sum([au_counts(outcomes, one_unit, 1)[0] for outcomes in joined.outcomes], axis=0)
    return dict(zip(map(unit_name, units), map(_figures, *thirds(counts)), strict=True))


def unknown_units(joined: JoinedRun) -> dict[str, int]:
    """For each action unit, the samples that are left out of its counts."""
    gold, units = joined.outcomes[0].au_gold, joined.run.record.protocol.action_units
    counts = [] if gold is None else (gold == UNKNOWN).sum(axis=0).tolist()
    return {unit_name(unit): count for unit, count in zip(units, counts, strict=True) if count}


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


def reliability(joined: JoinedRun) -> list[ReliabilityBin]:
    if any(outcomes.confidence is None for outcomes in joined.outcomes):
        return []
    one_unit = np.zeros(joined.samples.height, np.int64)
    totals = np.sum([confidence_bins(outcomes, one_unit, 1) for outcomes in joined.outcomes], 0)
    return [
        ReliabilityBin(int(samples), float(confidence / samples), float(hits / samples))
        for samples, confidence, hits in totals.reshape(3, -1).T
        if samples
    ]
