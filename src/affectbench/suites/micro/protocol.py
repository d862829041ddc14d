"""What benchmarks of micro-expression clips share, and the one for the user's own clips."""

from functools import partial

from affectbench.benchmarks import custom
from affectbench.benchmarks.base import Benchmark
from affectbench.core.clips import ClipFormat
from affectbench.preprocess.clips import FRAME

MICRO_EXPRESSION = ClipFormat(sampling="adaptive", aligned=True, apex=True)
PREPARATION = (
    "The rounding of the adaptive sampling rule is our interpretation: no code of it is known.",
    "Faces are aligned to our own template by five MediaPipe landmarks.",
)
clip_benchmark = partial(
    Benchmark,
    clips=MICRO_EXPRESSION,
    own_options=("sampling",),
    input=FRAME,
    metrics=("uf1", "uar", "mean_class_accuracy", "accuracy", "map", "ece"),
    headline="uf1",
)

CUSTOM = clip_benchmark(
    id="custom/micro",
    version=2,
    title="Your own sheet of clips with onset, apex and offset",
    datasets=("custom-micro",),
    classes=None,
    split=custom.EMOTION.split,
    arrange=custom.arrange_own_data,
    own_data=True,
    departures=PREPARATION,
)
