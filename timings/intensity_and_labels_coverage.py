"""How often the 95% intervals of ICC, the mean absolute error and multi-label mAP hold the truth.

    python timings/intensity_and_labels_coverage.py [--studies 1000]

Subjects differ in how often they show each unit, and in the model's bias on them. People in one
photo share some of their labels' causes, and some of the model's errors. The case of
EMOTIC's size is slow, and gets half of the studies.
"""

import argparse

import numpy as np

from affectbench.kinds.multi_label import MultiLabelOutcomes
from affectbench.kinds.values.metrics import ICC, MAE, ValueOutcomes
from affectbench.metrics.average_precision import MAP
from affectbench.metrics.intervals import Design, estimate


def varying(rng, group, width, shared):
    """Standard normal columns, of whose variance a group has the share `shared` in common."""
    common = rng.normal(0, shared**0.5, (group[-1] + 1, width))[group]
    return common + rng.normal(0, (1 - shared) ** 0.5, common.shape)


def intensities(rng, subjects, units):
    """As in DISFA, most frames have intensity 0, and the units differ in how often they don't."""
    subject = np.repeat(np.arange(subjects), 40)
    cause = varying(rng, subject, units, 0.2) - np.linspace(0.3, 1.5, units)
    gold = np.ceil(2 * cause).clip(0, 5)
    given = (0.6 * gold + 0.5 * varying(rng, subject, units, 0.3)).clip(0, 5)
    return ValueOutcomes(gold, given), subject


def labels(rng, photos, count):
    """Labels apply to 2 to 70% of the people."""
    photo = np.repeat(np.arange(photos), rng.integers(1, 3, photos))
    cause = varying(rng, photo, count, 0.4)
    scores = 0.6 * cause + varying(rng, photo, count, 0.4)
    return MultiLabelOutcomes(cause > 2 - 2.5 * np.linspace(0, 1, count) ** 2, scores), photo


def coverage(draw, metrics, groups, width, studies, population):
    rng = np.random.default_rng(groups)
    wholes = (draw(rng, population, width)[0] for _ in range(4))
    truth, held = np.mean([[m.value(whole) for m in metrics] for whole in wholes], axis=0), []
    for _ in range(studies):
        outcomes, group = draw(rng, groups, width)
        bounds = (estimate(m, [outcomes], Design(0 * group, group)).interval for m in metrics)
        held.append([low <= true <= high for true, (low, high) in zip(truth, bounds, strict=True)])
    return zip(metrics, truth, np.mean(held, axis=0), strict=True)


CASES = (
    *((intensities, (ICC, MAE), subjects, 12, 8_000) for subjects in (10, 27, 100)),
    *((labels, (MAP,), *size, 100_000) for size in ((300, 5), (1_000, 5), (4_388, 26))),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    print("| Metric | Groups | Units or labels | Truth | Coverage, % |\n" + "|---" * 5 + "|")
    for draw, metrics, groups, width, population in CASES:
        studies = count // 2 if groups > 1_000 else count
        for metric, truth, share in coverage(draw, metrics, groups, width, studies, population):
            print(f"| {metric.label} | {groups} | {width} | {truth:.3f} | {100 * share:.1f} |")
