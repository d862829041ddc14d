"""EMERSK: emotion from face, posture, gait and context."""

from dataclasses import replace
from functools import partial
from typing import Any

from affectbench.benchmarks.base import ALL, CLASS_METRICS, Benchmark
from affectbench.benchmarks.custom import EMOTION
from affectbench.benchmarks.fer2013_protocols import contest_benchmark
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.suites.emersk import caer_s, ewalk, figures, splits, videos
from affectbench.suites.emersk.figures import PAPER
from affectbench.suites.emersk.streams import SITUATION, with_streams

METRICS = tuple(dict.fromkeys(("accuracy", "map", *CLASS_METRICS)))
_TASK = "Emotion from face, body and context"
_OUR_LAYOUT = "The release's own layout is unknown to us: a manifest or class folders are read."
_CLASSES_OF_COPY = "The paper's classes are unknown. Those of your copy are used, and listed."
_OUR_SPLIT = "The paper's split is unknown. The folds are ours."


_SHARED: dict[str, Any] = {
    "task": _TASK,
    "prepare": with_streams,
    "visible_metadata": SITUATION,
    "metrics": METRICS,
    "paper": PAPER,
    "citation": "emersk",
}
_INPUT = ImageSpec((96, 96), mean=IMAGENET_MEAN, std=IMAGENET_STD)
_streams = partial(Benchmark, **_SHARED, version=2, on_request=("faces",), input=_INPUT)


def _cross_validated(dataset: str) -> partial[Benchmark]:
    """Every sample is trained on in some fold, and tested in another."""
    return partial(
        _streams,
        datasets=(dataset,),
        train_splits=(f"{dataset}:all",),
        test_splits=(f"{dataset}:train", f"{dataset}:test"),
    )


FER2013 = contest_benchmark(
    **_SHARED,
    id="emersk/fer2013",
    title="FER2013, seven classes, PrivateTest (our reading)",
    on_request=("face",),
    departures=(
        "The paper's 32,298 images are the training split and one test part. PrivateTest is "
        "our reading.",
    ),
)

_CAER_S = _streams(
    id="emersk/caer-s",
    variant="folders",
    title="CAER-S, the whole test folder",
    datasets=("caer-s",),
    classes=caer_s.CLASSES,
    split="the release's train and test folders",
    arrange=OfficialSplit(validation=("validation",)),
    counts={part: {ALL: count} for part, count in caer_s.FOLDER_COUNTS.items()},
    train_splits=("caer-s:train",),
    test_splits=("caer-s:test", "caer-s:validation"),
    published=figures.CAER_S,
    departures=("Which of the two usual test sets the paper scores is unknown.",),
)
_CAER_S_LISTS = replace(
    _CAER_S,
    variant="lists",
    title="CAER-S, the test part of the lists of face boxes",
    split="train.txt, val.txt and test.txt; the last two divide the test folder",
    arrange=splits.listed_split,
    counts={part: {ALL: count} for part, count in caer_s.LIST_COUNTS.items()},
    train_splits=("caer-s:train", "caer-s:validation"),
    test_splits=("caer-s:test",),
    published=figures.CAER_S_LISTS,
)

FABO = _cross_validated("fabo")(
    id="emersk/fabo",
    title="FABO, face and body",
    classes=None,
    split="ours: 5 folds by subject, unless the data gives a split",
    arrange=partial(splits.listing_classes, splits.GroupFolds(5, "subject")),
    departures=(_OUR_LAYOUT, _CLASSES_OF_COPY, _OUR_SPLIT),
)

EWALK = _cross_validated("ewalk")(
    id="emersk/ewalk",
    version=1,
    title="EWalk or E-Gait, skeletons only",
    classes=ewalk.CLASSES,
    split="ours: 10 folds, by subject where the keys name one",
    arrange=splits.GroupFolds(10, "subject", partly_known=True),
    published=figures.E_GAIT,
    departures=(
        "The paper counts 1,384 gaits of EWalk, of which no download is known. E-Gait has the "
        "same layout and 2,177 real gaits. The result names the files that were read.",
        "The label codes are undocumented, so --classes or the raters' files must name them.",
        _OUR_SPLIT,
    ),
)

GROUPWALK = _cross_validated("groupwalk")(
    id="emersk/groupwalk",
    title="GroupWalk, one sample per pedestrian",
    classes=videos.GROUPWALK_CLASSES,
    split="ours: 5 folds by video, unless the data gives a split",
    arrange=splits.GroupFolds(5, "video"),
    published=figures.GROUPWALK,
    departures=(_OUR_LAYOUT, "Each person has one label.", _OUR_SPLIT),
)

_gemep = partial(_cross_validated("gemep"), classes=None)
_WHOLE_CLIPS = "A sample is a clip. Whether the paper scores clips or frames is unknown."

GEMEP_LOSO = _gemep(
    id="emersk/gemep-loso",
    title="GEMEP, leave one subject out",
    split="leave one subject out",
    arrange=partial(splits.listing_classes, splits.leave_one_actor_out),
    published=figures.GEMEP_LOSO,
    departures=(_CLASSES_OF_COPY, _WHOLE_CLIPS),
)

GEMEP_OVERLAP = _gemep(
    id="emersk/gemep-overlap",
    title="GEMEP, subjects overlap",
    split="ours: as many folds as subjects, by file, so subjects overlap",
    arrange=partial(splits.listing_classes, splits.overlapping_actors),
    subjects_overlap=True,
    pairs_with=GEMEP_LOSO.id,
    published=figures.GEMEP_OVERLAP,
    departures=(_CLASSES_OF_COPY, _WHOLE_CLIPS, _OUR_SPLIT),
)

CAER_S = (_CAER_S, _CAER_S_LISTS)


def as_streams(own: Benchmark, people: str) -> Benchmark:
    """The variant `streams` of a benchmark of the user's own data."""
    title = f"Your own people {people}, as face, pose, gait and context"
    named = replace(own, variant="streams", title=title)
    return replace(named, prepare=with_streams, on_request=("faces",), visible_metadata=SITUATION)


OWN_DATA = (EMOTION, replace(as_streams(EMOTION, "in pictures or videos"), version=3))
