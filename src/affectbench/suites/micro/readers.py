"""The readers of CASME II, SAMM and SMIC."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from affectbench.core.clips import MarkedClip
from affectbench.core.emotions import canonical
from affectbench.core.errors import DataError
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.footage import NoFootage, find_clips, one_copy
from affectbench.datasets.reader import Contents, Layout
from affectbench.suites.micro.sheets import Release, clip_reader, flow_layout

# CASME II: 255 clips of 26 subjects at 200 frames a second.
CASME2_COUNTS = {
    "disgust": 63,
    "happiness": 32,
    "others": 99,
    "repression": 27,
    "surprise": 25,
    "sadness": 7,
    "fear": 2,
}
# A clip's name is that of its stimulus, and repeats across subjects.
_CASME2 = Release(
    r"EP\d+.*", "sub{:02}", tuple(CASME2_COUNTS), lambda subject, name: f"{subject}/{name}"
)
# The only clips whose emotion differs between the sheet's two editions. The counts are the first's.
RELABELLED = ("sub24/EP07_01", "sub24/EP07_04f", "sub24/EP10_03")
_EDITIONS = {"sadness": "2014 (20140508)", "surprise": "2019 (20190701)"}


def _edition(contents: Contents) -> Notice:
    """Told by the labels, as sheets get renamed."""
    labels = {record.id: record.target.label for record in contents.records}
    clips = ", ".join(RELABELLED)
    for label, edition in _EDITIONS.items():
        if all(labels.get(clip) == label for clip in RELABELLED):
            message = f"CASME II's sheet is the edition of {edition}, in which {clips} are {label}."
            return Notice("edition", message, "note")
    message = (
        f"The edition of CASME II's sheet is unknown: {clips} are neither all sadness, as in 2014, "
        "nor all surprise, as in 2019."
    )
    return Notice("edition", message, "note")


def _read_casme2(place: Path, options: DataOptions) -> Contents | None:
    read = _CASME2.read(place, options)
    return read and replace(read, notices=[*read.notices, _edition(read)])


CASME2 = clip_reader(
    "casme2",
    "CASME II",
    "Ask its authors at the Institute of Psychology, Chinese Academy of Sciences.",
    flow_layout(r"sub\d+", "/"),
    Layout(
        "CASME II",
        "CASME2-coding-<date>.xlsx, and sub01/<Filename>/img46.jpg or, cropped, reg_img46.jpg",
        _read_casme2,
        met_real_data=True,
        takes_image_root=True,
    ),
)


# SAMM: 159 clips of 29 subjects at 200 frames a second.
SAMM_COUNTS = {
    "anger": 57,
    "contempt": 12,
    "happiness": 26,
    "other": 26,
    "surprise": 15,
    "disgust": 9,
    "fear": 8,
    "sadness": 6,
}
_SAMM = Release(r"\d+_\d+_\d+", "{:03}", tuple(SAMM_COUNTS))

SAMM = clip_reader(
    "samm",
    "SAMM",
    "Ask its authors at Manchester Metropolitan University.",
    flow_layout(r"\d+", "_"),
    Layout(
        "SAMM",
        "SAMM_Micro_FACS_Codes_v2.xlsx, and 006/<Filename>/006_05562.jpg",
        _SAMM.read,
        met_real_data=True,
        takes_image_root=True,
    ),
)


# SMIC's high-speed part: 164 clips of 16 subjects at 100 frames a second, without apexes.
SMIC_COUNTS = {"negative": 70, "positive": 51, "surprise": 43}

_CLIP_FOLDER = re.compile(r"(?i)([^/]*)/(s\d+)/micro/([^/]+)/[^/]+$")
_OTHER_CAMERAS = ("nir", "vis")


def _padded(name: str) -> str:
    """Copies write `s3_ne_03` or `s03_ne_03`."""
    return re.sub(r"(?i)^s(\d+)", lambda number: f"s{int(number[1]):02}", name)


def _read_smic(place: Path, options: DataOptions) -> Contents | None:
    found = defaultdict(list)
    for clip in find_clips(place.absolute()):
        named = _CLIP_FOLDER.search(clip.place.as_posix())
        if named and named[1].lower() not in _OTHER_CAMERAS:
            found[_padded(clip.place.name)].append(clip)
    records = []
    for name, files in zip(found, one_copy(list(found.values()), options.detect), strict=True):
        # A clip that only the other copy has is still a sample, whose frames are lost.
        folder = (files or found[name][0]).place
        if (label := canonical(folder.parent.name)) not in SMIC_COUNTS:
            raise DataError(
                f"{folder.parent} is no class of SMIC ({', '.join(SMIC_COUNTS)}). Move it."
            )
        footage = files.footage if files else NoFootage(name)
        inputs = {"clip": MarkedClip(footage, aligned=bool(files and files.aligned))}
        subject, unpadded = _padded(folder.parents[2].name), re.sub(r"^s0", "s", name)
        records.append(Record(name, Target(label), inputs, group=subject, path=unpadded))
    return Contents(records) if records else None


_EXTENDED = Release(r"s\d+_[a-z]+_\d+", "s{:02}", tuple(SMIC_COUNTS), lambda _, name: _padded(name))

SMIC = clip_reader(
    "smic",
    "SMIC",
    "Ask its authors at the University of Oulu.",
    flow_layout(r"s\d+", "_"),
    Layout("SMIC-HS", "HS/s1/micro/<emotion>/<clip>/ with numbered frames", _read_smic),
    Layout(
        "SMIC-E, first events only",
        "a sheet with Subject, Filename, OnsetF, OffsetF and Emotion, and <Filename>/ below it",
        # Its workbook has a like sheet for the visual camera.
        lambda place, options: _EXTENDED.read(place, replace(options, sheet=options.sheet or "HS")),
        met_real_data=True,
        takes_image_root=True,
    ),
)
