"""DISFA: an intensity per frame for twelve action units. From intensity 2 a unit is present."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from affectbench.core.action_units import Units, unit_name
from affectbench.core.errors import AmbiguousError, DataError
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Source, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.folders import child, files_in, subfolders, walk
from affectbench.datasets.frames import (
    Frames,
    find_frames,
    frame_numbers,
    missing_notices,
    parts_by_subject,
    whole_numbers,
)
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.video import FrameFile, VideoFrame
from affectbench.tables.reading import read_table

UNITS = (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26)
FRAMES = 130_814
PARTS = parts_by_subject(
    [
        [f"SN{number:03}" for number in numbers]
        for numbers in (
            (1, 2, 9, 10, 16, 26, 27, 30, 32),
            (6, 11, 12, 13, 18, 21, 24, 28, 31),
            (3, 4, 5, 7, 8, 17, 23, 25, 29),
        )
    ]
)
_PRESENT_FROM = 2
_FRAME_FOLDER = re.compile(r"(?i)(?:^|/)(?:LeftVideo)?(SN\d{3})(?:_comp|_aligned)*$")
_SUBJECT = re.compile(r"(?i)SN\d{3}")

# For each subject, the target of each frame number.
_Labels = dict[str, dict[int, Target]]
# From a frame's intensities, in the order of UNITS.
_Gold = Callable[[tuple[int, ...]], Target]


def _label_folders(place: Path) -> list[Path]:
    root = child(place, "ActionUnit_Labels")
    if root is None:
        return []
    root = child(root, "ActionUnit_Labels") or root
    return [folder for folder in subfolders(root) if _SUBJECT.fullmatch(folder.name)]


@cache
def _presence(levels: tuple[int, ...]) -> Target:
    units = frozenset(unit for unit, k in zip(UNITS, levels, strict=True) if k >= _PRESENT_FROM)
    return Target(action_units=Units(units))


@cache
def _intensities(levels: tuple[int, ...]) -> Target:
    return Target(values={unit_name(unit): float(k) for unit, k in zip(UNITS, levels, strict=True)})


def _read_subject(folder: Path, gold: _Gold) -> dict[int, Target]:
    if folder.name.upper() not in PARTS:
        raise DataError(f"{folder} is none of DISFA's 27 subjects. Remove it, or use custom/au.")
    files = {file.name.lower(): file for file in files_in(folder)}
    coded: list[dict[int, int]] = []
    for unit in UNITS:
        name = f"{folder.name}_au{unit}.txt"
        table = read_table(files.get(name.lower(), folder / name), names=("frame", "intensity"))
        numbers = frame_numbers(table, "frame")
        if 0 in numbers:
            raise table.error(numbers.index(0), "DISFA counts frames from 1. Restore the file.")
        levels = whole_numbers(table, "intensity", range(6))
        coded.append(dict(zip(numbers, levels, strict=True)))
        if odd := coded[0].keys() ^ coded[-1].keys():
            raise DataError(
                f"Only one of {table.path} and {folder.name}_au{UNITS[0]}.txt has frame "
                f"{min(odd)}. Restore both files."
            )
    return {n: gold(tuple(unit[n] for unit in coded)) for n in sorted(coded[0])}


def _read_labels(folders: list[Path], gold: _Gold) -> _Labels:
    return {folder.name.upper(): _read_subject(folder, gold) for folder in folders}


def _labelled_frames(labels: _Labels) -> Iterator[tuple[str, int]]:
    return ((subject, number) for subject, targets in labels.items() for number in targets)


def _record(
    labels: _Labels, subject: str, number: int, image: Source, path: str | None = None
) -> Record:
    # Not `SN001/1`, which is also the stem of the second frame where files count from 0.
    name, target = f"{subject}:{number}", labels[subject][number]
    return Record(name, target, {"image": image}, PARTS[subject], subject, path=path)


def _first_file_number(place: Path, frames: Frames, labels: _Labels) -> int:
    """0 or 1, for the whole copy: told by a file 0, or by a file with the last label's number."""
    ends = {s: (min(frames[s]), max(frames[s]), max(labels[s])) for s in labels if s in frames}
    from_zero = [subject for subject, (first, _, _) in ends.items() if first == 0]
    from_one = [s for s, (first, last, labelled) in ends.items() if first and last >= labelled]
    if from_zero and from_one:
        raise DataError(
            f"{place}: the frames of {from_zero[0]} count from 0, and those of {from_one[0]} "
            "from 1. Number all subjects alike."
        )
    if not from_zero and not from_one:
        raise AmbiguousError(
            f"{place}: can't tell whether the frames count from 0 or from 1, since no subject has "
            "a frame 0 or the frame with its last label's number. Extract every frame, or move "
            "the frames away to read the videos."
        )
    start = 0 if from_zero else 1
    for subject, (_, last, labelled) in ends.items():
        # SN010 has one label fewer than the others, so one frame to spare is allowed.
        if last - start > labelled:
            raise DataError(
                f"{frames[subject][last]} lies beyond the {labelled:,} labelled frames of "
                f"{subject}. Extract each frame once, at the video's own rate."
            )
    return start


def _read_extracted(
    gold: _Gold, place: Path, options: DataOptions, *, labels_alone: bool = False
) -> Contents | None:
    folders = _label_folders(place)
    frames = find_frames(place, _FRAME_FOLDER) if folders and not labels_alone else {}
    if not (folders and (frames or labels_alone)):
        return None
    labels = _read_labels(folders, gold)
    start = _first_file_number(place, frames, labels) if frames else 1
    records, missing = [], []
    for subject, number in _labelled_frames(labels):
        file = frames.get(subject, {}).get(number - 1 + start)
        image = FrameFile(file or place / subject / f"frame {number}")
        in_video = f"LeftVideo{subject}_comp.avi#{number - 1}"
        path = f"{file.parent.name}/{file.name}" if file else in_video
        records.append(_record(labels, subject, number, image, path))
        if file is None:
            missing.append(records[-1].id)
    return Contents(records, missing_notices(missing, frames))


def _videos(place: Path, side: str) -> Mapping[str, Path]:
    folder = child(place, f"Videos_{side}Camera", f"Video_{side}Camera")
    videos: dict[str, Path] = {}
    for _, file in walk(folder, only=VIDEO_SUFFIXES) if folder else ():
        if subject := _SUBJECT.search(file.name):
            first = videos.setdefault(subject[0].upper(), file)
            if first is not file:
                raise AmbiguousError(f"{first} and {file} are videos of one subject. Remove one.")
    return videos


def _read_videos(gold: _Gold, side: str, place: Path, options: DataOptions) -> Contents | None:
    folders = _label_folders(place)
    if not folders or not (videos := _videos(place, side)):
        return None
    labels = _read_labels(folders, gold)
    files = {s: videos.get(s, place / f"{side}Video{s}_comp.avi") for s in labels}
    records = [
        _record(labels, s, n, VideoFrame(files[s], n - 1), f"{files[s].name}#{n - 1}")
        for s, n in _labelled_frames(labels)
    ]
    missing = [record.id for record in records if record.group not in videos]
    return Contents(records, missing_notices(missing, videos))


def _layouts(gold: _Gold) -> tuple[Layout, ...]:
    return (
        Layout(
            "official labels, extracted frames",
            "ActionUnit_Labels/SN001/SN001_au1.txt, and SN001/<number>.png below the same folder",
            partial(_read_extracted, gold),
        ),
        Layout(
            "official labels, left camera's videos",
            "ActionUnit_Labels/ and Videos_LeftCamera/",
            partial(_read_videos, gold, "Left"),
        ),
        Layout(
            "official labels, right camera's videos",
            "ActionUnit_Labels/ and Video_RightCamera/",
            partial(_read_videos, gold, "Right"),
        ),
        Layout(
            "official labels alone",
            "ActionUnit_Labels/, for `score`",
            partial(_read_extracted, gold, labels_alone=True),
            met_real_data=True,
        ),
    )


READER = Reader(
    name="disfa",
    title="DISFA",
    obtain="Ask its authors (Mavadati et al. 2013, University of Denver). Research use.",
    layouts=(*_layouts(_presence), facial_r1_lines.layout("disfa")),
    cropped=False,
)
INTENSITY_READER = replace(READER, layouts=_layouts(_intensities))
