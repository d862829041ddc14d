"""A score taken apart by fold and by metadata, and the scores that stand beside it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from affectbench.core import registry
from affectbench.metrics.base import Indices, mean_of_defined, rows_by
from affectbench.metrics.intervals import Subset
from affectbench.scoring import clips
from affectbench.scoring.answers import DEFAULT_PARSER
from affectbench.scoring.joined import JoinedRun, decided
from affectbench.scoring.result import FoldFigures, OrderSensitivity
from affectbench.scoring.slicing import is_small, natural

_NO_ANSWER = ["unreadable", "no_face", "unparsed"]


def _values(joined: JoinedRun, rows: Indices) -> dict[str, float]:
    seeds = len(joined.decisions)
    values = {
        m.key: sum(m.value(o.take(rows)) for o in joined.seeds(m)) / seeds for m in joined.metrics
    }
    return {key: value for key, value in values.items() if not math.isnan(value)}


def per_fold(joined: JoinedRun) -> list[FoldFigures]:
    folds = rows_by(joined.design.fold)
    if len(folds) == 1:
        return []
    names = joined.samples["fold"]
    figures = [FoldFigures(names[int(rows[0])], len(rows), _values(joined, rows)) for rows in folds]
    return sorted(figures, key=lambda fold: natural(fold.name))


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
    return Subset(
        name, len(rows), groups, is_small(joined, rows), joined.estimates(rows, aggregation)
    )


def slices(joined: JoinedRun, rows: Mapping[str, Indices]) -> list[Subset]:
    """Always pooled: a slice may be missing from some folds."""
    return [subset(joined, name, own, "pooled") for name, own in rows.items()]


def _whole(joined: JoinedRun, name: str) -> Subset:
    return subset(joined, name, np.arange(joined.samples.height))


def without_leaks(joined: JoinedRun) -> Subset | None:
    leaked = joined.leaked
    if not leaked.any() or leaked.all():
        return None
    return subset(joined, "without copies of training images", np.flatnonzero(~leaked))


def answered_only(joined: JoinedRun) -> Subset | None:
    """A sample that failed under any seed is left out. An answer outside the classes stays."""
    if not joined.run.record.protocol.also_answered_only:
        return None
    failed = np.any([d.failure.is_in(_NO_ANSWER).fill_null(False) for d in joined.decisions], 0)
    if not failed.any() or failed.all():
        return None
    return subset(joined, "without samples that got no answer", np.flatnonzero(~failed))


def by_clip(joined: JoinedRun) -> Subset | None:
    if joined.run.record.scoring.unit == "clip" or not clips.has_clips(joined.run, joined.samples):
        return None
    return _whole(decided(clips.by_clip(joined.run, joined.samples)), clips.RULE)


def other_parser(joined: JoinedRun) -> Subset | None:
    """The scores under another parser, where they differ.

    Beside a paper's parser stands ours. Beside ours stands the benchmark's own, else any paper's.
    """
    if not joined.parses_text:
        return None
    record, own = joined.run.record, joined.estimates()
    names = [DEFAULT_PARSER]
    if (record.scoring.parser or DEFAULT_PARSER) == DEFAULT_PARSER:
        names = [n for n in registry.names("parsers") if record.protocol.parser in (None, n)]
    for name in names:
        parsed = replace(record, scoring=replace(record.scoring, parser=name))
        other = _whole(decided(replace(joined.run, record=parsed), joined.samples), name)
        if other.metrics != own:
            return other
    return None


def order_sensitivity(joined: JoinedRun) -> OrderSensitivity | None:
    if not joined.run.record.model.option_orders:
        return None
    each = ([one for o in d.by_kind.values() for one in o.answers] for d in joined.decisions)
    answers = [np.column_stack([np.zeros(len(joined.samples)), *arrays]) for arrays in each]
    changed = np.any([(other != answers[0]).any(axis=1) for other in answers[1:]], axis=0)
    return OrderSensitivity(len(answers), float(np.mean(changed)))


def usage(joined: JoinedRun) -> dict[str, int]:
    counts = joined.run.predictions.select("prompt_tokens", "completion_tokens")
    return {column.name: int(column.sum()) for column in counts if column.is_not_null().any()}


def endings(joined: JoinedRun) -> dict[str, int]:
    return dict(Counter(joined.run.predictions["ending"].drop_nulls()))
