"""Steps that `run`, `score`, `export` and `audit` share."""

from dataclasses import asdict, replace
from pathlib import Path

from affectbench.benchmarks.task import Task
from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.kinds import all_kinds
from affectbench.core.options import DataOptions
from affectbench.datasets.arrays import NAME as ARRAYS
from affectbench.datasets.manifest import ROLES as MANIFEST_ROLES
from affectbench.datasets.metadata import METADATA_ROLES
from affectbench.datasets.sheet_search import ROLES as SHEET_ROLES
from affectbench.predictions.file import ROLES as PREDICTION_ROLES
from affectbench.predictions.file import SCORES_ROLE
from affectbench.store.record import DataRecord
from affectbench.synthetic.faces import MARKER


def checked(options: DataOptions | None, on: str | None = None) -> DataOptions:
    """A misspelt role would otherwise be ignored, and with it a column of subjects."""
    options = options or DataOptions()
    options = replace(options, on=on or options.on)
    of_kinds = ({*k.gold_roles, *k.file_gold_roles, *k.answer_roles} for k in all_kinds())
    tables = MANIFEST_ROLES, PREDICTION_ROLES, METADATA_ROLES, SHEET_ROLES, *of_kinds
    roles = sorted({SCORES_ROLE}.union(*tables))
    for role in options.columns.keys() - set(roles):
        raise InputError(
            f"--column takes ROLE=HEADER, and '{role}' is no role.{did_you_mean(role, roles)} "
            f"Roles: {', '.join(roles)}."
        )
    return options


def data_record(task: Task) -> DataRecord:
    locations = {
        dataset.name: ARRAYS
        if dataset.location == ARRAYS
        else str(Path(dataset.location).resolve())
        for dataset in task.datasets
    }
    places = map(Path, locations.values())
    synthetic = any((path / MARKER).exists() or (path.parent / MARKER).exists() for path in places)
    return DataRecord(locations, task.packaging, asdict(task.options), synthetic)
