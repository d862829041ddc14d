"""What a result says about the judge's verdicts."""

from collections.abc import Iterator

import polars as pl

from affectbench.core.errors import some
from affectbench.core.notices import Notice
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import JudgeSummary, Result


def choices(joined: JoinedRun) -> dict[str, str]:
    if not (judge := joined.run.record.judge):
        return {}
    return {"judge": f"{judge.model} as {some(judge.served_by)}, {judge.scale}, {judge.prompt}"}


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


def warnings(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if not (judge := result.judge):
        return
    if judge.partial:
        message = (
            f"The judge's score is partial: it gave a verdict for {judge.verdicts:,} of "
            f"{judge.asked:,} answers. The same command asks again for the others. If its replies "
            "were cut off, raise --judge-max-tokens."
        )
        yield Notice("judge-partial", message)
    if judge.repeat_sd is not None:
        message = (
            f"Over {judge.repeats} repeats, the judge's verdicts on one answer have a standard "
            f"deviation of {judge.repeat_sd:.2f}."
        )
        yield Notice("judge-repeats", message, "note")
