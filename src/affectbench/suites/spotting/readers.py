"""Labels with a row per expression, and the long videos that they name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import class_name
from affectbench.core.errors import DataError, InputError, counted, some
from affectbench.core.ids import unpadded
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import files_in, given_root
from affectbench.datasets.footage import (
    ClipFiles,
    NoFootage,
    clips_of_rows,
    find_clips,
    labels_only,
    one_copy,
)
from affectbench.datasets.manifest import GROUP_HEADERS, identifiers, own_columns, read_for_roles
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.datasets.roles import find_roles, split_names
from affectbench.kinds.intervals import NAME
from affectbench.kinds.intervals.rows import (
    ROLES,
    as_json,
    from_json,
    read_intervals,
    settle_roles,
    video_key,
)
from affectbench.suites.spotting.videos import INPUT, VideoSource
from affectbench.tables.candidates import choose
from affectbench.tables.reading import TABLE_SUFFIXES, read_table
from affectbench.tables.table import Table

_ROLES = {**ROLES, "group": GROUP_HEADERS} | {role: (role,) for role in ("split", "fold", "fps")}
_INFO, _INFO_COLUMNS = "all_info.txt", ("subject", "video", "type", "onset", "apex", "offset")
_SAYS_GOLD = re.compile(r"(?i)gt|gold|labels?|annotations?|manifest|index")


def _table(place: Path, options: DataOptions) -> Table | None:
    """The file itself, or the one table of intervals in the folder."""
    if place.is_file():
        return read_for_roles(place, _ROLES, options)
    tables = {}
    for file in (f for f in files_in(place, TABLE_SUFFIXES) if "pred" not in f.stem.lower()):
        with suppress(InputError):
            table = read_for_roles(file, _ROLES, options)
            if any(map(table.has, (*ROLES["onset"], options.columns.get("onset", "onset")))):
                tables[file.name] = table
    sure = [name for name in tables if _SAYS_GOLD.fullmatch(Path(name).stem)]
    return tables.get(
        choose(tables, where=place, role="the labels", flag="--data", sure=sure) or ""
    )


def _records(table: Table, columns: dict[str, str], options: DataOptions) -> list[Record]:
    """A record per video, without its frames. Its `path` is the video's name."""

    def emotion(cell: str) -> str:
        return (
            "" if cell.lower() in ("na", "n/a", "nan", "null") else class_name(cell, options.codes)
        )

    settle_roles(table, columns, options.columns, is_gold=True)
    intervals = read_intervals(table, columns, emotion)
    own = {role: identifiers(table, columns[role]) for role in columns.keys() & {"group", "fold"}}
    own |= {"split": split_names(table, columns["split"])} if "split" in columns else {}
    names = identifiers(table, columns["video"]).str.replace_all("\\", "/", literal=True)
    ids = own["group"] + "/" + names if "group" in own else names
    plain = ids.str.replace(f"(?i)(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))})$", "")
    table.refuse(
        ids.is_first_distinct()
        & ~pl.Series([*map(unpadded, plain)], dtype=pl.String).is_first_distinct(),
        lambda row: f"an earlier row spells the video {ids[row]} otherwise. Write it in one way.",
    )
    spans = pl.Series([f"{n} {one[:3]}" for n, one in zip(ids, intervals, strict=True) if one])
    given = table.keep(pl.Series([bool(one) for one in intervals]))
    given.refuse_repeats(spans.cast(pl.String), "interval", "Keep one row for it.")
    if "fps" in columns:
        own["fps"] = table.numbers(columns["fps"])
        table.refuse(own["fps"] <= 0, lambda _: "'fps' must be above 0. Correct it.")
    frame = pl.DataFrame({"id": ids, "name": names, **own})
    table.refuse(
        frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        & ~ids.is_first_distinct(),
        lambda row: f"{ids[row]} has another split, fold or fps in an earlier row. Give it one.",
    )
    extra = table.others({key for role, key in columns.items() if role != "fps"} | {"apex"})
    rows_of = defaultdict(list)
    for row, name in enumerate(ids):
        rows_of[name].append(row)
    # A column that varies within a video describes its intervals, and can't slice the videos.
    each = rows_of.values()
    extra = {
        k: v for k, v in extra.items() if all(v[r] == v[rows[0]] for rows in each for r in rows)
    }
    firsts = frame.filter(ids.is_first_distinct()).to_dicts()
    return [
        Record(
            first["id"],
            Target(values={NAME: as_json(filter(None, (intervals[row] for row in rows)))}),
            {INPUT: VideoSource(NoFootage(first["id"]), first.get("fps"))},
            **{role: first.get(role) for role in ("split", "group", "fold")},
            path=first["name"],
            metadata={key: cell for key, cells in extra.items() if (cell := cells[rows[0]])},
        )
        for first, rows in zip(firsts, each, strict=True)
    ]


def _with_footage(
    records: Sequence[Record], found: Sequence[Sequence[ClipFiles]], root: Path
) -> Iterator[Record]:
    files = one_copy(found, None)
    if twice := [str(one.footage) for one, count in Counter(files).items() if one and count > 1]:
        raise DataError(
            f"Several videos of the labels lead to {some(twice, 3)}. Put each subject's videos "
            "into a folder of that name, or write each video's path in the labels."
        )
    absent = None if any(files) else labels_only(root, "the videos")
    for record, own in zip(records, files, strict=True):
        source = record.inputs[INPUT]
        assert isinstance(source, VideoSource)
        footage = own.footage if own else absent or source.footage
        onsets = (one.onset for one in from_json((record.target.values or {})[NAME]))
        own_source = replace(source, footage=footage, last_onset=max(onsets, default=0))
        yield replace(record, inputs={INPUT: own_source})


def _root(table: Table, options: DataOptions) -> Path:
    return given_root(options.image_root) if options.image_root else table.path.parent


def _read_own(place: Path, options: DataOptions) -> Contents | None:
    if not (table := _table(place, options)):
        return None
    columns = table.assign(_ROLES, own_columns(table, options))
    columns = find_roles(table, columns, options, ("group", "split", "fold"))
    records, root = _records(table, columns, options), _root(table, options)
    found = clips_of_rows(root, [r.path or "" for r in records], [r.group or "" for r in records])
    notices, used = table.read_as(columns), {clip.place for clips in found for clip in clips}
    beside = {place.parent for place in used}
    others = [c for c in find_clips(root) if c.place.parent in beside and c.place not in used]
    if others:
        message = (
            f"The labels don't name {counted(len(others), 'video')}, which no score covers: "
            f"{some((c.footage for c in others), 3)}. A row with empty onset and offset adds one."
        )
        notices.append(Notice("files-skipped", message))
    return Contents([*_with_footage(records, found, root)], notices)


@dataclass(frozen=True)
class Release:
    """`spelling` makes an id of the two numbers. The videos `without_gold` are in no label file."""

    name: str
    title: str
    obtain: str
    video_names: str
    spelling: tuple[str, str]
    rate: int
    videos: int
    counts: dict[str, int]
    without_gold: tuple[str, ...] = ()

    def read_info(self, place: Path, options: DataOptions) -> Contents | None:
        files = files_in(place) if place.is_dir() else [place]
        file = next((file for file in files if file.name.lower() == _INFO), None)
        return self._contents(read_table(file, names=_INFO_COLUMNS), options) if file else None

    def read_table(self, place: Path, options: DataOptions) -> Contents | None:
        return self._contents(table, options) if (table := _table(place, options)) else None

    def _contents(self, table: Table, options: DataOptions) -> Contents:
        columns = table.assign({**ROLES, "group": GROUP_HEADERS}, own_columns(table, options))
        for role in {"group", "video", "type"} - columns.keys():
            raise table.lacks(role, "for each interval")
        written = zip(*(table.filled(columns[role]) for role in ("group", "video")), strict=True)
        keys = [video_key(subject, video, self.video_names) for subject, video in written]
        table.refuse(
            pl.Series([not (subject + video).isdecimal() for subject, video in keys]),
            lambda _: f"this is no video of {self.title}. Correct it, or use custom/spotting.",
        )
        spelled = {
            columns[role]: pl.Series([form.format(int(key[side])) for key in keys])
            for side, (role, form) in enumerate(zip(("group", "video"), self.spelling, strict=True))
        }
        records = _records(table.with_columns(spelled), columns, options)
        ids, subjects = {r.id for r in records}, {r.group for r in records}
        for subject, video in (name.split("/") for name in self.without_gold if name not in ids):
            empty = Record(f"{subject}/{video}", Target(values={NAME: "[]"}), {}, None, subject)
            records += [replace(empty, path=video)] * (subject in subjects)
        # The labels count a video's frames from 1.
        records = [
            replace(r, inputs={INPUT: VideoSource(NoFootage(r.id), self.rate, 1)}) for r in records
        ]
        on_disk, root = defaultdict(list), _root(table, options)
        for clip in find_clips(root):
            on_disk[video_key("", clip.place.name, self.video_names)].append(clip)
        found = [on_disk[video_key(r.group, r.path or "")] for r in records]
        gold = (from_json((record.target.values or {})[NAME]) for record in records)
        counts, notices = Counter(one.type for own in gold for one in own), table.read_as(columns)
        if counts != self.counts:
            message = "The labels have {micro} micro- and {macro} macro-expressions".format_map(
                counts
            )
            message += ", and the official ones {micro} and {macro}.".format_map(self.counts)
            notices.append(Notice("count-differs", message))
        return Contents([*_with_footage(records, found, root)], notices)

    @property
    def reader(self) -> Reader:
        info = "all_Info.txt of the MEGC 2020 baseline, and for a run the videos below its folder"
        layouts = (
            Layout("MEGC 2020 list", info, self.read_info, True, takes_image_root=True),
            replace(_TABLE, read=self.read_table, met_real_data=False),
        )
        return Reader(self.name, self.title, self.obtain, layouts, cropped=False)


_TABLE = Layout(
    "table of intervals",
    "a table with 'subject', 'video', 'onset', 'offset', 'type' and perhaps 'emotion', and for a "
    "run a video or a folder of numbered frames for each video below its folder",
    _read_own,
    met_real_data=True,
    takes_image_root=True,
)
READER = Reader("custom-spotting", "your own long videos", "Bring your own.", (_TABLE,), False, 1)
CASME_SQUARED = Release(
    "casme-squared",
    "CAS(ME)²",
    "Ask its authors at the Institute of Psychology, Chinese Academy of Sciences.",
    r"(?:(s?\d+)_)?(\d{3,4})(?:[a-zA-Z][\w.]*)?",
    ("s{}", "{:04}"),
    rate=30,
    videos=98,
    counts={"micro": 57, "macro": 300},
    without_gold=("s15/0508", "s19/0502", "s23/0503"),
)
SAMM_LV = Release(
    "samm-lv",
    "SAMM Long Videos",
    "Ask its authors at Manchester Metropolitan University.",
    r"(?:(\d+)_)?(\d+)(?:_\d+)?",
    ("{:03}", "{}"),
    rate=200,
    videos=147,
    counts={"micro": 159, "macro": 343},
)
CASME_SQUARED_READER, SAMM_LV_READER = CASME_SQUARED.reader, SAMM_LV.reader
