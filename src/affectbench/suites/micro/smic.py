"""SMIC's high-speed part: 164 clips of 16 subjects at 100 frames a second, without apexes."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from affectbench.core.clips import MarkedClip
from affectbench.core.emotions import canonical
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.clip_files import find_clips, one_copy
from affectbench.datasets.flow_pictures import flow_layout
from affectbench.datasets.footage import NoFootage
from affectbench.datasets.micro_sheet import Release, clip_reader
from affectbench.datasets.reader import Contents, Layout

COUNTS = {"negative": 70, "positive": 51, "surprise": 43}

_CLIP_FOLDER = re.compile(r"(?i)([^/]*)/(s\d+)/micro/([^/]+)/[^/]+$")
_OTHER_CAMERAS = ("nir", "vis")


def _padded(name: str) -> str:
    """Copies write `s3_ne_03` or `s03_ne_03`."""
    return re.sub(r"(?i)^s(\d+)", lambda number: f"s{int(number[1]):02}", name)


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    found = defaultdict(list)
    for clip in find_clips(place.absolute()):
        named = _CLIP_FOLDER.search(clip.place.as_posix())
        if named and named[1].lower() not in _OTHER_CAMERAS:
            found[_padded(clip.place.name)].append(clip)
    records = []
    for name, files in zip(found, one_copy(list(found.values()), options.detect), strict=True):
        # A clip that only the other copy has is still a sample, whose frames are lost.
        folder = (files or found[name][0]).place
        if (label := canonical(folder.parent.name)) not in COUNTS:
            raise InputError(f"{folder.parent} is no class of SMIC ({', '.join(COUNTS)}). Move it.")
        footage = files.footage if files else NoFootage(name)
        inputs = {"clip": MarkedClip(footage, aligned=bool(files and files.aligned))}
        subject, unpadded = _padded(folder.parents[2].name), re.sub(r"^s0", "s", name)
        records.append(Record(name, Target(label), inputs, group=subject, path=unpadded))
    return Contents(records) if records else None


_EXTENDED = Release(r"s\d+_[a-z]+_\d+", "s{:02}", tuple(COUNTS), lambda _, name: _padded(name))

READER = clip_reader(
    "smic",
    "SMIC",
    "Ask its authors at the University of Oulu.",
    flow_layout(r"s\d+", "_"),
    Layout("SMIC-HS", "HS/s1/micro/<emotion>/<clip>/ with numbered frames", _read_folders),
    Layout(
        "SMIC-E, first events only",
        "a sheet with Subject, Filename, OnsetF, OffsetF and Emotion, and <Filename>/ below it",
        # Its workbook has a like sheet for the visual camera.
        lambda place, options: _EXTENDED.read(place, replace(options, sheet=options.sheet or "HS")),
        met_real_data=True,
        takes_image_root=True,
    ),
)
