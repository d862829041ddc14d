"""CASME II: 255 clips of 26 subjects at 200 frames a second."""

from dataclasses import replace
from pathlib import Path

from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.datasets.flow_pictures import flow_layout
from affectbench.datasets.micro_sheet import Release, clip_reader
from affectbench.datasets.reader import Contents, Layout

COUNTS = {
    "disgust": 63,
    "happiness": 32,
    "others": 99,
    "repression": 27,
    "surprise": 25,
    "sadness": 7,
    "fear": 2,
}
# A clip's name is that of its stimulus, and repeats across subjects.
_RELEASE = Release(r"EP\d+.*", "sub{:02}", tuple(COUNTS), lambda subject, name: f"{subject}/{name}")
# The only clips whose emotion differs between the sheet's two editions. COUNTS are the first's.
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


def _read(place: Path, options: DataOptions) -> Contents | None:
    read = _RELEASE.read(place, options)
    return read and replace(read, notices=[*read.notices, _edition(read)])


READER = clip_reader(
    "casme2",
    "CASME II",
    "Ask its authors at the Institute of Psychology, Chinese Academy of Sciences.",
    flow_layout(r"sub\d+", "/"),
    Layout(
        "CASME II",
        "CASME2-coding-<date>.xlsx, and sub01/<Filename>/img46.jpg or, cropped, reg_img46.jpg",
        _read,
        met_real_data=True,
        takes_image_root=True,
    ),
)
