"""From a spec to its plan. A process keeps the last model, and the data that fits."""

import gc
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar, cast

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths, as_mapping, read_dataset
from affectbench.benchmarks.task import Task, load_task
from affectbench.core.errors import AmbiguousError, IdleOptionError, InputError
from affectbench.core.folds import VALIDATION_SHARE
from affectbench.core.hashing import fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.core.options import DataOptions
from affectbench.core.progress import say
from affectbench.core.records import Dataset
from affectbench.datasets.arrays import Arrays
from affectbench.models.loading import LoadedModel, load_model
from affectbench.preprocess.detectors import VIOLA_JONES, YUNET
from affectbench.preprocess.faces import are_whole_photos
from affectbench.runner.costs import require_card
from affectbench.runner.fold_weights import loaded_for_folds, patterns_in
from affectbench.runner.plan import Plan, reads_faces, will_train
from affectbench.runner.seen import unseen
from affectbench.runner.spec import RunSpec

T = TypeVar("T")
DATA_BYTES_KEPT = 2**31
_BYTES_PER_RECORD = 1500  # Its id, label, paths and metadata.


class Loader:
    """Loads models and data for one process. `card` is the one that `--devices` gave it.

    `plans` has the plan of the run that it worked on last, and `trained` that run's last fit.
    """

    def __init__(self, card: str | None = None) -> None:
        self.card = card
        self.plans: dict[str, Plan] = {}
        self.trained: dict[str, Any] = {}
        self._models: list[LoadedModel] = []
        self._key: tuple[str, list[str]] | None = None
        self._datasets: dict[str, Dataset] = {}
        self._room = DATA_BYTES_KEPT
        self._sweep: str | None = None
        self._shared: dict[str, Any] = {}

    def release(self) -> None:
        self.plans, self.trained = {}, {}

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """A value that the runs of a sweep share. Any other run computes it anew."""
        if self._sweep and name not in self._shared:
            self._shared[name] = compute()
        return cast(T, self._shared[name]) if self._sweep else compute()

    def plan(self, spec: RunSpec) -> Plan:
        self.release()
        if spec.sweep != self._sweep:
            self._sweep, self._shared = spec.sweep, {}
        found, options = find_benchmark(spec.benchmark), spec.running
        # Absolute paths, as samples are read and answers stored while a model may be elsewhere.
        data = {
            key: place if isinstance(place, Arrays) else Path(place).expanduser().absolute()
            for key, place in as_mapping(spec.data).items()
        }
        root = spec.reading.image_root and Path(spec.reading.image_root).expanduser().absolute()
        reading = replace(spec.reading, image_root=root)
        load = partial(load_task, found, data, read=self.dataset)

        def loaded(files: Mapping[str, str]) -> list[LoadedModel]:
            tried = (zip(options.tune, v, strict=True) for v in product(*options.tune.values()))
            settings = [{**options.settings, **dict(one), **files} for one in tried]
            return self.models(
                fingerprint(spec.model_key, files), spec.model, settings, found.input
            )

        if patterns_in(options.settings):
            models = [loaded_for_folds(loaded, spec.model, options, load(reading, trains=False))]
        else:
            models = loaded({})
        if self.card:
            require_card(models[0], self.card)
        first = replace(models[0], name=spec.name or models[0].name)
        trains = will_train(first, options)
        share = (trains and first.info.validation_share) or VALIDATION_SHARE
        load = partial(load, trains=trains or bool(options.shots), validation_share=share)
        read = partial(
            _task_for, first, load, reading, perturbs=bool(spec.sweep or reading.perturb)
        )
        task = unseen(self.once("task", read).read_with(reading).limited(spec.limit), first)
        return Plan(task, first, options, models if options.tune else ())

    def models(
        self, key: str, model: Any, settings: Sequence[Mapping[str, Any]], default_input: ImageSpec
    ) -> list[LoadedModel]:
        """The model under each of `settings`. The last one leaves memory before the next comes."""
        if not self._serves(key, default_input):
            if self._models:
                self._models = []
                gc.collect()  # A network's hooks often refer back to it.
            self._key = None
            self._models = [load_model(model, each, default_input) for each in settings]
            self._key = key, self._fingerprints()
        return self._models

    def _fingerprints(self) -> list[str]:
        return [fingerprint(model.identity(), model.further_identity()) for model in self._models]

    def _serves(self, key: str, default_input: ImageSpec) -> bool:
        """Only if loading it again would give the same model."""
        if not self._key or self._key[0] != key:
            return False
        for model in self._models:
            # The last run has left its calibration in the one, and its failures in the other.
            is_used_up = model.info.needs_calibration or model.info.served
            is_edited = model.watch.changed(model.watch.parts.items())
            if is_used_up or is_edited or model.lent_input not in (None, default_input):
                return False
        return self._key[1] == self._fingerprints()

    def dataset(self, name: str, data: DataPaths, options: DataOptions) -> Dataset:
        """Once the room is taken, later data is read for each run that needs it."""
        key = fingerprint(name, data, asdict(replace(options, on=None, perturb=None)))
        if key in self._datasets:
            return self._datasets[key]
        dataset = read_dataset(name, data, options)
        if (size := _estimated_bytes(dataset)) <= self._room:
            self._datasets[key], self._room = dataset, self._room - size
        return dataset


def _task_for(
    model: LoadedModel, load: Callable[[DataOptions], Task], options: DataOptions, *, perturbs: bool
) -> Task:
    """The data as this model needs it: faces are cut out of photos."""
    task = load(options)
    _refuse_idle_flags(load, options, task)
    takes_any_picture = model.info.blind or model.info.output == "text"
    needs_crops = perturbs or (task.benchmark.own_data and not takes_any_picture)
    is_settled = options.detect or task.datasets[0].cropped
    parts = task.test, task.folds[0].train if task.benchmark.domains else ()
    if is_settled or not needs_crops or not any(map(are_whole_photos, parts)):
        return task
    problem = f"{' or '.join(d.location for d in task.datasets)} holds whole photos, not face crops"
    if not reads_faces(model):
        raise AmbiguousError(
            f"{problem}. Give --detect yunet to cut out the largest face, or --detect none if "
            f"{model.name} is meant to get the whole picture."
        )
    made_for = model.face_crop and model.face_crop.detector
    detector = (VIOLA_JONES if made_for == VIOLA_JONES.name else YUNET).name
    say(f"{problem}. {model.name} reads faces, so {detector} cuts them out.")
    return load(replace(options, detect=detector))


def _refuse_idle_flags(
    load: Callable[[DataOptions], Task], options: DataOptions, task: Task
) -> None:
    """Each flag gets a value at which its reader stops: an absent header, or unnamed codes."""
    spoilt = {
        f"--column {role}": replace(options, columns={**options.columns, role: "no column"})
        for role in options.columns
    }
    if options.codes and not options.codes_by_file:
        spoilt["--classes"] = replace(options, classes=dict.fromkeys(options.codes, ""))
    for flag, tried in spoilt.items():
        try:
            both = load(tried), task
        except InputError:
            continue
        first, second = ([r.target for d in one.datasets for r in d.records] for one in both)
        if first == second:
            raise IdleOptionError(
                f"{flag} has no effect on {task.datasets[0].location}. Drop it. --classes names "
                "the data's integer codes, and --column the columns of a table."
            )


def _estimated_bytes(dataset: Dataset) -> int:
    """Inputs are mostly paths, but a table's images stay in memory."""
    some = dataset.records[:: len(dataset.records) // 100 + 1]
    held = sum(_bytes_in(source) for record in some for source in record.inputs.values())
    return len(dataset.records) * (_BYTES_PER_RECORD + held // max(1, len(some)))


def _bytes_in(value: Any) -> int:
    if is_dataclass(value) and not isinstance(value, type):
        return sum(_bytes_in(getattr(value, field.name)) for field in fields(value))
    return int(getattr(value, "nbytes", 0)) or sys.getsizeof(value)
