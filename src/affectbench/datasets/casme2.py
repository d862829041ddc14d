"""CASME II: 255 clips of 26 subjects at 200 frames a second."""

from affectbench.datasets.micro_sheet import Release, clip_reader
from affectbench.datasets.reader import Layout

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

READER = clip_reader(
    "casme2",
    "CASME II",
    "Ask its authors at the Institute of Psychology, Chinese Academy of Sciences.",
    Layout(
        "CASME II",
        "CASME2-coding-20140508.xlsx, and sub01/<Filename>/img46.jpg or, cropped, reg_img46.jpg",
        _RELEASE.read,
    ),
)
