"""FER GiMeFive: the authors' blend of RAF-DB, FER2013, AffectNet, CK+ and TFEID."""

from pathlib import Path

from affectbench.core.options import DataOptions
from affectbench.datasets.folders import child, subfolders
from affectbench.datasets.gimefive_layout import CLASSES, PACKAGING, read_flat_folders
from affectbench.datasets.reader import Contents, Layout, Reader

# Counted in the authors' files. The paper's table swaps AffectNet's happiness and sadness.
COUNTS = {
    "train": dict(zip(CLASSES, (17139, 8619, 9970, 7996, 3729, 7619), strict=True)),
    "validation": dict.fromkeys(CLASSES, 100),
    "test": dict(zip(CLASSES, (2959, 1160, 1725, 1120, 271, 1098), strict=True)),
}


def _read(place: Path, options: DataOptions) -> Contents | None:
    # Kaggle's RAF-DB has label files of the same names, beside class folders.
    test = child(place, "test")
    return read_flat_folders(place, "") if test and not subfolders(test) else None


READER = Reader(
    name="fer-gimefive",
    citation="gimefive",
    title="FER GiMeFive",
    obtain="github.com/werywjw/data. The terms of the five data sets in it apply.",
    layouts=(
        Layout(
            PACKAGING,
            "train/, valid/ and test/ beside {train,valid,test}_labels.csv",
            _read,
            met_real_data=True,
        ),
    ),
)
