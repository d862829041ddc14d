"""Spotting expressions in long videos, as in the MEGC challenges since 2020."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from affectbench.benchmarks import custom
from affectbench.benchmarks.base import ALL, Arrangement, Benchmark
from affectbench.core.folds import leave_one_group_out
from affectbench.core.options import DataOptions
from affectbench.core.published import Published
from affectbench.core.records import Dataset
from affectbench.kinds.intervals import Intervals
from affectbench.suites.spotting import readers
from affectbench.suites.spotting.videos import with_videos

_MDMD = "MDMD", "He et al. 2020, the baseline of MEGC 2020"
_SOFTNET = "SOFTNet", "github.com/genbing99/SoftNet-SpotME"

CUSTOM = Benchmark(
    id="custom/spotting",
    title="Your own long videos, with a row per expression",
    datasets=("custom-spotting",),
    kinds=(Intervals(),),
    split=custom.EMOTION.split,
    arrange=custom.arrange_own_data,
    prepare=with_videos,
    metrics=("spot_f1", "spot_f1_micro", "spot_f1_macro", "analysis_f1", "strs"),
    headline="spot_f1",
    own_data=True,
)


def _by_subject(datasets: Sequence[Dataset], options: DataOptions, trains: bool) -> Arrangement:
    return Arrangement(leave_one_group_out(datasets[0].records))


def _megc(
    release: readers.Release, figures: Mapping[tuple[str, str], Sequence[float]]
) -> Benchmark:
    """`figures` are each method's F1 for macro-expressions, micro-expressions and both."""
    return replace(
        CUSTOM,
        id=f"spotting/{release.name}",
        title=f"{release.title}: micro- and macro-expressions in long videos",
        datasets=(release.name,),
        kinds=(Intervals(video_names=release.video_names),),
        split="leave one subject out",
        arrange=_by_subject,
        counts={"test": {ALL: release.videos}},
        train_splits=(f"{release.name}:all",),
        test_splits=(f"{release.name}:all",),
        own_data=False,
        paper="He et al. 2020, the spotting baseline of MEGC 2020",
        citation="megc2020",
        published=tuple(
            Published(method, f"spot_f1{part}", value, source)
            for (method, source), values in figures.items()
            for part, value in zip(("_macro", "_micro", ""), values, strict=True)
        ),
        departures=(
            "A prediction hits one gold at most. With --matching official it may hit several.",
        ),
    )


CASME_SQUARED = _megc(
    readers.CASME_SQUARED, {_MDMD: (0.1196, 0.0082, 0.0376), _SOFTNET: (0.2410, 0.1173, 0.2022)}
)
SAMM_LV = _megc(
    readers.SAMM_LV, {_MDMD: (0.0629, 0.0364, 0.0445), _SOFTNET: (0.2169, 0.1520, 0.1881)}
)
