"""Emotion in short video clips: DFEW, FERV39k, MAFW and CREMA-D."""

from collections.abc import Sequence
from functools import partial

from affectbench.benchmarks.base import Arrangement, Benchmark, Counts
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.clips import ClipFormat
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.folds import given_folds
from affectbench.core.published import Published
from affectbench.core.records import Dataset
from affectbench.suites.standard import figures
from affectbench.suites.video import clip_lists, crema_d

_ON_TEST = (
    "papers on this data choose their epoch on the test clips. Ours is chosen on validation clips "
    "that are held out of training; --select oracle gives theirs, marked"
)
_SURVEY = "wangyanckxx/SurveyFER"
# WAR and UAR on DFEW, FERV39k and MAFW.
_TABLE = {
    "FineCLIPER": (76.21, 65.98, 53.98, 45.22, 56.91, 45.01, _SURVEY),
    "S2D": (76.03, 61.82, 52.56, 41.28, 57.37, 41.86, _SURVEY),
    "MAE-DFER": (74.43, 63.41, 52.07, 43.12, 54.31, 41.62, _SURVEY),
    "DFER-CLIP": (71.25, 59.61, 51.65, 41.27, 52.55, 39.89, _SURVEY),
    "Former-DFER": (65.70, 53.69, None, None, 43.27, 31.16, _SURVEY),
}
_DEPARTURES = (
    "Accuracy is what papers call WAR, the weighted average recall.",
    "The 16 frames run evenly from the first to the last. Some papers take the middle frames of "
    "16 segments, or average over several views of a clip.",
)


def _published(place: int) -> tuple[Published, ...]:
    war, uar = 2 * place, 2 * place + 1
    return (*figures(_TABLE, war, "accuracy", _ON_TEST), *figures(_TABLE, uar, "uar", _ON_TEST))


def _listed_folds(whole: int, datasets: Sequence[Dataset], *_: object) -> Arrangement:
    """With fewer clips than `whole`, the result is partial."""
    return Arrangement(given_folds(datasets[0].records), whole=whole)


_clips = partial(
    Benchmark,
    version=2,
    clips=ClipFormat(faces=True),
    metrics=("accuracy", "uar", "uf1", "map", "ece"),
    departures=_DEPARTURES,
)


def _five_folds(dataset: str, counts: Counts) -> partial[Benchmark]:
    return partial(
        _clips,
        id=f"video/{dataset}",
        datasets=(dataset,),
        classes=tuple(counts),
        split="the official five folds",
        arrange=partial(_listed_folds, sum(counts.values())),
        counts={"test": counts},
        train_splits=(f"{dataset}:all",),
        test_splits=(f"{dataset}:train", f"{dataset}:test"),
        aggregation="fold-mean",
    )


DFEW = _five_folds("dfew", clip_lists.DFEW_COUNTS)(
    title="DFEW, film clips of seven classes", classes=BASIC_SEVEN, published=_published(0)
)
FERV39K = _clips(
    id="video/ferv39k",
    title="FERV39k, seven classes in 22 kinds of scene",
    datasets=("ferv39k",),
    classes=BASIC_SEVEN,
    split="the official train and test splits, all scenes",
    arrange=OfficialSplit(),
    counts=clip_lists.FERV39K_COUNTS,
    train_splits=("ferv39k:train",),
    test_splits=("ferv39k:test",),
    published=_published(1),
)
MAFW = _five_folds("mafw", clip_lists.MAFW_COUNTS)(
    title="MAFW, eleven single emotions", published=_published(2)
)
CREMA_D = _five_folds("crema-d", crema_d.COUNTS)(
    title="CREMA-D, six acted emotions, without sound",
    split="MAE-DFER's five folds by actor",
    departures=(
        *_DEPARTURES,
        "The gold is the emotion that the actor was asked for. From the face alone, the raters' "
        "plurality names it for 66.3% of the clips.",
    ),
)
