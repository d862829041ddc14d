"""FERV39k, with all 22 scenes together. A clip is named `scene/class/number`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.options import DataOptions
from affectbench.datasets.frames import whole_numbers
from affectbench.datasets.labels import gold_labels
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.suites.video import clip_lists
from affectbench.suites.video.clip_lists import descend
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

_ORDER = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
COUNTS = {
    "train": dict(zip(_ORDER, (5_906, 1_833, 1_680, 5_854, 7_790, 5_523, 2_502), strict=True)),
    "test": dict(zip(_ORDER, (1_487, 467, 431, 1_473, 1_958, 1_393, 638), strict=True)),
}
_FRAMES = "2_ClipsforFaceCrop"


def _contents(
    folder: Path,
    pattern: str,
    read: Callable[[Path], tuple[Table, pl.Series]],
    place: Path,
    options: DataOptions,
) -> Contents:
    files = {"test": clip_lists.required(folder, pattern.format("test"))}
    files |= {"train": train} if (train := descend(folder, pattern.format("train"))) else {}
    lists = []
    for split, file in files.items():
        table, labels = read(file)
        names = table.filled("path").str.replace_all("\\", "/", literal=True)
        table.refuse(
            ~names.str.contains(r"^[^/]+/[^/]+/[^/]+$"),
            lambda _: "this is no clip's name, such as Action/Happy/0015. Restore the row.",
        )
        lists.append((table, names, labels, split))
    records = clip_lists.listed_records(lists, "split")
    records = [replace(r, metadata={"scene": r.id.partition("/")[0]}) for r in records]
    return clip_lists.with_clips(records, place, options, [_FRAMES])


def _read_official(place: Path, options: DataOptions) -> Contents | None:
    def read(file: Path) -> tuple[Table, pl.Series]:
        table = read_table(file, names=("path", "label"))
        return table, gold_labels(table, "label", options.codes, BASIC_SEVEN)

    folder = descend(place, "4_setups", "All_scenes")
    folder = folder or (place if descend(place, "test_All.csv") else None)
    return _contents(folder, "{}_All.csv", read, place, options) if folder else None


def _read_numbered(place: Path, options: DataOptions) -> Contents | None:
    """Copies number the classes differently, so only one that names its codes is read."""
    index = descend(place, "Annotation", "label_index.txt") or descend(place, "label_index.txt")
    if not (index and descend(index.parent, "test.csv")):
        return None
    named = read_table(index, names=("name", "code"))
    names = gold_labels(named, "name", {}, BASIC_SEVEN)
    codes = dict(zip(whole_numbers(named, "code"), names, strict=True))

    def read(file: Path) -> tuple[Table, pl.Series]:
        table = clip_lists.headed_table(file, "path", "id")
        return table, gold_labels(table, "id", codes, BASIC_SEVEN)

    return _contents(index.parent, "{}.csv", read, place, options)


READER = Reader(
    name="ferv39k",
    title="FERV39k",
    obtain="Ask its authors (Wang et al. 2022). Research use.",
    layouts=(
        Layout(
            "official",
            f"4_setups/All_scenes/{{train,test}}_All.csv, and frames under {_FRAMES}/",
            _read_official,
            takes_image_root=True,
        ),
        Layout(
            "S2D's copy",
            "Annotation/{train.csv,test.csv,label_index.txt}, and a folder of frames per clip",
            _read_numbered,
            met_real_data=True,
            takes_image_root=True,
        ),
    ),
)
