"""FABO, GroupWalk and GEMEP. Their releases' layouts are unknown to us, so we define our own."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.core.emotions import canonical, is_emotion, resolve
from affectbench.core.errors import AmbiguousError, DataError, counted, some
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.datasets import custom
from affectbench.datasets.folders import child, subfolders, walk
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.video import VideoFile
from affectbench.tables.formats import read_text

# From a record to its group, or None where nothing names one.
GroupOf = Callable[[Record], str | None]


def below_class(record: Record) -> list[str]:
    """The folders and the file name that follow the class folder."""
    return record.id.split("/")[2 if record.split else 1 :]


def documented_layouts(columns: str, folders: str, group_of: GroupOf) -> tuple[Layout, Layout]:
    """`group_of` serves class folders. A manifest names its groups."""
    manifest, _, classes = custom.READER.layouts

    def read(place: Path, options: DataOptions) -> Contents | None:
        if not (contents := classes.read(place, options)):
            return None
        return replace(contents, records=[replace(r, group=group_of(r)) for r in contents.records])

    table, nested = f"our own layout: a table with {columns}", f"our own layout: {folders}"
    as_table = replace(manifest, description=table, met_real_data=False)
    return as_table, Layout(classes.name, nested, read)


_SUBJECT = re.compile(r"(?i)(?:subject|sub|s)[ _-]?0*(\d+)(?![a-z\d])")


def _subject(record: Record) -> str | None:
    """A folder or file name that starts as S001 does. Other folders may be cameras."""
    found = next(filter(None, map(_SUBJECT.match, below_class(record))), None)
    return f"S{int(found[1]):03}" if found else None


FABO = Reader(
    name="fabo",
    generic=True,
    title="FABO",
    obtain="From its authors, under a signed agreement.",
    layouts=documented_layouts(
        "'path', 'label' and 'subject'", "<class>/S001/*.avi, or <class>/S001_*.avi", _subject
    ),
    cropped=False,
)


GROUPWALK_CLASSES = ("anger", "happiness", "neutral", "sadness")


def _video_folder(record: Record) -> str | None:
    *folders, _ = below_class(record)
    return folders[0] if folders else None


def _videos(dataset: Dataset) -> list[str | None]:
    """The `video` column; else groups that hold whole files; else the files themselves."""
    records = dataset.records
    named = [record.metadata.get("video") for record in records]
    if any(named):
        for record in (record for record in records if "video" not in record.metadata):
            raise DataError(f"{dataset.location}: {record.id} has no 'video'. Fill it in.")
        return named
    groups_of: dict[str, set[str | None]] = defaultdict(set)
    for record in records:
        groups_of[record.path or record.id].add(record.group)
    if any(len(groups) > 1 for groups in groups_of.values()):
        return [record.path for record in records]
    # Without a group column, a track stands in as the group, and it says nothing of the video.
    return [None if r.group == r.metadata.get("track") else r.group for r in records]


@dataclass(frozen=True)
class _ByVideo(Reader):
    """People in one video share its background, so the video is the group."""

    def read(self, path: Path, options: DataOptions) -> Dataset:
        dataset = super().read(path, options)
        records = [
            replace(r, group=video, target=Target(resolve(r.target.label or "", GROUPWALK_CLASSES)))
            for r, video in zip(dataset.records, _videos(dataset), strict=True)
        ]
        guessed = (r.group not in (None, r.path, r.metadata.get("video")) for r in records)
        if dataset.packaging == "manifest" and any(guessed):
            raise AmbiguousError(
                f"The groups of {dataset.location} may be people or videos, and folds go by video. "
                "Add a 'video' column, or name it with --column video=HEADER."
            )
        return replace(dataset, records=records)


GROUPWALK = _ByVideo(
    name="groupwalk",
    generic=True,
    title="GroupWalk",
    obtain="From the authors of EmotiCon (arXiv:2003.06692).",
    layouts=documented_layouts(
        "'path', 'label' and, for each person, a box and a frame range",
        "<class>/<video>/*.mp4, one person in each file",
        _video_folder,
    ),
    cropped=False,
)


# GEMEP's file names hold the actor and the emotion.
SETTINGS = "gemep.toml"
# Neither the pattern nor the codes were checked against the release: SETTINGS replaces them.
PATTERN = r"^(?P<actor>\d\d)[_-]?(?P<code>[a-z]{3})"
_ENGLISH_AND_FRENCH = {
    "admiration": "adm",
    "amusement": "amu",
    "anger": "ang col",
    "anxiety": "anx inq",
    "contempt": "con mep",
    "despair": "des",
    "disgust": "dis deg",
    "fear": "fea peu",
    "interest": "int",
    "irritation": "irr",
    "joy": "joy",
    "pleasure": "ple pla",
    "pride": "pri fie",
    "relief": "rel sou",
    "sadness": "sad tri",
    "surprise": "sur",
    "tenderness": "ten att",
}
CODES = {code: name for name, codes in _ENGLISH_AND_FRENCH.items() for code in codes.split()}


def _settings(file: Path | None) -> tuple[re.Pattern[str], dict[str, str]]:
    try:
        given = tomllib.loads(read_text(file)) if file else {}
        codes = {code.lower(): canonical(name) for code, name in given.pop("codes", {}).items()}
        pattern = re.compile(given.pop("pattern", PATTERN), re.IGNORECASE)
        if given:
            raise ValueError(f"unknown key '{next(iter(given))}'")
        if not {"actor", "code"} <= pattern.groupindex.keys():
            raise ValueError("the pattern needs the groups (?P<actor>...) and (?P<code>...)")
    except (ValueError, TypeError, AttributeError, re.error) as error:
        raise DataError(
            f"{file}: {error}. It takes pattern = '{PATTERN}' and a table [codes] with lines "
            'such as amu = "amusement".'
        ) from None
    return pattern, CODES | codes


def _read_named(place: Path, options: DataOptions) -> Contents | None:
    videos = dict(walk(place, only=VIDEO_SUFFIXES))
    settings = child(place, SETTINGS)
    if not settings and _lies_deeper(place, videos):
        return None
    pattern, codes = _settings(settings)
    matches = {name: m for name, file in videos.items() if (m := pattern.search(file.stem))}
    if settings and not matches:
        raise DataError(f"{settings}: no video's name fits {pattern.pattern}. Correct it.")
    if not matches:
        return None
    records = []
    for name, match in matches.items():
        if (code := match["code"].lower()) not in codes:
            raise DataError(
                f"{videos[name]}: '{code}' is no known emotion code. Name it in "
                f'{place / SETTINGS}, as a line {code} = "NAME" under [codes].'
            )
        inputs = {"image": VideoFile(videos[name])}
        records.append(Record(name, Target(codes[code]), inputs, group=match["actor"].lower()))
    used = sorted({match["code"].lower() for match in matches.values()})
    table = ", ".join(f"{code}={codes[code]}" for code in used)
    notices = []
    if others := [name for name in videos if name not in matches]:
        message = (
            f"Left out {counted(len(others), 'video')} whose name does not fit {pattern.pattern}: "
            f"{some(others, 3)}. {SETTINGS} can give another pattern."
        )
        notices.append(Notice("files-skipped", message))
    return Contents(records, notices, f"{pattern.pattern} with {table}")


def _lies_deeper(place: Path, videos: Iterable[str]) -> bool:
    """In a wrapper folder, which may hold settings or a manifest, or in class folders."""
    wrapped = len(subfolders(place)) == 1 and all("/" in name for name in videos)
    names = [folder.name for top in (place, *subfolders(place)) for folder in subfolders(top)]
    return wrapped or any(is_emotion(name) or canonical(name) in CODES.values() for name in names)


def _actor(record: Record) -> str | None:
    """In class folders: the two digits that start a name, else the folder below the class."""
    *folders, file = below_class(record)
    found = re.match(PATTERN, file, re.IGNORECASE)
    return found["actor"] if found else folders[0].lower() if folders else None


_MANIFEST, _FOLDERS = documented_layouts(
    "'path', 'label' and 'subject'", "<class>/<actor>/*.avi, or <class>/01amu*.avi", _actor
)

GEMEP = Reader(
    name="gemep",
    generic=True,
    title="GEMEP",
    obtain="From the Swiss Center for Affective Sciences (unige.ch/cisa/gemep), by agreement.",
    layouts=(
        _MANIFEST,
        Layout("named videos", f"01amu*.avi, or other names by a {SETTINGS}", _read_named),
        _FOLDERS,
    ),
    cropped=False,
)
