"""Spotting: a list of intervals for each long video."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.emotions import class_name, is_emotion, resolve
from affectbench.core.errors import AmbiguousError, TableError, did_you_mean, some
from affectbench.core.notices import Notice
from affectbench.core.records import Record, Target
from affectbench.kinds.base import AnswerKind, Answers, Gold, GoldTable, Roles, Rules, Scored
from affectbench.kinds.columns import PREDICTION_HEADERS, AnswerTable
from affectbench.kinds.intervals.metrics import IntervalOutcomes, hits
from affectbench.kinds.intervals.rows import (
    ROLES,
    TYPES,
    Interval,
    as_json,
    from_json,
    read_intervals,
    settle_roles,
    video_ids,
)
from affectbench.metrics.base import Floats

NAME, OFFICIAL = "intervals", "official"
Videos = Sequence[Sequence[Interval]]
_ENOUGH_INTERVALS, _UNLIKE = 5, 4
_FORM = "a list of (onset, offset) in whole frames, or of dicts with these keys"


def _counts(each: Sequence[Videos], field: str, names: Sequence[str]) -> Floats:
    """For each of the lists and then each name, how many of a video's intervals have it."""
    found = [[[getattr(one, field) for one in video] for video in videos] for videos in each]
    return np.array([[own.count(n) for own in part] for part in found for n in names], float).T


def _emotions(videos: Iterable[Sequence[Interval]]) -> tuple[str, ...]:
    return tuple(sorted({one.emotion for video in videos for one in video} - {""}))


def _in_other_units(given: Sequence[Interval], gold: Sequence[Interval]) -> bool:
    if min(len(given), len(gold)) < _ENOUGH_INTERVALS:
        return False
    own, true = (
        np.median([(abs(one.offset) + 1, one.offset - one.onset + 1) for one in side], axis=0)
        for side in (given, gold)
    )
    return bool((own > _UNLIKE * true).all() or (true > _UNLIKE * own).all())


@dataclass(frozen=True)
class Intervals(AnswerKind[IntervalOutcomes]):
    """`video_names` is a pattern whose two groups find the subject and the video in a name."""

    emotions: tuple[str, ...] = ()
    video_names: str = ""

    name = NAME
    task = "Spotting in long videos"
    gold_roles: ClassVar[Roles] = ROLES
    file_gold_roles: ClassVar[Roles] = {}
    answer_roles: ClassVar[Roles] = {
        role: (f"pred_{role}", f"predicted_{role}", f"{role}_pred", *more, *usual)
        for role, usual in ROLES.items()
        for more in [PREDICTION_HEADERS if role == "emotion" else ()]
    }
    several_rows = True
    failure_counts = "as without a prediction"
    options = ("matching",)

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        raise TableError(f"{gold.table.path}: give --data a table with a row per interval.")

    def settle(self, gold: Gold) -> Self:
        return replace(self, emotions=_emotions(map(from_json, gold.rows[NAME])))

    def baseline(self, targets: Sequence[Target]) -> Any:
        return []

    def from_model(self, answer: Any, own: Sequence[str], stored: Sequence[str]) -> str:
        try:
            found = [
                Interval(**one) if isinstance(one, Mapping) else Interval(*one) for one in answer
            ]
            fit = all(
                one.onset % 1 == one.offset % 1 == 0 <= one.offset - one.onset
                and one.type in ("", *TYPES)
                and isinstance(one.emotion, str)
                for one in found
            )
        except TypeError:
            fit = False
        if not fit:
            raise ValueError(f"{answer!r:.60} in place of {_FORM},")
        return as_json(
            Interval(int(onset), int(offset), type_, resolve(emotion, self.emotions), int(apex))
            for onset, offset, type_, emotion, apex in found
        )

    def gather(self, file: AnswerTable, records: Sequence[Record]) -> tuple[pl.Series, list[Any]]:
        def emotion(cell: str) -> str:
            name = resolve(class_name(cell, file.options.codes), self.emotions)
            if name not in self.emotions and not is_emotion(name):
                raise ValueError(
                    f"'{cell}' is no emotion of the gold ({some(self.emotions, 10)})."
                    f"{did_you_mean(name, self.emotions)} Correct it, or score the spotting "
                    "alone with --column emotion=none."
                )
            return name

        columns = dict(file.columns)
        settle_roles(file.table, columns, file.named, is_gold=False)
        found = read_intervals(file.table, columns, emotion if self.emotions else lambda _: "")
        gold = [one for r in records for one in from_json((r.target.values or {})[NAME])]
        if "onset" not in file.named and _in_other_units([*filter(None, found)], gold):
            header = file.table.headers[columns["onset"]]
            raise AmbiguousError(
                f"{file.table.path}: the places and lengths of these intervals are so unlike the "
                "gold's that they may be seconds or milliseconds. Convert them to frames, or "
                f"confirm that they are frames with --column 'onset={header}'."
            )
        return video_ids(file.table, columns, records, self.video_names), found

    def joined(self, parts: Sequence[Any]) -> str:
        return as_json(filter(None, parts))

    def read_predictions(self, file: AnswerTable) -> pl.Series:
        return file.text("value")

    def decide(self, answers: Answers) -> IntervalOutcomes:
        stated = answers.rows["value"]
        gold, given = ([*map(from_json, cells)] for cells in (answers.rows[NAME], stated))
        typed = all(one.type for videos in (gold, given) for video in videos for one in video)
        shared = answers.options.matching == OFFICIAL
        pairs = [
            hits(*both, by_type=typed, shared=shared) for both in zip(gold, given, strict=True)
        ]
        each = [[true for true, _ in video] for video in pairs], given, gold
        by_emotion = None
        if (emotions := _emotions(gold)) and _emotions(given):
            rated = [[pair for pair in video if pair[0].emotion] for video in pairs]
            right = [
                [true for true, own in video if true.emotion == own.emotion] for video in rated
            ]
            said, true = ([[pair[side] for pair in video] for video in rated] for side in (1, 0))
            by_emotion = _counts((right, said, true), "emotion", emotions)
        return IntervalOutcomes(
            np.array(stated.fill_null("[]").to_list(), object),
            np.array([[*map(len, videos)] for videos in each], float).T,
            _counts(each, "type", TYPES) if typed else None,
            by_emotion,
            failed=stated.is_null().to_numpy(),
            output=NAME,
        )

    def rules(self, scored: Scored[IntervalOutcomes]) -> Rules:
        options, typed = scored.run.record.scoring, scored.seeds[0].by_type is not None
        choices = {
            "matching": options.matching or "one-to-one",
            "types": "a hit has the gold's type" if typed else "ignored",
        }
        changed = {}
        if scored.run.record.protocol.published and options.matching != OFFICIAL:
            official = scored.seeds_under(replace(options, matching=OFFICIAL))
            changed = {
                metric.key: "the paper's rule is --matching official, which changes this score"
                for metric in scored.metrics
                if scored.value(metric) != scored.value(metric, official)
            }
        untyped = ["the paper's hits have the gold's type, and these intervals have none"]
        return Rules(choices, departures=[] if typed else untyped, by_metric=changed)

    def breakdown(self, scored: Scored[IntervalOutcomes]) -> dict[str, Any]:
        found, given, gold = map(int, np.vstack([seed.counts for seed in scored.seeds]).sum(0))
        return {NAME: {"hits": found, "predictions": given, "golds": gold}}

    def checks(self, scored: Scored[IntervalOutcomes]) -> Iterator[Notice]:
        said = _emotions(from_json(cell) for seed in scored.seeds for cell in seed.predicted)
        if self.emotions and (others := sorted({*said} - {*self.emotions})):
            message = f"The gold lacks the emotion {some(others)}, so such hits count as wrong."
            yield Notice("outside-classes", message)

    def sample_columns(self, outcomes: IntervalOutcomes) -> dict[str, pl.Series]:
        found = pl.Series(outcomes.counts[:, 0]).cast(pl.Int64)
        return {"predicted_intervals": pl.Series(outcomes.predicted.tolist()), "hits": found}
