"""Asking the judge about a run's answers."""

from dataclasses import replace

import polars as pl

from affectbench.core.errors import IdleOptionError
from affectbench.core.options import JudgeOptions
from affectbench.store.record import JudgeRecord
from affectbench.store.run_folder import StoredRun

_JUDGE_NOTICES = "judge-"


def judge_address(judge: JudgeOptions, benchmark: str, scores_text: bool) -> str:
    """Refuses wrong options before any work is done."""
    from affectbench.judge.verdicts import judge_destination

    if not scores_text:
        raise IdleOptionError(f"{benchmark} has no reference texts for a judge. Drop --judge.")
    return judge_destination(judge)


def judged(run: StoredRun, judge: JudgeOptions) -> StoredRun:
    """A sample without an answer gets the lowest rating, and the judge is not asked."""
    from affectbench.judge.verdicts import judge_texts
    from affectbench.parsers.sections import finished, reasoning

    record = run.record
    judge_address(judge, record.protocol.benchmark, bool(record.protocol.setting("rouge")))
    references = run.samples.select("id", "reference").drop_nulls()
    rows = run.predictions.filter(pl.col("seed").is_in(record.model.seeds)).join(
        references, on="id"
    )
    answers = [reasoning(finished(text or "")).strip() for text in rows["answer"]]
    pairs = [
        (reasoning(r), answer)
        for r, answer in zip(rows["reference"], answers, strict=True)
        if answer
    ]
    verdicts = judge_texts(pairs, judge, judge.workers)
    given, lowest = iter(verdicts.scores), [float(judge.scale.partition("-")[0])]
    table = rows.select(
        "id",
        "seed",
        asked=pl.Series(list(map(bool, answers))),
        verdict=pl.Series(
            [next(given) if answer else lowest for answer in answers], dtype=pl.List(pl.Float64)
        ),
    )
    kept = [notice for notice in record.notices if not notice.code.startswith(_JUDGE_NOTICES)]
    who = JudgeRecord(judge.model, verdicts.served_by, judge.scale, judge.repeats, verdicts.prompt)
    record = replace(record, judge=who, notices=(*kept, *verdicts.notices))
    return replace(run, record=record, verdicts=table.explode("verdict"))
