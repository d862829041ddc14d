"""Counts that add up, and a function of their sum. Intervals and paired tests follow from that."""

import numpy as np

from affectbench.extend import AdditiveMetric, class_counts, ratio, thirds


def lowest_recall(counts, outcomes):
    hits, gold, _ = thirds(counts)
    return np.fmin.reduce(ratio(hits, gold), axis=-1)


WORST_RECALL = AdditiveMetric(
    key="worst_recall",
    label="Worst recall",
    definition="the lowest recall of a class with gold samples",
    statistics=class_counts,
    finish=lowest_recall,
)
