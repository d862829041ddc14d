"""A run over frames as a run over their clips."""

from collections import Counter
from dataclasses import replace

import polars as pl

from affectbench.core.errors import OptionError, some
from affectbench.core.notices import Notice
from affectbench.store.journal import SCORES, VALUE, as_predictions
from affectbench.store.run_folder import CLIP_COLUMN, METADATA_PREFIX, StoredRun

RULE = "clip (mean score of its answered frames, or their vote)"


def has_clips(run: StoredRun, samples: pl.DataFrame) -> bool:
    """Whether every sample is a frame of a clip with one gold label, group and fold."""
    if CLIP_COLUMN not in samples.columns or samples[CLIP_COLUMN].has_nulls():
        return False
    if samples["gold"].has_nulls() or run.predictions["answer"].is_not_null().any():
        return False  # Neither action units nor texts can be averaged over a clip.
    distinct = samples.select(CLIP_COLUMN, "gold", "group", "fold").unique().height
    return distinct == samples[CLIP_COLUMN].n_unique()


def by_clip(run: StoredRun, frames: pl.DataFrame) -> StoredRun:
    """`frames` are the samples that have predictions. A clip fails only if all its frames do."""
    if not has_clips(run, frames):
        raise OptionError(
            "--unit clip needs videos, or a 'clip' column whose rows share one gold label, group "
            "and fold; and classes or scores as predictions."
        )
    record = run.record
    answers = run.predictions.join(frames.select("id", CLIP_COLUMN), on="id").sort("id")
    kind = next(iter(record.protocol.kinds))
    answers = answers.with_columns(
        label=answers.get_column(VALUE + kind, default=pl.lit(None, pl.String)),
        scores=answers.get_column(SCORES + kind, default=None),
    )
    has_scores, classes = answers["scores"].count() > 0, record.model.outputs.get(kind, ())
    if has_scores and record.protocol.checked and answers["label"].count():
        # A stated prediction counts before the scores, so where they differ the frames vote.
        top = pl.lit(pl.Series(classes)).gather(pl.col("scores").list.arg_max())
        answers = answers.with_columns(top=top, label=pl.coalesce("label", top))
        has_scores = answers["label"].equals(answers["top"])
    if not has_scores:
        classes = tuple(dict.fromkeys([*classes, *sorted(answers["label"].drop_nulls().unique())]))
    shares = [
        (pl.col("scores").list.get(index) if has_scores else pl.col("label") == name).mean()
        for index, name in enumerate(classes)
    ]
    answered = pl.col("failure").is_null().any()
    predictions = answers.group_by(pl.col(CLIP_COLUMN).alias("clip"), "seed").agg(
        *(share.alias(str(index)) for index, share in enumerate(shares)),
        answered=answered,
        failure=pl.when(~answered).then(pl.col("failure").first()),
        detail=pl.when(~answered).then(pl.col("detail").first()),
    )
    means = pl.concat_list(str(index) for index in range(len(classes)))
    predictions = predictions.with_columns(
        pl.when("answered").then(means).alias(SCORES + kind), id="clip"
    )
    clips = frames.unique(CLIP_COLUMN, keep="first").with_columns(id=CLIP_COLUMN).sort("id")
    clip_of = dict(frames.select("id", CLIP_COLUMN).iter_rows())
    leaks = record.leaks and {clip_of[i]: copy for i, copy in record.leaks.items() if i in clip_of}
    # Of a partial run only the share of frames is known; that keeps it marked partial.
    total = -(-clips.height * record.protocol.samples // frames.height)
    lost = Counter(answers["failure"].drop_nulls())
    message = (
        f"{lost.total():,} of {answers.height:,} frames have no answer "
        f"({some(f'{kind} {count:,}' for kind, count in lost.items())}). Each clip is decided by "
        "its other frames."
    )
    notices = [Notice("fallback", message)] if lost else []
    votes = None if has_scores else "wrong"
    record = replace(
        record,
        protocol=replace(record.protocol, samples=total),
        model=replace(
            record.model,
            classes=classes,
            outputs={kind: classes},
            output=record.model.output if has_scores else "scores",
        ),
        scoring=replace(record.scoring, extra_classes=votes or record.scoring.extra_classes),
        leaks=leaks,
        fallbacks=record.fallbacks | {f"{kind}_frames": count for kind, count in lost.items()},
        notices=(*record.notices, *notices),
    )
    predictions = as_predictions(predictions)
    return StoredRun(
        record, clips.drop(METADATA_PREFIX + "frame", strict=False), predictions, run.folder
    )
