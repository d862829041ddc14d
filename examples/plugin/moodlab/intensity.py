"""An answer kind, how strong an expression is from 0 to 5, with its metric and benchmark."""

import math
from dataclasses import dataclass

import numpy as np

from affectbench import extend


@dataclass(frozen=True)
class Ratings(extend.KindOutcomes):
    gold: np.ndarray
    predicted: np.ndarray


class Intensity(extend.AnswerKind):
    name, names, failure_counts = "intensity", ("intensity",), "as 0"
    gold_roles = {"gold_intensity": ("gold_intensity", "rating")}  # noqa: RUF012

    def read_gold(self, gold):
        table, column = gold.table, gold.columns.get("gold_intensity")
        if column is None:
            raise table.lacks("gold_intensity", "with the right intensity")
        ratings = table.numbers(column)
        outside = ~ratings.is_between(0, 5).fill_null(False)
        table.refuse(outside, lambda row: "the intensity is not from 0 to 5. Correct it.")
        return {"intensity": ratings}

    def decide(self, answers):
        [given] = answers.numbers(self.names).T
        gold = answers.rows["intensity"].to_numpy()
        return Ratings(gold, np.nan_to_num(given), failed=np.isnan(given))


def sums(ratings, unit, units):
    gold = ratings.gold
    terms = (np.ones_like(gold), gold, gold**2, (ratings.predicted - gold) ** 2)
    return np.stack([np.bincount(unit, term, units) for term in terms], axis=1)


def explained(rows, ratings):
    count, total, squares, errors = np.moveaxis(rows, -1, 0)
    return 1 - extend.ratio(errors, squares - extend.ratio(total**2, count))


R_SQUARED = extend.AdditiveMetric(
    key="r_squared",
    label="R²",
    definition="the share of the gold's variance that the answers explain",
    takes=Ratings,
    bottom=-math.inf,
    statistics=sums,
    finish=explained,
)
READER = extend.manifest_reader("moodlab-ratings", "'rating'", [Intensity()])
RATINGS = extend.Benchmark(
    id="moodlab/intensity",
    title="Your own ratings of intensity",
    datasets=("moodlab-ratings",),
    kinds=(Intensity(),),
    split="as given, else by subject",
    arrange=extend.arrange_own_data,
    metrics=("r_squared",),
    headline="r_squared",
)
