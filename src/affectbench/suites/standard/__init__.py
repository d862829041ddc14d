"""The field's usual protocols for stills and action units, which belong to no single paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from affectbench.benchmarks.base import ALL, UNIT_METRICS, VALUE_METRICS, Benchmark, Counts
from affectbench.benchmarks.custom import of_manifest
from affectbench.benchmarks.fer2013_protocols import contest_benchmark
from affectbench.benchmarks.official_splits import (
    GivenSplitElseOurs,
    OfficialSplit,
    SubjectFolds,
    WithOwnCounts,
)
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.published import Published
from affectbench.datasets import raf_db
from affectbench.datasets.custom import manifest_reader
from affectbench.kinds.action_units.intensity import Intensities
from affectbench.kinds.values import Values
from affectbench.suites.standard import affectnet, bp4d, disfa

EIGHT_EMOTIONS = (*BASIC_SEVEN, "contempt")
_METRICS = ("accuracy", "uar", "uf1", "map", "ece")
_NO_VALIDATION = (
    "There is no validation split besides the scored one, and papers usually choose the epoch on "
    "that. Ours is chosen on a share of the training data; --select oracle gives theirs, marked."
)

# Accuracy on RAF-DB, AffectNet-7 and AffectNet-8, and the GitHub repository that states it.
_ACCURACY = {
    "FMAE": (93.09, None, 65.00, "forever208/FMAE-IAT"),
    "POSTER++": (92.21, 67.49, 63.77, "Talented-Q/POSTER_V2"),
    "EmotiEffNet-B2": (None, 66.29, 63.03, "sb-ai-lab/EmotiEffLib"),
    "DAN": (89.70, 65.69, 62.09, "yaoing/DAN"),
    "EfficientFace": (88.36, 63.70, 59.89, "zengqunzhao/EfficientFace"),
}
# Mean F1 on BP4D and DISFA.
_UNIT_F1 = {
    "FMAE-IAT": (67.1, 70.1, "forever208/FMAE-IAT"),
    "MDHR": (66.6, 66.2, "forever208/FMAE-IAT"),
    "CLEF": (65.9, 64.8, "forever208/FMAE-IAT"),
    "ME-GraphAU": (65.5, 63.1, "forever208/FMAE-IAT"),
    "FAUT": (64.2, 61.5, "forever208/FMAE-IAT"),
}


def figures(
    table: Mapping[str, Sequence[float | str | None]],
    column: int,
    metric: str,
    caveat: str | None = None,
) -> tuple[Published, ...]:
    """One column of a table in percent, the best first. A row ends with its GitHub repository."""
    found = [
        Published(method, metric, round(float(cell) / 100, 4), f"github.com/{row[-1]}", caveat)
        for method, row in table.items()
        if (cell := row[column])
    ]
    return tuple(sorted(found, key=lambda figure: -figure.value))


FER2013 = contest_benchmark(
    id="standard/fer2013",
    title="FER2013, seven classes, PrivateTest",
    metrics=_METRICS,
    published=figures(
        {
            "ResMaskingNet ensemble": (76.82, "phamquiluan/ResidualMaskingNetwork"),
            "ResMaskingNet": (74.14, "phamquiluan/ResidualMaskingNetwork"),
        },
        0,
        "accuracy",
    ),
    same_as=("facial-r1/fer2013@1",),
)

RAF_DB = Benchmark(
    id="standard/raf-db",
    title="RAF-DB basic, seven classes",
    datasets=("raf-db",),
    classes=BASIC_SEVEN,
    split="the official train and test splits",
    arrange=OfficialSplit(),
    counts=raf_db.COUNTS,
    train_splits=("raf-db:train",),
    test_splits=("raf-db:test",),
    metrics=_METRICS,
    published=figures(_ACCURACY, 0, "accuracy"),
    departures=(_NO_VALIDATION,),
    same_as=("facial-r1/raf-db@1",),
)


def _affectnet_split(smaller: Counts) -> WithOwnCounts:
    """The NPY edition has one contempt image fewer. `smaller` are its test counts."""
    return WithOwnCounts(GivenSplitElseOurs(), affectnet.NPY_EDITION, {"test": smaller})


_EACH = dict.fromkeys(EIGHT_EMOTIONS, affectnet.TEST_IMAGES_PER_CLASS)
_affectnet = partial(
    Benchmark,
    split="train on the training set, test on the official validation set",
    train_splits=("affectnet:train",),
    test_splits=("affectnet:validation", "affectnet:test"),
)
AFFECTNET = tuple(
    _affectnet(
        id="standard/affectnet",
        variant=str(len(classes)),
        title=f"AffectNet, {len(classes)} classes",
        datasets=("affectnet",),
        classes=classes,
        arrange=arrange,
        counts={"test": {name: _EACH[name] for name in classes}},
        metrics=_METRICS,
        published=figures(_ACCURACY, column, "accuracy"),
        departures=(_NO_VALIDATION,),
        same_as=(f"facial-r1/affectnet:{len(classes)}@1",),
    )
    for column, classes, arrange in (
        (1, BASIC_SEVEN, GivenSplitElseOurs(without=("contempt",))),
        (2, EIGHT_EMOTIONS, _affectnet_split(_EACH | {"contempt": 499})),
    )
)

AFFECTNET_VA = _affectnet(
    id="standard/affectnet-va",
    title="AffectNet, valence and arousal",
    datasets=("affectnet-va",),
    kinds=(Values(),),
    arrange=_affectnet_split({ALL: 3_999}),
    counts={"test": {ALL: 4_000}},
    metrics=VALUE_METRICS,
    headline="ccc",
    published=tuple(
        Published(method, key, value, "github.com/wagner-niklas/CAGE_expression_inference")
        for key, values in {
            "ccc_valence": (0.716, 0.710),
            "ccc_arousal": (0.642, 0.629),
            "rmse_valence": (0.331, 0.356),
            "rmse_arousal": (0.305, 0.326),
        }.items()
        for method, value in zip(("CAGE", "VGG-F"), values, strict=True)
    ),
    departures=(
        "Only the images of the eight expressions count. EmoNet's figures are for a cleaned test "
        "list of its own, and are left out.",
        _NO_VALIDATION,
    ),
)


def _three_folds(dataset: str, units: tuple[int, ...], frames: int, column: int) -> Benchmark:
    parts = ("part1", "part2", "part3", "train", "test")
    return Benchmark(
        id=f"standard/{dataset}",
        version=2,
        title=f"{dataset.upper()}, {len(units)} action units",
        datasets=(dataset,),
        classes=(),
        action_units=units,
        split="the conventional three subject folds",
        arrange=SubjectFolds(),
        counts={"test": {ALL: frames}},
        train_splits=(f"{dataset}:all",),
        test_splits=tuple(f"{dataset}:{part}" for part in parts),
        metrics=UNIT_METRICS,
        headline="au_f1",
        aggregation="fold-mean",
        published=figures(_UNIT_F1, column, "au_f1"),
        departures=(_NO_VALIDATION,),
        same_as=(f"facial-r1/{dataset}:conventional@2",),
    )


BP4D = _three_folds("bp4d", bp4d.CONVENTIONAL_UNITS, sum(bp4d.FRAMES.values()), 0)
DISFA = _three_folds("disfa", (1, 2, 4, 6, 9, 12, 25, 26), disfa.FRAMES, 1)

DISFA_INTENSITY = replace(
    DISFA,
    id="standard/disfa-intensity",
    version=1,
    title=f"DISFA, the intensity of {len(disfa.UNITS)} action units",
    datasets=("disfa-intensity",),
    kinds=(Intensities(units=disfa.UNITS),),
    metrics=("icc", "mae"),
    headline="icc",
    aggregation="pooled",
    published=(),
    departures=(
        "Papers differ in their folds, and in whether they pool them. The result gives both ways.",
        _NO_VALIDATION,
    ),
    same_as=(),
)

INTENSITY_READER = manifest_reader(
    "custom-au-intensity", "columns AU1, AU2, ... from 0 to 5", [Intensities()]
)
OWN_INTENSITY = of_manifest(
    "au-intensity", "of action-unit intensities", DISFA_INTENSITY.metrics, kinds=(Intensities(),)
)
