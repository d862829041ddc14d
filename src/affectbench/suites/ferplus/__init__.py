"""FER2013's images under FER+'s majority votes."""

from collections.abc import Sequence
from dataclasses import replace

from affectbench.benchmarks.base import Arrangement, Benchmark
from affectbench.benchmarks.fer2013_protocols import (
    CONTEST_PARTS,
    CONTEST_SPLIT,
    PRIVATE_TEST_NAMES,
)
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.fer2013 import CSV_PACKAGING
from affectbench.suites.ferplus.ferplus import CLASSES, COUNTS

# Unrelated rows agree on about a fifth of the labels.
_LEAST_AGREEMENT = 0.35


def _relabel(datasets: Sequence[Dataset], options: DataOptions, trains: bool) -> Arrangement:
    images, votes = datasets
    if images.packaging != CSV_PACKAGING:
        raise InputError(
            f"FER+'s votes follow the rows of fer2013.csv, and {images.location} "
            f"({images.packaging}) has no such rows to join them to. Point --data at fer2013.csv "
            "or icml_face_data.csv."
        )
    if [record.split for record in images.records] != [record.split for record in votes.records]:
        raise InputError(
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
    raise InputError(
        f"Only {agreement:.0%} of FER+'s labels agree with those of {images.location}. Its rows "
        "seem to be in another order, which makes the score meaningless. Use the original file."
    )


MAJORITY = Benchmark(
    id="ferplus/majority",
    title="FER2013 under FER+'s majority votes, eight classes",
    datasets=("fer2013", "ferplus"),
    classes=CLASSES,
    split="images with a majority: train on Training, validate on PublicTest, test on PrivateTest",
    arrange=_relabel,
    counts={part: COUNTS[split] for part, split in CONTEST_PARTS.items()},
    train_splits=("fer2013:train", "fer2013:public_test"),
    test_splits=PRIVATE_TEST_NAMES,
    paper="Barsoum et al. 2016",
    departures=(
        "Votes come from fer2013new.csv (3,153 test images). The authors' trainer reads their "
        "label.csv files, whose votes differ a little (3,137).",
    ),
)
