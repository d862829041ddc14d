"""FER2013's images under the majority of FER+'s ten crowd votes for each row of fer2013.csv."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from affectbench.benchmarks.base import Arrangement
from affectbench.benchmarks.fer2013_protocols import CONTEST_PARTS, CONTEST_SPLIT, contest_benchmark
from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.datasets.fer2013 import CSV_PACKAGING, usage_split
from affectbench.datasets.folders import child
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.reading import read_table

CLASSES = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt")
_VOTE_COLUMNS = (*CLASSES, "unknown", "nf")
COUNTS = {
    split: dict(zip(CLASSES, counts, strict=True))
    for split, counts in {
        "train": (8740, 7287, 3149, 3014, 2100, 119, 532, 119),
        "public_test": (1182, 865, 415, 351, 287, 24, 62, 13),
        "private_test": (1090, 893, 396, 384, 273, 18, 83, 16),
    }.items()
}


def majority_label(votes: Sequence[float]) -> str | None:
    """Lone votes are outliers. Of the rest, an emotion needs strictly more than half."""
    kept = [0 if count == 1 else count for count in votes]
    winner = kept.index(max(kept))
    return CLASSES[winner] if 2 * kept[winner] > sum(kept) and winner < len(CLASSES) else None


def _read_votes(place: Path, options: DataOptions) -> Contents | None:
    # Given fer2013.csv itself, the votes may lie beside it.
    folder = place.parent if place.name.lower() in ("fer2013.csv", "icml_face_data.csv") else place
    file = folder if folder.is_file() else child(folder, "fer2013new.csv")
    if file is None:
        return None
    table = read_table(file, ("usage", *_VOTE_COLUMNS)).needing("usage", *_VOTE_COLUMNS)
    for column in _VOTE_COLUMNS:
        table.filled(column)
    splits = table.convert(table.filled("usage"), usage_split)
    votes = zip(*(table.numbers(column) for column in _VOTE_COLUMNS), strict=True)
    # The names skip the rows that FER+ has no image for, so their numbers are not the rows'.
    names = table.names("image_name") if "image_name" in table.headers else [None] * len(splits)
    rows = enumerate(zip(votes, splits, names, strict=True))
    return Contents(
        [
            Record(str(i), Target(majority_label(own)), {}, split, path=name or None)
            for i, (own, split, name) in rows
        ]
    )


READER = Reader(
    name="ferplus",
    also_in=("fer2013",),
    title="FER+",
    obtain="fer2013new.csv from github.com/microsoft/FERPlus. Barsoum et al. 2016, MIT licence.",
    layouts=(
        Layout(
            "fer2013new.csv",
            "votes that join the rows of fer2013.csv, and no other packaging of FER2013",
            _read_votes,
            True,
        ),
    ),
)


# Unrelated rows agree on about a fifth of the labels.
_LEAST_AGREEMENT = 0.35


def _relabel(datasets: Sequence[Dataset], options: DataOptions, trains: bool) -> Arrangement:
    images, votes = datasets
    if images.packaging != CSV_PACKAGING:
        raise DataError(
            f"FER+'s votes follow the rows of fer2013.csv, and {images.location} "
            f"({images.packaging}) has no such rows to join them to. Point --data at fer2013.csv "
            "or icml_face_data.csv."
        )
    if [record.split for record in images.records] != [record.split for record in votes.records]:
        raise DataError(
            f"The {len(images.records):,} rows of {images.location} and the "
            f"{len(votes.records):,} rows of votes differ in number or in their Usage, so they "
            "can't be joined by position. Use both files unchanged."
        )
    pairs = [
        pair for pair in zip(images.records, votes.records, strict=True) if pair[1].target.label
    ]
    named = [replace(row, target=vote.target, path=vote.path) for row, vote in pairs]
    relabelled = replace(images, records=named)
    arrangement = CONTEST_SPLIT([relabelled], options, trains)
    agreement = sum(row.target == vote.target for row, vote in pairs) / len(pairs)
    if agreement >= _LEAST_AGREEMENT:
        return arrangement
    raise DataError(
        f"Only {agreement:.0%} of FER+'s labels agree with those of {images.location}. Its rows "
        "seem to be in another order, which makes the score meaningless. Use the original file."
    )


MAJORITY = contest_benchmark(
    id="ferplus/majority",
    title="FER2013 under FER+'s majority votes, eight classes",
    datasets=("fer2013", "ferplus"),
    classes=CLASSES,
    split="images with a majority: train on Training, validate on PublicTest, test on PrivateTest",
    arrange=_relabel,
    counts={part: COUNTS[split] for part, split in CONTEST_PARTS.items()},
    paper="Barsoum et al. 2016",
    departures=(
        "Votes come from fer2013new.csv (3,153 test images). The authors' trainer reads their "
        "label.csv files, whose votes differ a little (3,137).",
    ),
)
