"""DFME: seven emotions in micro-expression clips, by ten folds or on the challenge's test sets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from affectbench.benchmarks.base import ALL, Arrangement, Benchmark, add_counts
from affectbench.core.errors import DataError, DataNotFoundError, some
from affectbench.core.folds import Fold, assigned_folds, balanced_assignment
from affectbench.core.hashing import fingerprint
from affectbench.core.options import DataOptions
from affectbench.core.progress import say
from affectbench.core.published import Published
from affectbench.core.records import Dataset
from affectbench.suites.dfme.dfme import CLASSES, COUNTS, FULL_CLIPS
from affectbench.suites.dfme.fold_file import read_fold_file
from affectbench.suites.dfme.submission import write_submission
from affectbench.suites.micro.protocol import PREPARATION, clip_benchmark
from affectbench.suites.micro.units import units_variant

PAPER = "Zhao et al. 2023, arXiv:2301.00985"
FOLDS = 10
_dfme = partial(clip_benchmark, datasets=("dfme",), classes=CLASSES, paper=PAPER, citation="dfme")


def _ten_folds(
    datasets: Sequence[Dataset], options: DataOptions, trains: bool, *, challenge: bool = False
) -> Arrangement:
    [dataset] = datasets
    records, place = dataset.records, dataset.location
    if any(record.split for record in records) != challenge:
        held, name, units = (
            ("full", "", "au") if challenge else ("challenge", ":challenge", "challenge-au")
        )
        raise DataNotFoundError(
            f"{place} holds DFME's {held} release, whose ten folds are dfme/10fold{name}. "
            f"Name that benchmark, or for action units dfme/10fold:{units}, or point --data at "
            "a sheet of the other release."
        )
    for split in {record.split for record in records if not record.target.label}:
        raise DataError(f"{place}: the sheet of {split} has no emotions. Get the later one.")
    if options.fold_file:
        assignment = read_fold_file(Path(options.fold_file), records, options)
    else:
        assignment = balanced_assignment(records, FOLDS)
    folds = assigned_folds(records, assignment)
    if len(folds) != FOLDS:
        raise DataError(
            f"{options.fold_file or place} gives {len(folds)} folds of subjects "
            f"({some((fold.name for fold in folds), 12)}), and the protocol has {FOLDS}. For "
            "another number, use custom/micro."
        )
    # As the run's `split` fingerprint is made, so that the two can be held side by side.
    digest = fingerprint([sorted(record.id for record in fold.test) for fold in folds])
    origin = "from --fold-file" if options.fold_file else "ours"
    return Arrangement(folds, f"{FOLDS} folds by subject ({origin}, hash {digest[:12]})")


def _challenge_split(split: str, datasets: Sequence[Dataset], *_: object) -> Arrangement:
    [dataset] = datasets
    test, train = ([r for r in dataset.records if r.split == s] for s in (split, "train"))
    if not test:
        raise DataNotFoundError(
            f"{dataset.location} holds no readable sheet of DFME's {split}. Add it, with "
            f"'test{split[-1].upper()}' in its name."
        )
    folds = [Fold("test", test, train)]
    if test[0].target.label:
        return Arrangement(folds)
    say(
        f"The sheet of {split} has no emotions, so there will be no score. A run stores "
        "its predictions all the same: `affectbench submit RUN --out FILE.zip` packs them."
    )
    clips = {ALL: sum(COUNTS[split].values())}
    return Arrangement(folds, counts={"train": COUNTS["train"], "test": clips})


_FULL = _dfme(
    id="dfme/10fold",
    title="DFME's full release, ten folds by subject",
    split=f"{FOLDS} folds by subject",
    arrange=_ten_folds,
    own_options=("sampling", "fold_file"),
    counts={"test": {ALL: FULL_CLIPS}},
    train_splits=("dfme:all",),
    test_splits=tuple(f"dfme:{split}" for split in COUNTS),
    metrics=("mean_class_accuracy", "uf1", "uar", "accuracy", "map", "ece"),
    headline="mean_class_accuracy",
    aggregation="fold-mean",
    departures=(
        "No official folds are known. Ours give the subjects, largest first, to the smallest "
        "fold; --fold-file takes yours. The paper's figures could not be verified: none is shown.",
        "'ACC' means two things. As the mean of the classes' accuracy it is the headline, and "
        "equals UAR. On the authors' challenge page it is plain accuracy, which is shown too.",
        *PREPARATION,
    ),
)
_CHALLENGE = replace(
    _FULL,
    variant="challenge",
    title="DFME's 2,629 challenge clips, ten folds by subject",
    arrange=partial(_ten_folds, challenge=True),
    counts={"test": add_counts(CLASSES, *COUNTS.values())},
    departures=("The paper's ten folds are on the full release.", *_FULL.departures),
)
TEN_FOLD = (
    _FULL,
    _CHALLENGE,
    units_variant(_FULL, "DFME's full release", FULL_CLIPS),
    units_variant(_CHALLENGE, "DFME's challenge clips", sum(_CHALLENGE.counts["test"].values())),
)

# UF1, UAR and plain accuracy, by rank.
_LEADERBOARDS = {
    "test-a": (
        (0.41227, 0.42101, 0.48734),
        (0.40666, 0.40744, 0.46414),
        (0.34618, 0.36100, 0.46203),
        (0.33604, 0.35581, 0.41772),
        (0.31559, 0.32055, 0.40928),
        (0.25753, 0.25727, 0.29958),
    ),
    "test-b": (
        (0.40159, 0.40077, 0.41472),
        (0.35336, 0.36606, 0.38127),
        (0.33556, 0.35495, 0.37793),
    ),
}
_SOURCE = "CCAC 2024 leaderboard, github.com/MEA-LAB-421/CCAC-page"
_CONTEST_RULES = "the teams had no apex frames, and could train on further data"


def _challenge(split: str) -> Benchmark:
    name = f"test {split[-1].upper()}"
    return _dfme(
        id=f"dfme/{split}",
        title=f"DFME's challenge of 2024, {name}",
        split=f"train on the challenge's training set, test on {name}",
        arrange=partial(_challenge_split, split),
        submission=write_submission,
        counts={"train": COUNTS["train"], "test": COUNTS[split]},
        train_splits=("dfme:train",),
        test_splits=(f"dfme:{split}",),
        published=tuple(
            Published(f"Challenge rank {rank}", metric, figures[column], _SOURCE, _CONTEST_RULES)
            for column, metric in enumerate(("uf1", "uar", "accuracy"))
            for rank, figures in enumerate(_LEADERBOARDS[split], 1)
        ),
        departures=(
            "The challenge ranks by UF1, and its 'ACC' is plain accuracy.",
            "An apex in the test sheet is used. At the time of the contest there was none.",
            *PREPARATION,
        ),
    )


TEST_A, TEST_B = _challenge("test-a"), _challenge("test-b")
