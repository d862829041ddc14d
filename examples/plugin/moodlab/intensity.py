"""An answer kind, how strong an expression is from 0 to 5, with its metric and benchmark."""

import math

import numpy as np

from affectbench.extend import (
    AdditiveMetric,
    AnswerKind,
    Benchmark,
    arrange_own_data,
    manifest_reader,
    ratio,
)


class Intensity(AnswerKind):
    names = ("intensity",)
    gold_roles = file_gold_roles = {"gold_intensity": ("gold_intensity", "rating")}  # noqa: RUF012
    answer_roles = {"intensity": ("intensity",)}  # noqa: RUF012
    failure_counts = "as 0"

    def read_gold(self, gold):
        table, column = gold.table, gold.columns.get("gold_intensity")
        if column is None:
            raise table.lacks("gold_intensity", "with the right intensity")
        ratings = table.numbers(column)
        outside = ~ratings.is_between(0, 5).fill_null(False)
        table.refuse(outside, lambda row: "the intensity is not from 0 to 5. Correct it.")
        return {"intensity": ratings}

    def baseline(self, targets, names):
        return [float(np.mean([target.values["intensity"] for target in targets]))]

    def decide(self, answers, so_far):
        [given] = answers.numbers(self.names).T
        gold = answers.rows["intensity"].to_numpy()
        decided = so_far.adding(intensity_gold=gold, intensity_predicted=np.nan_to_num(given))
        return decided.failing(np.isnan(given))


def sums(outcomes, unit, units):
    gold = outcomes.intensity_gold
    terms = (np.ones_like(gold), gold, gold**2, (outcomes.intensity_predicted - gold) ** 2)
    return np.stack([np.bincount(unit, term, units) for term in terms], axis=1)


def explained(rows, outcomes):
    count, total, squares, errors = np.moveaxis(rows, -1, 0)
    return 1 - ratio(errors, squares - ratio(total**2, count))


INTENSITY = Intensity()
R_SQUARED = AdditiveMetric(
    key="r_squared",
    label="R²",
    definition="the share of the gold's variance that the answers explain",
    needs="intensity_predicted",
    bottom=-math.inf,
    statistics=sums,
    finish=explained,
)
READER = manifest_reader("moodlab-ratings", "'rating'", ("intensity",))
RATINGS = Benchmark(
    id="moodlab/intensity",
    title="Your own ratings of intensity",
    datasets=("moodlab-ratings",),
    kinds=("intensity",),
    classes=(),
    split="as given, else by subject",
    arrange=arrange_own_data,
    metrics=("r_squared",),
    headline="r_squared",
)
