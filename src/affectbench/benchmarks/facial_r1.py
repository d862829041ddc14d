"""Facial-R1: facial emotion analysis by vision-language models."""

from affectbench.benchmarks.fer2013_protocols import contest_benchmark
from affectbench.core.published import Published

PAPER = "Wu et al. 2025, arXiv:2511.10254v1"
_WHICH_HALF = "the paper counts 3,589 test images, but does not say which test part they are"

_FER2013_PERCENT = {
    "Facial-R1": 69.8,
    "QCS": 69.7,
    "FMAE": 68.3,
    "GPT-4o (zero-shot)": 61.1,
    "ExpLLM": 59.8,
    "EmoLA": 59.7,
    "InternVL (zero-shot)": 56.3,
    "Qwen2.5-VL (zero-shot)": 24.3,
    "LLaVA-Next (zero-shot)": 21.6,
}

FER2013 = contest_benchmark(
    id="facial-r1/fer2013",
    title="FER2013, seven classes, PrivateTest",
    paper=PAPER,
    published=tuple(
        Published(method, "accuracy", round(percent / 100, 3), PAPER, _WHICH_HALF)
        for method, percent in _FER2013_PERCENT.items()
    ),
    departures=(f"PrivateTest is our reading: {_WHICH_HALF}.",),
)
