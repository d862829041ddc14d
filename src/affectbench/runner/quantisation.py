"""Quantisation: an int8 model learns its value ranges on training images, never on the test set."""

from typing import Any

from affectbench.core.folds import Fold
from affectbench.core.records import Record
from affectbench.runner.plan import Plan, shuffled
from affectbench.runner.sample_loader import SampleLoader

QUANTISATION_SAMPLES = 256


def quantisation_records(plan: Plan) -> list[Record]:
    """A ready model serves all folds, so it gets only samples that none of them tests."""
    if not plan.model.info.needs_calibration or plan.trains:
        return []
    tested = {record.id for record in plan.task.test}
    spare = [record for record in plan.task.folds[0].train if record.id not in tested]
    return shuffled(spare)[:QUANTISATION_SAMPLES]


def quantised(plan: Plan, model: Any, fold: Fold | None) -> Any:
    """The model, with its value ranges set. `fold` is the one that it was trained on, if any."""
    if not plan.model.info_of(model).needs_calibration:
        return model
    records = shuffled(fold.train)[:QUANTISATION_SAMPLES] if fold else quantisation_records(plan)
    if samples := SampleLoader(plan, 0).samples(records, labelled=False):
        model.calibrate(list(samples.values()))
    return model
