"""GEMEP: acted clips whose file names hold the actor and the emotion."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from affectbench.core.emotions import canonical, is_emotion
from affectbench.core.errors import InputError, counted, some
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import child, subfolders, walk
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.video import VideoFile
from affectbench.suites.emersk.documented import below_class, documented_layouts
from affectbench.tables.formats import read_text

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
        raise InputError(
            f"{file}: {error}. It takes pattern = '{PATTERN}' and a table [codes] with lines "
            'such as amu = "amusement".'
        ) from None
    return pattern, CODES | codes


def _read_named(place: Path, options: DataOptions) -> Contents | None:
    videos = {name: file for name, file in walk(place) if file.suffix.lower() in VIDEO_SUFFIXES}
    settings = child(place, SETTINGS)
    if not settings and _lies_deeper(place, videos):
        return None
    pattern, codes = _settings(settings)
    matches = {name: m for name, file in videos.items() if (m := pattern.search(file.stem))}
    if settings and not matches:
        raise InputError(f"{settings}: no video's name fits {pattern.pattern}. Correct it.")
    if not matches:
        return None
    records = []
    for name, match in matches.items():
        if (code := match["code"].lower()) not in codes:
            raise InputError(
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

READER = Reader(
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
