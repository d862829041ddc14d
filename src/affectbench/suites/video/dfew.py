"""DFEW's single-labelled clips. Its five test lists hold every clip once."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from affectbench.core.emotions import BASIC_SEVEN, as_code
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.datasets.labels import gold_labels
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.suites.video import clip_lists
from affectbench.suites.video.clip_lists import FOLDS, descend
from affectbench.tables.table import Table

# In the order of their codes.
COUNTS = {
    "happiness": 2_445,
    "sadness": 1_894,
    "neutral": 2_669,
    "anger": 2_173,
    "surprise": 1_469,
    "disgust": 145,
    "fear": 902,
}
_LABELS, _TEST = "EmoLabel_DataSplit", "test(single-labeled)"
_FRAMES = ("Clip/clip_224x224", "Clip/jpg_256", "Clip/clip_224x224_16f")


def _codes(tables: Sequence[Table], options: DataOptions) -> Mapping[int, str]:
    """The release counts from 1 and a common copy from 0. Only the two ends tell them apart.

    Where they do, `--classes` is the model's alone.
    """
    rows = [
        {as_code(cell): row for row, cell in reversed(list(enumerate(table.filled("label"))))}
        for table in tables
    ]
    zero, seven = (
        next((t.where(own[end]) for t, own in zip(tables, rows, strict=True) if end in own), None)
        for end in (0, len(COUNTS))
    )
    if zero and seven:
        raise InputError(
            f"{zero} has the code 0, and {seven} the code 7. DFEW's codes run from 1 to 7, or in "
            "some copies from 0 to 6. Restore the files, all from one copy."
        )
    if not (zero or seven) and options.codes:
        return options.codes
    if not (zero or seven) and any(code is not None for own in rows for code in own):
        raise InputError(
            f"The lists in {tables[0].path.parent} have neither the code 0 nor 7, so they may "
            "count from 0 or from 1. Use the complete lists, or name the codes with --classes."
        )
    return dict(enumerate(COUNTS, 0 if zero else 1))


def _read(pattern: str, place: Path, options: DataOptions) -> Contents | None:
    folder = descend(place, _LABELS, _TEST) or descend(place, _TEST)
    if not (folder and any(descend(folder, pattern.format(fold)) for fold in FOLDS)):
        return None
    files = (clip_lists.required(folder, pattern.format(fold)) for fold in FOLDS)
    tables = [clip_lists.headed_table(file, "video_name", "label") for file in files]
    codes = _codes(tables, options)
    lists = (
        (
            t,
            clip_lists.clip_numbers(t, "video_name"),
            gold_labels(t, "label", codes, BASIC_SEVEN),
            fold,
        )
        for t, fold in zip(tables, FOLDS, strict=True)
    )
    return clip_lists.with_clips(clip_lists.listed_records(lists, "fold"), place, options, _FRAMES)


def _layout(name: str, pattern: str, *, real: bool) -> Layout:
    described = f"{_LABELS}/{_TEST}/{pattern.format('{1..5}')}, and a folder of frames per clip"
    return Layout(name, described, partial(_read, pattern), real, takes_image_root=True)


READER = Reader(
    name="dfew",
    title="DFEW",
    obtain="Ask its authors (Jiang et al. 2020). Research use.",
    layouts=(
        _layout("official", "set_{}.csv", real=False),
        _layout("S2D's copy", "test_set_{}.csv", real=True),
    ),
)
