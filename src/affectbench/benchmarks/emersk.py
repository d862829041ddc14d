"""EMERSK: emotion from face, posture, gait and context."""

from affectbench.benchmarks.fer2013_protocols import contest_benchmark

PAPER = "Palash et al. 2023, arXiv:2306.08657"

FER2013 = contest_benchmark(
    id="emersk/fer2013",
    title="FER2013, seven classes, PrivateTest (our reading)",
    paper=PAPER,
    departures=(
        "The paper's 32,298 images are the training split and one test part. PrivateTest is "
        "our reading.",
    ),
)
