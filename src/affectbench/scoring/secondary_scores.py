"""Scores that stand beside the official one, and summaries of how the answers came about."""

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from affectbench.core import registry
from affectbench.core.action_units import commonest_units
from affectbench.metrics.action_units import PRESENT
from affectbench.metrics.intervals import estimate
from affectbench.scoring import clips
from affectbench.scoring.answers import DEFAULT_PARSER
from affectbench.scoring.breakdowns import subset
from affectbench.scoring.joined import JoinedRun, decided
from affectbench.scoring.result import JudgeSummary, OrderSensitivity, Subset


def _whole(joined: JoinedRun, name: str) -> Subset:
    return subset(joined, name, np.arange(joined.samples.height))


def without_leaks(joined: JoinedRun) -> Subset | None:
    leaked = joined.leaked
    if not leaked.any() or leaked.all():
        return None
    return subset(joined, "without copies of training images", np.flatnonzero(~leaked))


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


def floor(joined: JoinedRun) -> Subset | None:
    """Always naming the test set's commonest units, as many as a face has on average."""
    outcomes, units = joined.outcomes[0], joined.run.record.protocol.action_units
    if outcomes.au_gold is None:
        return None
    coded = outcomes.au_gold[joined.samples["aus"].is_not_null().to_numpy()] == PRESENT
    commonest = commonest_units([frozenset(compress(units, face)) for face in coded.tolist()])
    always = np.broadcast_to([unit in commonest for unit in units], outcomes.au_gold.shape)
    constant = replace(outcomes, au_predicted=always, au_cited=always)
    metrics = [metric for metric in joined.metrics if metric.needs in ("au_predicted", "au_cited")]
    found = {metric.key: estimate(metric, [constant], joined.design) for metric in metrics}
    name = "always AU" + "+".join(map(str, sorted(commonest)))
    return Subset(name, len(outcomes), None, False, {key: e for key, e in found.items() if e})


def order_sensitivity(joined: JoinedRun) -> OrderSensitivity | None:
    if not joined.run.record.model.option_orders:
        return None
    answers = [
        np.column_stack([o.predicted, *([] if o.au_predicted is None else [o.au_predicted])])
        for o in joined.outcomes
    ]
    changed = np.any([(other != answers[0]).any(axis=1) for other in answers[1:]], axis=0)
    return OrderSensitivity(len(answers), float(np.mean(changed)))


def usage(joined: JoinedRun) -> dict[str, int]:
    counts = joined.run.predictions.select("prompt_tokens", "completion_tokens")
    return {column.name: int(column.sum()) for column in counts if column.is_not_null().any()}


def endings(joined: JoinedRun) -> dict[str, int]:
    return dict(Counter(joined.run.predictions["ending"].drop_nulls()))


def judge_summary(joined: JoinedRun) -> JudgeSummary | None:
    judge, verdicts = joined.run.record.judge, joined.run.verdicts
    if judge is None or verdicts is None:
        return None
    verdicts = verdicts.join(joined.samples.select("id"), on="id", how="semi")
    by_sample = verdicts.group_by("id", "seed").agg(
        given=pl.col("verdict").count() > 0, variance=pl.col("verdict").filter("asked").var()
    )
    variance = by_sample.select(pl.col("variance").mean().sqrt()).item()
    given = int(by_sample["given"].sum())
    return JudgeSummary(
        **vars(judge),
        verdicts=given,
        asked=by_sample.height,
        partial=given < by_sample.height,
        repeat_sd=variance,
    )
