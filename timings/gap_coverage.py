"""How often the interval of `compare` holds the true gap between two unequal models.

    python timings/gap_coverage.py [--studies 1000]

The subjects are those of interval_coverage.py and values_coverage.py.
"""

import argparse
from dataclasses import replace

import numpy as np
import values_coverage
from interval_coverage import PERMUTATIONS, draw_model, draw_study

from affectbench.kinds.values.metrics import RMSE_VALENCE
from affectbench.metrics.classification import ACCURACY, UF1
from affectbench.metrics.intervals import Design
from affectbench.metrics.paired import paired_difference

PLANTED_LOGIT, PLANTED_SHRINKING = 0.3, 0.7
SUBJECTS_FOR_TRUTH = 50_000


def classes(rng, subjects):
    study = draw_study(rng, np.zeros(subjects, int), np.zeros(1))
    worse = replace(study, logit=study.logit - PLANTED_LOGIT)
    return *draw_model(rng, study), *draw_model(rng, worse), Design(study.fold, study.subject)


def values(rng, subjects):
    (first, second), design = values_coverage.draw(rng, subjects, values_coverage.SLOPES["good"])
    shrunk = {"values_predicted": PLANTED_SHRINKING * second.values_predicted}
    return first, replace(second, arrays=second.arrays | shrunk), design


def coverage(metric, draw, subjects, studies):
    rng = np.random.default_rng(subjects)
    first, second, _ = draw(rng, SUBJECTS_FOR_TRUTH)
    truth, held = metric.value(first) - metric.value(second), 0
    for _ in range(studies):
        first, second, design = draw(rng, subjects)
        low, high = paired_difference(metric, [first], [second], design, PERMUTATIONS).interval
        held += low <= truth <= high
    return 100 * held / studies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    cases = ((ACCURACY, classes), (UF1, classes), (RMSE_VALENCE, values))
    print("| Subjects |", *(f"{metric.label} |" for metric, _ in cases))
    for size in (10, 30, 100):
        print(f"| {size} |", *(f"{coverage(*case, size, count):.1f} |" for case in cases))
