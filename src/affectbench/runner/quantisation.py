"""An int8 model learns its value ranges on training images, never on the test set."""

from typing import Any

from affectbench.core.folds import Fold
from affectbench.core.records import Record
from affectbench.runner.plan import Plan, shuffled
from affectbench.runner.sample_loader import SampleLoader

CALIBRATION_SAMPLES = 256


def calibration_records(plan: Plan) -> list[Record]:
    """A ready model serves all folds, so it calibrates only on samples that none of them tests."""
    if not plan.model.info.needs_calibration or plan.trains:
        return []
    tested = {record.id for record in plan.task.test}
    spare = [record for record in plan.task.folds[0].train if record.id not in tested]
    return shuffled(spare)[:CALIBRATION_SAMPLES]


def calibrated(plan: Plan, model: Any, fold: Fold | None) -> Any:
    """`fold` is the one that the model was trained on here, if any."""
    if not plan.model.info_of(model).needs_calibration:
        return model
    records = shuffled(fold.train)[:CALIBRATION_SAMPLES] if fold else calibration_records(plan)
    if samples := SampleLoader(plan, 0).samples(records, labelled=False):
        model.calibrate(list(samples.values()))
    return model
