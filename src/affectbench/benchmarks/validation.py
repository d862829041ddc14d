"""`--on validation`: the folds rearranged, so that validation samples are the ones scored."""

from collections.abc import Sequence
from dataclasses import replace

from affectbench.benchmarks.base import Arrangement
from affectbench.core.errors import DataError
from affectbench.core.folds import Fold, with_validation
from affectbench.core.notices import Notice
from affectbench.core.records import Dataset, Record

_IN_OTHER_FOLDS = Notice(
    "validation-in-test",
    "In cross-validation, each fold's validation samples are test samples of other folds. A "
    "setting that is chosen on all folds together has therefore seen test labels. Choose within "
    "each fold, as --tune does.",
)


def on_validation(
    whole: Arrangement, datasets: Sequence[Dataset], share: float, seed: int
) -> Arrangement:
    """`whole` has its split and its names filled in. No test sample stays in any fold's place."""
    folds = [with_validation(fold, share, seed) for fold in whole.folds]
    if not all(fold.validation for fold in folds):
        raise DataError(
            f"{datasets[0].location} has no validation split, and too little training data to set "
            "a share aside. Add either to the data, or drop --on validation."
        )
    if whole.folds[0].validation:
        given = {id(record) for fold in folds for record in fold.validation}
        names = {f"{d.name}:{r.split}" for d in datasets for r in d.records if id(r) in given}
        scored, seen = "the validation split", tuple(sorted(names))
    else:
        scored, seen = f"{share:.0%} of the training data (ours, seed {seed})", whole.train_splits
    several = len(folds) > 1
    return replace(
        whole,
        folds=[_scoring_validation(fold, several) for fold in folds],
        split=f"validation only: {scored}, within the protocol ({whole.split})",
        test_splits=seen,
        whole=0,
        notices=[*whole.notices, *([_IN_OTHER_FOLDS] if several else [])],
    )


def _scoring_validation(fold: Fold, several: bool) -> Fold:
    """A sample can validate several folds, and so needs an id for each. It is resampled as one."""

    def of_fold(record: Record) -> Record:
        name = f"{record.id}#fold={fold.name}"
        return replace(record, id=name, group=record.group or record.id, path=None)

    scored = list(map(of_fold, fold.validation)) if several else fold.validation
    return replace(fold, test=scored, validation=scored)
