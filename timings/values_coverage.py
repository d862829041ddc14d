"""How often the 95% intervals of valence and arousal hold the truth, and the test errs.

    python timings/values_coverage.py [--studies 2000]

Subjects differ in their number of frames, their mean mood, and each model's bias on them.
docs/results.md summarises what this prints.
"""

import argparse

import numpy as np

from affectbench.kinds.values import metrics
from affectbench.kinds.values.metrics import ValueOutcomes
from affectbench.metrics.intervals import LEVEL, Design, estimate
from affectbench.metrics.paired import paired_difference

METRICS = (
    metrics.CCC,
    metrics.CCC_VALENCE,
    metrics.RMSE_VALENCE,
    metrics.PEARSON_VALENCE,
    metrics.SAGR_VALENCE,
)
SLOPES = {"good": 0.7, "weak": 0.2, "negative": -0.5}
MEDIAN_FRAMES, LOG_FRAMES_SD = 20, 0.5
MOOD_SD, FRAME_SD, BIAS_SD, NOISE_SD = 0.2, 0.3, 0.1, 0.2
PERMUTATIONS = 199


def draw(rng, subjects, slope):
    """Two equally good models' outcomes on new subjects."""
    frames = np.ceil(rng.lognormal(np.log(MEDIAN_FRAMES), LOG_FRAMES_SD, subjects)).astype(int)
    subject = np.repeat(np.arange(subjects), frames)

    def varying(by_subject, by_frame):
        own = rng.normal(0, by_subject, (subjects, 2))[subject]
        return own + rng.normal(0, by_frame, own.shape)

    gold = varying(MOOD_SD, FRAME_SD).clip(-1, 1)
    answers = (slope * gold + varying(BIAS_SD, NOISE_SD) for _ in range(2))
    return [ValueOutcomes(gold, given) for given in answers], Design(0 * subject, subject)


def simulate(subjects, slope, studies, seed=0):
    """The true CCC, each metric's coverage, and how often the CCC's test finds a gap."""
    rng = np.random.default_rng(seed)
    population = draw(rng, 50_000, slope)[0][0]
    truth, held, alarms = [metric.value(population) for metric in METRICS], [], []
    for _ in range(studies):
        (first, second), design = draw(rng, subjects, slope)
        bounds = (estimate(metric, [first], design).interval for metric in METRICS)
        held.append([low <= true <= high for true, (low, high) in zip(truth, bounds, strict=True)])
        gap = paired_difference(metrics.CCC, [first], [second], design, PERMUTATIONS)
        alarms.append(gap.p_value <= 1 - LEVEL + 1e-9)
    return truth[0], np.mean(held, axis=0), np.mean(alarms)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=2000)
    count = parser.parse_args().studies
    print("| Subjects | True CCC |", *(f"{m.label} |" for m in METRICS), "False gaps |")
    print("|---" * (len(METRICS) + 3) + "|")
    for size in (10, 30, 100):
        for index, slope in enumerate(SLOPES.values()):
            ccc, coverage, false_gaps = simulate(size, slope, count, size + index)
            print(f"| {size} | {ccc:.2f} |", *(f"{100 * s:.1f} |" for s in (*coverage, false_gaps)))
