"""Spotting: how often the 95% intervals hold the truth, and how scoring time grows.

    python timings/spotting.py [--studies 2000]

Subjects differ in their videos, their expressions, and the model's hits and false alarms on them.
docs/results.md summarises what this prints.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import affectbench
from affectbench.kinds.intervals import metrics
from affectbench.kinds.intervals.metrics import IntervalOutcomes
from affectbench.metrics.intervals import Design, estimate
from affectbench.tables.writing import write_csv

METRICS = (metrics.SPOT_F1, metrics.SPOT_F1_MICRO, metrics.SPOT_F1_MACRO, metrics.STRS)
# Per video, for micro- and macro-expressions.
GOLDS, FALSE_ALARMS = np.array([1.0, 2.5]), np.array([1.5, 2.0])
EMOTION_SHARES, RECOGNISED = (0.5, 0.3, 0.2), 0.5


def draw(rng, subjects, recall):
    subject = np.repeat(np.arange(subjects), 1 + rng.poisson(4, subjects))
    busy, jumpy = (rng.lognormal(0, 0.4, (subjects, 1))[subject] for _ in range(2))
    gold = rng.poisson(GOLDS * busy)
    hits = rng.binomial(gold, rng.beta(10 * recall, 10 * (1 - recall), (subjects, 1))[subject])
    typed = hits, hits + rng.poisson(FALSE_ALARMS * jumpy), gold
    confusion = RECOGNISED * np.eye(3) + (1 - RECOGNISED) / 3
    cells = rng.multinomial(hits.sum(axis=1), (np.c_[EMOTION_SHARES,] * confusion).ravel())
    cells = cells.reshape(-1, 3, 3)
    emotions = np.hstack([cells.diagonal(0, 1, 2), cells.sum(axis=1), cells.sum(axis=2)])
    counts = np.column_stack([one.sum(axis=1) for one in typed])
    outcomes = IntervalOutcomes(subject, counts, np.hstack(typed), emotions)
    return outcomes, Design(0 * subject, subject)


def coverage(subjects, recall, studies):
    rng = np.random.default_rng(subjects)
    population = draw(rng, 50_000, recall)[0]
    truth, held = [metric.value(population) for metric in METRICS], []
    for _ in range(studies):
        outcomes, design = draw(rng, subjects, recall)
        bounds = (estimate(metric, [outcomes], design).interval for metric in METRICS)
        held.append([low <= true <= high for true, (low, high) in zip(truth, bounds, strict=True)])
    return truth[0], np.mean(held, axis=0)


def seconds(videos):
    """Processor time from the two files to the result, for 4 golds and 8 predictions a video."""
    rng, headers = np.random.default_rng(0), ("subject", "video", "onset", "offset", "emotion")
    with TemporaryDirectory() as folder:
        for name, count in (("gt.csv", 4), ("pred.csv", 8)):
            rows = [
                (f"s{n // 5}", f"v{n % 5}", onset, onset + 40, ("fear", "anger")[onset % 2])
                for n in range(videos)
                for onset in rng.choice(1000, count, replace=False).tolist()
            ]
            write_csv(Path(folder, name), headers, rows)
        start = time.process_time()
        affectbench.score("custom/spotting", Path(folder, "pred.csv"), Path(folder, "gt.csv"))
        return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=2000)
    count = parser.parse_args().studies
    print("| Subjects | True F1 |", *(f"{metric.label} |" for metric in METRICS))
    print("|---" * (len(METRICS) + 2) + "|")
    for size in (10, 22, 30):
        for recall in (0.25, 0.6):
            f1, shares = coverage(size, recall, count)
            print(f"| {size} | {f1:.2f} |", *(f"{100 * s:.1f} |" for s in shares), flush=True)
    seconds(10)  # It imports.
    few, many = seconds(1000), seconds(10_000)
    print(f"\n1,000 videos take {few:.2f} s, and 10,000 take {many:.2f} s: {many / few:.1f} times.")
