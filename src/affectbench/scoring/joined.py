"""A run's predictions joined to its gold: what scoring, comparing and reporting start from."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.errors import DamagedError, IncompleteError, counted, some
from affectbench.core.options import ScoringOptions
from affectbench.datasets.gold import gold_columns
from affectbench.kinds.base import AnswerKind, Rules, Scored
from affectbench.kinds.catalog import kinds_of
from affectbench.metrics.average_precision import MeanAveragePrecision
from affectbench.metrics.base import Indices, KindOutcomes, Metric
from affectbench.metrics.catalog import find_metric, stand_in
from affectbench.metrics.intervals import Design, Estimate, codes, estimate
from affectbench.scoring.answers import Decisions, decide_answers
from affectbench.scoring.clips import by_clip
from affectbench.store.run_folder import CLIP_COLUMN, StoredRun

UNIT_COLUMNS = {"group": "group", "clip": CLIP_COLUMN}


@dataclass(frozen=True)
class JoinedRun:
    """`samples` is sorted by id, and `decisions` holds one entry per seed in that order."""

    run: StoredRun
    samples: pl.DataFrame
    decisions: list[Decisions]

    @property
    def outcomes(self) -> list[Any]:
        """The first kind's outcomes under each seed."""
        return [decisions.outcomes for decisions in self.decisions]

    def seeds(self, metric: Metric) -> list[Any]:
        """The outcomes that a metric takes under each seed, or none if it doesn't apply."""
        found = [next(filter(metric.applies, d.by_kind.values()), None) for d in self.decisions]
        return [] if any(outcomes is None for outcomes in found) else found

    @cached_property
    def kinds(self) -> list[tuple[AnswerKind[Any], Scored[Any]]]:
        """Each scored kind, with the run as it sees it."""

        def seen_by(name: str) -> Scored[Any]:
            seeds = [decisions.by_kind[name] for decisions in self.decisions]
            metrics = [metric for metric in self.metrics if metric.applies(seeds[0])]
            under = partial(self._under, name)
            return Scored(self.run, self.samples, self.design, metrics, seeds, under)

        kinds, scored = kinds_of(self.run.record.protocol), self.decisions[0].by_kind
        return [(kind, seen_by(kind.name)) for kind in kinds if kind.name in scored]

    def _under(self, kind: str, options: ScoringOptions) -> list[KindOutcomes]:
        run = replace(self.run, record=replace(self.run.record, scoring=options))
        return [decisions.by_kind[kind] for decisions in decided(run, self.samples).decisions]

    @cached_property
    def rules(self) -> list[Rules]:
        return [kind.rules(scored) for kind, scored in self.kinds]

    @property
    def aggregation(self) -> str:
        return self.run.record.scoring.aggregation or self.run.record.protocol.aggregation

    @property
    def ap_form(self) -> str:
        return self.run.record.scoring.ap or "step"

    @property
    def parses_text(self) -> bool:
        return self.decisions[0].output == "text" and any(k.outputs for k, _ in self.kinds)

    @cached_property
    def metrics(self) -> list[Metric]:
        declared = [find_metric(key) for key in self.run.record.protocol.metrics]
        return [
            metric.in_form(self.ap_form) if isinstance(metric, MeanAveragePrecision) else metric
            for metric in declared
            if self.seeds(metric)
        ]

    @cached_property
    def unit(self) -> str:
        """What is resampled. A lone group has no spread, so its clips or samples stand in."""
        for unit, column in UNIT_COLUMNS.items():
            if column in self.samples.columns and self.samples[column].drop_nulls().n_unique() > 1:
                return unit
        return "sample"

    @cached_property
    def design(self) -> Design:
        group = np.arange(self.samples.height)
        if column := UNIT_COLUMNS.get(self.unit):
            # A sample without a group stands alone.
            alone = self.samples[column].is_null().to_numpy()
            group = np.where(alone, len(group) + group, codes(self.samples[column]))
        return Design(codes(self.samples["fold"]), group, self.aggregation)

    @cached_property
    def leaked(self) -> NDArray[np.bool_]:
        """Which samples copy a training image."""
        return self.samples["id"].is_in(list(self.run.record.leaks or ())).to_numpy()

    def estimates(
        self, rows: Indices | None = None, aggregation: str | None = None
    ) -> dict[str, Estimate]:
        """Every metric that applies, on all samples or on some rows."""
        design = self.design
        if rows is not None:
            design = Design(design.fold[rows], design.group[rows], aggregation or self.aggregation)
        found = {
            m.key: estimate(m, [o if rows is None else o.take(rows) for o in self.seeds(m)], design)
            for m in self.metrics
        }
        return {key: value for key, value in found.items() if value}


def join_run(run: StoredRun) -> JoinedRun:
    record = run.record
    for key in set(record.protocol.absent_plugins) & set(record.protocol.metrics):
        stand_in(key, record.protocol.scales.get(key))
    if run.predictions.select(pl.struct("id", "seed").is_duplicated().any()).item():
        raise DamagedError(
            f"{run.folder} holds two predictions for one sample, so its jobs/ folder was changed "
            "by hand. Run again with another --out."
        )
    samples = run.samples
    for seed in record.model.seeds:
        samples = samples.join(run.predictions.filter(seed=seed).select("id"), on="id", how="semi")
    if samples.height < run.samples.height and not (record.scoring.partial and samples.height):
        missing = run.samples.join(samples, on="id", how="anti")["id"]
        raise IncompleteError(
            f"{run.folder} has no prediction for {counted(len(missing), 'sample')} "
            f"({some(missing, 3)}). Repeat the run's command to finish it, or score what is "
            "there with `score --partial`."
        )
    samples = samples.sort("id")
    if record.scoring.unit == "clip":
        return decided(by_clip(run, samples))
    return decided(run, samples)


def decided(run: StoredRun, samples: pl.DataFrame | None = None) -> JoinedRun:
    """`samples`, all of the run's by default, are sorted by id and have all their predictions."""
    record, samples = run.record, run.samples if samples is None else samples
    gold = samples.select("id", *gold_columns(samples))
    predictions = run.predictions
    if run.verdicts is not None:
        means = run.verdicts.group_by("id", "seed").agg(pl.col("verdict").mean())
        predictions = predictions.join(means, on=["id", "seed"], how="left")
    decisions = [
        decide_answers(
            gold.join(predictions.filter(seed=seed), on="id", how="left", maintain_order="left"),
            kinds_of(record.protocol),
            record.model,
            record.scoring,
            checked=record.protocol.checked,
        )
        for seed in record.model.seeds
    ]
    return JoinedRun(run, samples, decisions)
