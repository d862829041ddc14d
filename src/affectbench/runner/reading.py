"""Reading the data for a model: faces are cut out of photos, and no flag goes unused."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from affectbench.benchmarks.task import Task
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.progress import say
from affectbench.models.loading import LoadedModel
from affectbench.preprocess.detectors import VIOLA_JONES, YUNET
from affectbench.preprocess.faces import are_whole_photos
from affectbench.runner.plan import reads_faces


def task_for_model(
    load: Callable[[DataOptions], Task], options: DataOptions, model: LoadedModel, *, perturbs: bool
) -> Task:
    task = load(options)
    for flag, spoilt in _spoilt(options):
        if not _differs(load, spoilt, task):
            raise InputError(
                f"{flag} has no effect on {task.datasets[0].location}. Drop it. --classes names "
                "the data's integer codes, and --column the columns of a table."
            )
    takes_any_picture = model.info.blind or model.info.output == "text"
    needs_crops = perturbs or (task.benchmark.own_data and not takes_any_picture)
    is_settled = options.detect or task.datasets[0].cropped
    parts = task.test, task.folds[0].train if task.benchmark.domains else ()
    if is_settled or not needs_crops or not any(map(are_whole_photos, parts)):
        return task
    problem = f"{' or '.join(d.location for d in task.datasets)} holds whole photos, not face crops"
    if not reads_faces(model):
        raise InputError(
            f"{problem}. Give --detect yunet to cut out the largest face, or --detect none if "
            f"{model.name} is meant to get the whole picture."
        )
    made_for = model.face_crop and model.face_crop.detector
    detector = (VIOLA_JONES if made_for == VIOLA_JONES.name else YUNET).name
    say(f"{problem}. {model.name} reads faces, so {detector} cuts them out.")
    return load(replace(options, detect=detector))


def _spoilt(options: DataOptions) -> Iterator[tuple[str, DataOptions]]:
    """Each flag with nonsense for its value. Whatever reads the flag then fails, or differs."""
    if options.codes and not options.codes_by_file:
        nonsense = {code: f"no class {code}" for code in options.codes}
        yield "--classes", replace(options, classes=nonsense)
    for role in options.columns:
        yield f"--column {role}", replace(options, columns={**options.columns, role: "no column"})


def _differs(load: Callable[[DataOptions], Task], options: DataOptions, task: Task) -> bool:
    try:
        both = load(options), task
    except InputError:
        return True
    gold = [[r.target.label for dataset in one.datasets for r in dataset.records] for one in both]
    return gold[0] != gold[1]
