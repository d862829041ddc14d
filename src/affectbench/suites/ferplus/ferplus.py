"""FER+: ten crowd votes for each row of fer2013.csv. Its records have labels but no images."""

from collections.abc import Sequence
from pathlib import Path

from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.fer2013 import usage_split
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
