"""GiMeFive: six emotions, without neutral, in still faces."""

from functools import partial

from affectbench.benchmarks.base import Benchmark, add_counts
from affectbench.benchmarks.fer2013_protocols import PRIVATE_TEST_NAMES
from affectbench.benchmarks.official_splits import OfficialSplit, WithOwnCounts
from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.core.published import Published
from affectbench.datasets import fer2013, raf_db
from affectbench.datasets.gimefive_layout import CLASSES, PACKAGING
from affectbench.suites.gimefive import fer_gimefive

PAPER = "Wang and Kawka 2024, arXiv:2402.15662"
INPUT = ImageSpec((64, 64), "gray3", mean=IMAGENET_MEAN, std=IMAGENET_STD)

# Test accuracy in percent on RAF-DB, FER2013 and the combined set.
_TABLE = {
    "GiMeFive": (86.5, 67.5, 75.3),
    "GiMeFive, no block dropout": (83.1, 65.6, None),
    "GiMeFive with squeeze-and-excitation, no block dropout": (81.7, None, None),
    "Baseline": (80.6, 64.1, None),
    "ResNet-18": (81.3, 64.7, 72.4),
    "ResNet-34": (83.7, 67.1, 70.8),
    "VGG": (83.3, 49.4, 53.7),
}
# By the authors' logs, each of the others is its run's best test epoch.
_UNTRACED = (67.5, 80.6, 81.7)
_BEST_TEST_EPOCH = (
    "By the authors' logs, 14 of their 17 figures are a run's best test epoch, up to 2.9 points "
    "above its best validation epoch. They are comparable only under --select oracle."
)
_NO_TEST_FLIP = "Test images are never flipped at random, as they are in the authors' script."
_CARVED_VALIDATION = (
    "The authors stop early on 600 images from another source. Here validation data is carved "
    "from the training split, and --select oracle trains on all of it."
)


def _published(column: int) -> tuple[Published, ...]:
    caveats = dict.fromkeys(_UNTRACED, "its authors' logs don't show how its epoch was chosen")
    return tuple(
        Published(method, "accuracy", round(percent / 100, 3), PAPER, caveats.get(percent), True)
        for method, row in _TABLE.items()
        if (percent := row[column])
    )


_FER2013_COUNTS = {
    "train": add_counts(CLASSES, fer2013.COUNTS["train"]),
    "test": add_counts(CLASSES, fer2013.COUNTS["public_test"], fer2013.COUNTS["private_test"]),
}
# The authors' own copy lacks two training images, and is as official as the full set.
_AUTHORS_TRAIN = _FER2013_COUNTS["train"] | {"happiness": 7214, "anger": 3994}


_gimefive = partial(Benchmark, classes=CLASSES, input=INPUT, paper=PAPER, citation="gimefive")

FER2013 = _gimefive(
    id="gimefive/fer2013",
    title="FER2013 without neutral, both test parts",
    datasets=("fer2013",),
    split="train on Training, test on PublicTest and PrivateTest together",
    arrange=WithOwnCounts(
        OfficialSplit(test=("public_test", "private_test", "test"), without=("neutral",)),
        (PACKAGING,),
        _FER2013_COUNTS | {"train": _AUTHORS_TRAIN},
    ),
    counts=_FER2013_COUNTS,
    train_splits=("fer2013:train",),
    test_splits=(*PRIVATE_TEST_NAMES, "fer2013:public_test", "fer2013:validation"),
    published=_published(1),
    departures=(
        "The official training split has 23,744 such images. The paper counts 23,743, and its "
        "authors' folders hold 23,742.",
        "The authors work on a copy re-encoded at 64×64, on which a model scores a little "
        "differently. The result names the packaging.",
        _BEST_TEST_EPOCH,
        _CARVED_VALIDATION,
        _NO_TEST_FLIP,
    ),
)

RAF_DB = _gimefive(
    id="gimefive/raf-db",
    title="RAF-DB basic without neutral, aligned faces",
    datasets=("raf-db",),
    split="the official train and test splits",
    arrange=OfficialSplit(without=("neutral",)),
    counts={part: add_counts(CLASSES, counts) for part, counts in raf_db.COUNTS.items()},
    train_splits=("raf-db:train",),
    test_splits=("raf-db:test",),
    published=_published(0),
    departures=(_BEST_TEST_EPOCH, _CARVED_VALIDATION, _NO_TEST_FLIP),
)

COMBINED = _gimefive(
    id="gimefive/combined",
    title="FER GiMeFive: five data sets blended by the authors",
    datasets=("fer-gimefive",),
    split="the authors' split: test on RAF-DB's and FER2013's test images together",
    arrange=OfficialSplit(validation=("validation",)),
    counts=fer_gimefive.COUNTS,
    train_splits=("fer-gimefive:train", *FER2013.train_splits, *RAF_DB.train_splits),
    test_splits=("fer-gimefive:test", *FER2013.test_splits, *RAF_DB.test_splits),
    published=_published(2),
    departures=(
        "The counts are those of the authors' files, with 55,072 training images. The paper's "
        "table has one more, and swaps the happiness and sadness images taken from AffectNet.",
        _BEST_TEST_EPOCH,
        _NO_TEST_FLIP,
    ),
)
