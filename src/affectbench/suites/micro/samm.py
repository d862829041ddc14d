"""SAMM: 159 clips of 29 subjects at 200 frames a second."""

from affectbench.datasets.flow_pictures import flow_layout
from affectbench.datasets.micro_sheet import Release, clip_reader
from affectbench.datasets.reader import Layout

COUNTS = {
    "anger": 57,
    "contempt": 12,
    "happiness": 26,
    "other": 26,
    "surprise": 15,
    "disgust": 9,
    "fear": 8,
    "sadness": 6,
}
_RELEASE = Release(r"\d+_\d+_\d+", "{:03}", tuple(COUNTS))

READER = clip_reader(
    "samm",
    "SAMM",
    "Ask its authors at Manchester Metropolitan University.",
    flow_layout(r"\d+", "_"),
    Layout(
        "SAMM",
        "SAMM_Micro_FACS_Codes_v2.xlsx, and 006/<Filename>/006_05562.jpg",
        _RELEASE.read,
        met_real_data=True,
        takes_image_root=True,
    ),
)
