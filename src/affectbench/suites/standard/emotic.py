"""EMOTIC: people in photos, each with any of 26 labels and three ratings. And data like it."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from affectbench.benchmarks.base import ALL, Benchmark
from affectbench.benchmarks.custom import of_manifest
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.custom import manifest_reader
from affectbench.datasets.folders import child, given_root
from affectbench.datasets.gold import targets_of
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.kinds.base import GoldTable
from affectbench.kinds.multi_label import MultiLabel, entries
from affectbench.kinds.values.ratings import Dimensions
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageFile
from affectbench.suites.emersk import CAER_S, as_streams
from affectbench.suites.emersk.streams import with_streams
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

LABELS = (
    *("affection", "anger", "annoyance", "anticipation", "aversion", "confidence", "disapproval"),
    *("disconnection", "disquietment", "doubt/confusion", "embarrassment", "engagement", "esteem"),
    *("excitement", "fatigue", "fear", "happiness", "pain", "peace", "pleasure", "sadness"),
    *("sensitivity", "suffering", "surprise", "sympathy", "yearning"),
)
PEOPLE = {"train": 23_266, "validation": 3_315, "test": 7_203}
_FILES = {"train": "train.csv", "validation": "val.csv", "test": "test.csv"}
_HEADERS = ("Index", "Folder", "Filename", "BBox", "Categorical_Labels", "Continuous_Labels")
_KINDS = (MultiLabel(LABELS), Dimensions())
_OWN_KINDS = (MultiLabel(), Dimensions())
_METRICS = ("map", "mae", *(f"mae_{name}" for name in Dimensions.names))


def _numbers(table: Table, key: str, count: int) -> list[pl.Series]:
    """The entries of a column of lists, each as a column."""
    lists = pl.Series([entries(cell) for cell in table.filled(key)], dtype=pl.List(pl.String))
    table.refuse(
        lists.list.len() != count,
        lambda _: f"'{table.headers[key]}' is no list of {count} numbers. Restore the file.",
    )
    return [table.with_columns({key: lists.list.get(n)}).numbers(key) for n in range(count)]


def _records(table: Table, split: str, place: Path, options: DataOptions) -> Iterator[Record]:
    """A few boxes occur twice, so only its row's index tells a person apart."""
    ids = f"{split}/" + table.filled("index")
    table.refuse_repeats(ids, "index", "Restore the file.")
    rated = dict(zip(Dimensions.names, _numbers(table, "continuous_labels", 3), strict=True))
    columns = {"gold": "categorical_labels"} | {name: name for name in rated}
    targets = targets_of(GoldTable(table.with_columns(rated), columns, _KINDS, options).read())
    paths = (table.filled("folder") + "/" + table.filled("filename")).to_list()
    near = [
        root for folder in (place, place.absolute().parent) for root in (folder, folder / "emotic")
    ]
    roots = [given_root(options.image_root)] if options.image_root else near
    root = next((r for r in roots if any((r / path).exists() for path in paths[:20])), roots[0])
    boxes = zip(*(edge.round().cast(pl.Int64) for edge in _numbers(table, "bbox", 4)), strict=True)
    about = {key: table.text(key).to_list() for key in ("gender", "age") if table.has(key)}
    for row, (name, path, box) in enumerate(zip(ids, paths, boxes, strict=True)):
        inputs = {"image": Cropped(ImageFile(root / path), box)}
        metadata = {key: cells[row] for key, cells in about.items() if cells[row]}
        yield Record(name, targets[row], inputs, split, path, path=path, metadata=metadata)


def _read(place: Path, options: DataOptions) -> Contents | None:
    place = place.parent if place.name in _FILES.values() else place
    place = child(place, "emotic_pre") or place
    files = {split: file for split, name in _FILES.items() if (file := child(place, name))}
    tables = {split: read_table(file, _HEADERS) for split, file in files.items()}
    if not any(table.has("categorical_labels") for table in tables.values()):
        return None
    parts = (_records(t.needing(*_HEADERS), split, place, options) for split, t in tables.items())
    return Contents([record for part in parts for record in part])


READER = Reader(
    name="emotic",
    title="EMOTIC",
    obtain=(
        "Ask its authors (Kosti et al. 2020), and turn Annotations.mat into CSV files with "
        "github.com/Tandon-A/emotic. Research use."
    ),
    layouts=(
        Layout(
            "CSV files",
            "emotic_pre/{train,val,test}.csv, and emotic/<Folder>/<Filename>",
            _read,
            met_real_data=True,
            takes_image_root=True,
        ),
    ),
    cropped=False,
)

EMOTIC = Benchmark(
    id="standard/emotic",
    title="EMOTIC, 26 labels and three dimensions",
    task=CAER_S[0].task,
    datasets=("emotic",),
    kinds=_KINDS,
    split="the official train, validation and test splits",
    arrange=OfficialSplit(validation=("validation",)),
    prepare=with_streams,
    on_request=("faces",),
    input=CAER_S[0].input,
    counts={split: {ALL: count} for split, count in PEOPLE.items()},
    train_splits=("emotic:train", "emotic:validation"),
    test_splits=("emotic:test",),
    metrics=_METRICS,
    headline="map",
    departures=(
        "The dimensions' errors are on the scale from 1 to 10. Papers that divide it by 10 report "
        "a tenth of them.",
    ),
)

OWN_READER = manifest_reader("custom-multi-label", "a list such as a;b as 'gold'", _OWN_KINDS)
_OWN = of_manifest("multi-label", "with several labels per sample", _METRICS, kinds=_OWN_KINDS)
OWN_DATA = (_OWN, as_streams(_OWN, "with several labels each"))
