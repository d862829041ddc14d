"""MAFW's clips of a single emotion. The lists with captions or compound emotions are not read."""

import re
from dataclasses import replace
from pathlib import Path

from affectbench.core.options import DataOptions
from affectbench.datasets.folders import subfolders
from affectbench.datasets.labels import gold_labels
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.suites.video import clip_lists
from affectbench.suites.video.clip_lists import FOLDS, descend
from affectbench.tables.reading import read_table

COUNTS = {
    "anger": 1_390,
    "disgust": 639,
    "fear": 625,
    "happiness": 1_242,
    "neutral": 1_138,
    "sadness": 1_470,
    "surprise": 1_072,
    "contempt": 236,
    "anxiety": 916,
    "helplessness": 262,
    "disappointment": 182,
}
# Under any other name the folder may be the data set's own, with other data sets' clips beside it.
_SPLIT_FOLDER = re.compile(r"(?i)anno|label|split|train")


def _read(place: Path, options: DataOptions) -> Contents | None:
    near = (place, *(folder for folder in subfolders(place) if _SPLIT_FOLDER.search(folder.name)))
    found = (descend(folder, "single", "no_caption") for folder in near)
    if not (folder := next(filter(None, found), None)):
        return None
    lists = []
    for fold in FOLDS:
        file = clip_lists.required(folder, f"set_{fold}", "test.txt")
        table = read_table(file, names=("clip", "label"))
        labels = gold_labels(table, "label", options.codes, tuple(COUNTS))
        lists.append((table, clip_lists.clip_numbers(table, "clip"), labels, fold))
    # The lists name videos, and so do predictions that were made from them.
    records = [replace(r, path=f"{r.id}.mp4") for r in clip_lists.listed_records(lists, "fold")]
    return clip_lists.with_clips(records, place, options, ["data/frames"])


READER = Reader(
    name="mafw",
    title="MAFW",
    obtain="Ask its authors (Liu et al. 2022). Research use.",
    layouts=(
        Layout(
            "official",
            "[anno/]single/no_caption/set_{1..5}/test.txt, and data/frames/ or the videos",
            _read,
            met_real_data=True,
            takes_image_root=True,
        ),
    ),
)
