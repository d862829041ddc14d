"""Intervals as the rows of a table, in a data set's labels and in a predictions file alike."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from posixpath import splitext
from typing import NamedTuple

import polars as pl

from affectbench.core.errors import TableError, some
from affectbench.core.ids import IdIndex, subject_key, unpadded
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.records import Record
from affectbench.kinds.columns import MEASURE, SAYS_GOLD, SAYS_PREDICTED
from affectbench.tables.candidates import choose
from affectbench.tables.table import Table

TYPES = ("micro", "macro")
ROLES = {
    "video": ("video", "video_id", "video_name", "vid", "filename", "clip", "path", "source"),
    "onset": ("onset", "onset_frame", "onsetframe", "start", "start_frame"),
    "offset": ("offset", "offset_frame", "offsetframe", "end", "end_frame"),
    "type": ("type",),
    "emotion": ("emotion", "estimated_emotion", "label", "class", "expression"),
}
_TYPE = r"(?i)^(m[ia]cro)(?:[\W_]|expression|$)"
_LAST_FRAME = 10**9
_WORDS = {
    "onset": "onset|start|begin",
    "offset": "offset|end|stop",
    "emotion": "emotion|label|class|expression|prediction",
}
_TIME = re.compile(r"time|(?:^|[\W_])(?:s|secs?|seconds|ms|msecs?|milliseconds)(?:[\W_]|$)")


class Interval(NamedTuple):
    """Both ends are frames of it. `type` is `micro` or `macro`."""

    onset: int
    offset: int
    type: str = ""
    emotion: str = ""
    apex: int = -1


def as_json(intervals: Iterable[Interval]) -> str:
    """Sorted, so that no score depends on the order of rows."""
    return json.dumps(sorted(intervals))


def from_json(text: str | None) -> list[Interval]:
    return [Interval(*one) for one in json.loads(text or "[]")]


def settle_roles(
    table: Table, columns: dict[str, str], named: Collection[str], *, is_gold: bool
) -> None:
    """A table may hold both the gold's and a model's intervals, under any headers."""
    own, other = (SAYS_GOLD, SAYS_PREDICTED) if is_gold else (SAYS_PREDICTED, SAYS_GOLD)
    for role in (role for role in _WORDS if role not in named):
        keys = [
            key
            for key in table.headers
            if key == columns.get(role)
            or (key not in columns.values() and re.search(rf"(?:^|_)(?:{_WORDS[role]})", key))
            if not (other.search(key) or MEASURE.search(key) or _TIME.search(key))
            if (cells := table.text(key).drop_nulls()).len() and not _holds_types(cells)
        ]
        chosen = choose(
            keys,
            where=table.path,
            role=f"the {role}",
            flag=f"--column {role}=HEADER",
            sure=[*filter(own.search, keys)],
            same=lambda first, second: table.text(first).equals(table.text(second)),
        )
        columns.update({role: chosen} if chosen else {})


def read_intervals(
    table: Table, columns: dict[str, str], emotion: Callable[[str], str]
) -> list[Interval | None]:
    """None for a row that only names its video. `columns` is brought up to date."""
    for role in ("video", "onset", "offset"):
        if role not in columns:
            raise table.lacks(role, "for each interval")
        if role != "video" and _TIME.search(columns[role]):
            raise TableError(
                f"{table.path}: '{table.headers[columns[role]]}' holds times, and intervals are "
                f"scored in frames. Multiply it by the frame rate, and head it '{role}'."
            )
    onset, offset = (table.numbers(columns[role]) for role in ("onset", "offset"))
    table.refuse(
        (onset.is_null() != offset.is_null()) | (onset % 1 != 0) | (offset % 1 != 0),
        lambda _: (
            "the onset and the offset must both be whole frame numbers, and not seconds. Leave "
            "both empty for a video without an interval."
        ),
    )
    table.refuse(
        (offset < onset) | ~offset.is_between(0, _LAST_FRAME) | (onset < -_LAST_FRAME),
        lambda row: (
            f"the interval from {onset[row]:.0f} to {offset[row]:.0f} ends before it starts, or "
            "lies outside any video. Correct it."
        ),
    )
    given, blank = onset.is_not_null(), pl.repeat("", len(table), eager=True)
    typed = [key for key in table.headers if _holds_types(table.text(key).filter(given))]
    if columns.get("emotion") in typed:
        del columns["emotion"]
    if "type" not in columns and (
        key := choose(typed, where=table.path, role="the type", flag="--column type=HEADER")
    ):
        columns["type"] = key
    types = emotions = blank
    if "type" in columns and (cells := table.text(columns["type"])).count():
        types = cells.str.extract(_TYPE).str.to_lowercase()
        table.refuse(
            given & types.is_null(),
            lambda row: f"the type '{cells[row] or ''}' is neither micro nor macro. Correct it.",
        )
    if "emotion" in columns:
        emotions = table.convert(table.text(columns["emotion"]), emotion).fill_null("")
    rows = zip(onset.cast(pl.Int64), offset.cast(pl.Int64), types, emotions, strict=True)
    return [None if row[0] is None else Interval(*row) for row in rows]


def _holds_types(cells: pl.Series) -> bool:
    return bool(len(cells)) and bool(cells.fill_null("").str.contains(_TYPE).all())


def video_key(subject: str | None, video: str, pattern: str = "") -> tuple[str, str]:
    """Without what spreadsheets change. `pattern` finds the subject and the video in a name."""
    if pattern and (found := re.fullmatch(pattern, video)):
        subject, video = found[1] or subject, found[2]
    return subject_key(subject), unpadded(video)


def video_ids(
    table: Table, columns: Mapping[str, str], records: Sequence[Record], pattern: str
) -> pl.Series:
    """Each row's video in the data. A video's name may be unique only within its subject."""
    index, by_key, groups = IdIndex(records), defaultdict(list), {}
    for record in records:
        groups[record.id] = subject_key(record.group)
        by_key[video_key(record.group, record.path or record.id, pattern)].append(record.id)

    def find(both: str) -> str:
        subject, _, video = both.partition("\0")
        written, key = (
            f"{subject}/{video}" if subject else video,
            video_key(subject, video, pattern),
        )
        found = [written] if written in groups else by_key.get(key, [])
        stem, suffix = splitext(video)
        for name in (stem if suffix.lower() in VIDEO_SUFFIXES else video, video):
            found = found or [one for one in index.find(name) if key[0] in ("", groups[one])]
        if len(found) > 1:
            raise ValueError(f"the video '{written}' fits {some(found, 3)}. Give its subject.")
        if not found:
            raise ValueError(
                f"the video '{written}' is not in the data, whose videos look like "
                f"'{records[0].id}'. Correct it. If it is a video without gold, give it a row with "
                "empty onset and offset in the labels: its predictions are then false alarms."
            )
        return found[0]

    named = "group" in columns and any(groups.values())
    subjects = table.filled(columns["group"]) if named else ""
    return table.convert(subjects + "\0" + table.filled(columns["video"]), find)
