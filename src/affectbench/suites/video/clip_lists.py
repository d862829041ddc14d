"""DFEW, FERV39k and MAFW list their clips in label files, and keep each as frames or a video."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from affectbench.core.clips import MarkedClip
from affectbench.core.emotions import BASIC_SEVEN, as_code
from affectbench.core.errors import DataError, NotFoundError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import descend, given_root, subfolders
from affectbench.datasets.footage import (
    ClipFiles,
    FrameFolder,
    NoFootage,
    clips_of_rows,
    labels_only,
    one_copy,
)
from affectbench.datasets.frames import whole_numbers
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

FOLDS = ("1", "2", "3", "4", "5")


def required(folder: Path, *names: str) -> Path:
    if found := descend(folder, *names):
        return found
    raise NotFoundError(f"{folder.joinpath(*names)} is missing. Restore it from the data set.")


def headed_table(file: Path, *columns: str) -> Table:
    return read_table(file, columns).needing(*columns)


def clip_numbers(table: Table, column: str) -> pl.Series:
    """Five digits, as in the frames' folders, also after a spreadsheet has dropped the zeros."""
    names = table.filled(column)
    numbers = names.str.extract(r"(?i)^0*([0-9]{1,9})(?:\.0|\.mp4)?$")
    table.refuse(
        numbers.is_null(), lambda row: f"'{names[row]}' is no clip's number. Restore the row."
    )
    return numbers.str.zfill(5)


Listed = tuple[Table, pl.Series, pl.Series, str]


def listed_records(lists: Iterable[Listed], role: str) -> list[Record]:
    """From each table with its clips, their classes, and its `role`: a split or a fold."""
    records, seen = [], dict[str, tuple[Table, int]]()
    for table, names, labels, part in lists:
        for row, (name, label) in enumerate(zip(names, labels, strict=True)):
            first, first_row = seen.setdefault(name, (table, row))
            if first is not table or first_row != row:
                raise table.error(
                    row, f"the clip {name} is in {first.where(first_row)} too. Restore the files."
                )
            split, fold = (part, None) if role == "split" else (None, part)
            records.append(Record(name, Target(label), {}, split, fold=fold))
    return records


def as_clip(files: ClipFiles) -> MarkedClip:
    """Folders of frames hold faces that somebody has cut out, and videos whole scenes."""
    return MarkedClip(files.footage, aligned=isinstance(files.footage, FrameFolder))


def with_clips(
    records: Sequence[Record], place: Path, options: DataOptions, usual: Sequence[str] = ()
) -> Contents:
    """Clips are sought under --image-root, else the first `usual` folder, else all of `place`."""
    present = (descend(place, *folder.split("/")) for folder in usual)
    root = given_root(options.image_root or next(filter(None, present), place))
    ids = [record.id for record in records]
    found = one_copy(clips_of_rows(root, ids, [""] * len(ids)), None)
    absent = [name for name, files in zip(ids, found, strict=True) if files is None]
    if len(absent) == len(ids):
        clips = [MarkedClip(labels_only(root, "the clips"))] * len(ids)
        message = "This copy has labels but no clips: enough to score, not to run a model."
        notices = [Notice("frames-missing", message, "note")]
    else:
        pairs = zip(ids, found, strict=True)
        clips = [as_clip(files) if files else MarkedClip(NoFootage(name)) for name, files in pairs]
        notices = [Notice("read-as", f"The clips are those under {root}.", "note")]
        message = (
            f"No frames and no video for {counted(len(absent), 'listed clip')}: {some(absent, 3)}. "
            "In a run, these count as unreadable."
        )
        notices += [Notice("frames-missing", message, "note")] if absent else []
    both = zip(records, clips, strict=True)
    return Contents([replace(record, inputs={"clip": clip}) for record, clip in both], notices)


# DFEW's single-labelled clips, in the order of their codes. Five test lists hold each once.
DFEW_COUNTS = {
    "happiness": 2_445,
    "sadness": 1_894,
    "neutral": 2_669,
    "anger": 2_173,
    "surprise": 1_469,
    "disgust": 145,
    "fear": 902,
}
_LABELS, _TEST = "EmoLabel_DataSplit", "test(single-labeled)"
_DFEW_FRAMES = ("Clip/clip_224x224", "Clip/jpg_256", "Clip/clip_224x224_16f")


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
        for end in (0, len(DFEW_COUNTS))
    )
    if zero and seven:
        raise DataError(
            f"{zero} has the code 0, and {seven} the code 7. DFEW's codes run from 1 to 7, or in "
            "some copies from 0 to 6. Restore the files, all from one copy."
        )
    if not (zero or seven) and options.codes:
        return options.codes
    if not (zero or seven) and any(code is not None for own in rows for code in own):
        raise DataError(
            f"The lists in {tables[0].path.parent} have neither the code 0 nor 7, so they may "
            "count from 0 or from 1. Use the complete lists, or name the codes with --classes."
        )
    return dict(enumerate(DFEW_COUNTS, 0 if zero else 1))


def _read_dfew(pattern: str, place: Path, options: DataOptions) -> Contents | None:
    folder = descend(place, _LABELS, _TEST) or descend(place, _TEST)
    if not (folder and any(descend(folder, pattern.format(fold)) for fold in FOLDS)):
        return None
    files = (required(folder, pattern.format(fold)) for fold in FOLDS)
    tables = [headed_table(file, "video_name", "label") for file in files]
    codes = _codes(tables, options)
    lists = (
        (
            t,
            clip_numbers(t, "video_name"),
            gold_labels(t, "label", codes, BASIC_SEVEN),
            fold,
        )
        for t, fold in zip(tables, FOLDS, strict=True)
    )
    return with_clips(listed_records(lists, "fold"), place, options, _DFEW_FRAMES)


def _layout(name: str, pattern: str, *, real: bool) -> Layout:
    described = f"{_LABELS}/{_TEST}/{pattern.format('{1..5}')}, and a folder of frames per clip"
    return Layout(name, described, partial(_read_dfew, pattern), real, takes_image_root=True)


DFEW = Reader(
    name="dfew",
    title="DFEW",
    obtain="Ask its authors (Jiang et al. 2020). Research use.",
    layouts=(
        _layout("official", "set_{}.csv", real=False),
        _layout("S2D's copy", "test_set_{}.csv", real=True),
    ),
)


# FERV39k, with all 22 scenes together. A clip is named `scene/class/number`.
_ORDER = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
FERV39K_COUNTS = {
    "train": dict(zip(_ORDER, (5_906, 1_833, 1_680, 5_854, 7_790, 5_523, 2_502), strict=True)),
    "test": dict(zip(_ORDER, (1_487, 467, 431, 1_473, 1_958, 1_393, 638), strict=True)),
}
_FERV39K_FRAMES = "2_ClipsforFaceCrop"


def _contents(
    folder: Path,
    pattern: str,
    read: Callable[[Path], tuple[Table, pl.Series]],
    place: Path,
    options: DataOptions,
) -> Contents:
    files = {"test": required(folder, pattern.format("test"))}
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
    records = listed_records(lists, "split")
    records = [replace(r, metadata={"scene": r.id.partition("/")[0]}) for r in records]
    return with_clips(records, place, options, [_FERV39K_FRAMES])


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
        table = headed_table(file, "path", "id")
        return table, gold_labels(table, "id", codes, BASIC_SEVEN)

    return _contents(index.parent, "{}.csv", read, place, options)


FERV39K = Reader(
    name="ferv39k",
    title="FERV39k",
    obtain="Ask its authors (Wang et al. 2022). Research use.",
    layouts=(
        Layout(
            "official",
            f"4_setups/All_scenes/{{train,test}}_All.csv, and frames under {_FERV39K_FRAMES}/",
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


# MAFW's clips of a single emotion. The lists with captions or compound emotions are not read.
MAFW_COUNTS = {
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


def _read_mafw(place: Path, options: DataOptions) -> Contents | None:
    near = (place, *(folder for folder in subfolders(place) if _SPLIT_FOLDER.search(folder.name)))
    found = (descend(folder, "single", "no_caption") for folder in near)
    if not (folder := next(filter(None, found), None)):
        return None
    lists = []
    for fold in FOLDS:
        file = required(folder, f"set_{fold}", "test.txt")
        table = read_table(file, names=("clip", "label"))
        labels = gold_labels(table, "label", options.codes, tuple(MAFW_COUNTS))
        lists.append((table, clip_numbers(table, "clip"), labels, fold))
    # The lists name videos, and so do predictions that were made from them.
    records = [replace(r, path=f"{r.id}.mp4") for r in listed_records(lists, "fold")]
    return with_clips(records, place, options, ["data/frames"])


MAFW = Reader(
    name="mafw",
    title="MAFW",
    obtain="Ask its authors (Liu et al. 2022). Research use.",
    layouts=(
        Layout(
            "official",
            "[anno/]single/no_caption/set_{1..5}/test.txt, and data/frames/ or the videos",
            _read_mafw,
            met_real_data=True,
            takes_image_root=True,
        ),
    ),
)
