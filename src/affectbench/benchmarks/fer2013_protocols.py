"""The contest's protocol for FER2013, which several papers share."""

from functools import partial

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.datasets.fer2013 import COUNTS

CONTEST_SPLIT = OfficialSplit(test=("private_test",), validation=("public_test",))
CONTEST_PARTS = {"train": "train", "validation": "public_test", "test": "private_test"}
PRIVATE_TEST_NAMES = ("fer2013:private_test", "fer2013:test", "ferplus:test")

contest_benchmark = partial(
    Benchmark,
    datasets=("fer2013",),
    classes=BASIC_SEVEN,
    split="train on Training, validate on PublicTest, test on PrivateTest",
    arrange=CONTEST_SPLIT,
    counts={part: COUNTS[split] for part, split in CONTEST_PARTS.items()},
    train_splits=("fer2013:train", "fer2013:public_test"),
    test_splits=PRIVATE_TEST_NAMES,
)
