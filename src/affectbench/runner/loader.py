"""What a process keeps from one run to the next: the last model, and the data that fits."""

import gc
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any

from affectbench.benchmarks.locating import DataPaths, read_dataset
from affectbench.core.hashing import fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.models.loading import LoadedModel, load_model
from affectbench.runner.sharing import Kept
from affectbench.runner.worker import Worker

DATA_BYTES_KEPT = 2**31
_BYTES_PER_RECORD = 1500  # Its id, label, paths and metadata.


class Loader:
    """Loads models and data for one process. `card` is the one that `--devices` gave it.

    `workers` holds the run that the process worked on last, under its key.
    """

    def __init__(self, card: str | None = None) -> None:
        self.card = card
        self.workers: dict[str, Worker] = {}
        self._models: list[LoadedModel] = []
        self._key: tuple[str, list[str]] | None = None
        self._datasets: dict[str, Dataset] = {}
        self._room = DATA_BYTES_KEPT
        self._sweep: tuple[str | None, Kept] = None, Kept(keeps=False)

    def kept_for(self, sweep: str | None) -> Kept:
        """Only the last sweep's values stay."""
        if sweep != self._sweep[0]:
            self._sweep = sweep, Kept(keeps=sweep is not None)
        return self._sweep[1]

    def models(
        self, key: str, model: Any, settings: Sequence[Mapping[str, Any]], default_input: ImageSpec
    ) -> list[LoadedModel]:
        """The model under each of `settings`. The last one leaves memory before the next comes."""
        self.workers.clear()
        if not self._serves(key, default_input):
            if self._models:
                self._models = []
                gc.collect()  # A network's hooks often refer back to it.
            self._key = None
            self._models = [load_model(model, each, default_input) for each in settings]
            self._key = key, self._fingerprints()
        return self._models

    def _fingerprints(self) -> list[str]:
        return [model.whole_fingerprint() for model in self._models]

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


def _estimated_bytes(dataset: Dataset) -> int:
    """Inputs are mostly paths, but a table's images stay in memory."""
    some = dataset.records[:: len(dataset.records) // 100 + 1]
    held = sum(_bytes_in(source) for record in some for source in record.inputs.values())
    return len(dataset.records) * (_BYTES_PER_RECORD + held // max(1, len(some)))


def _bytes_in(value: Any) -> int:
    if is_dataclass(value) and not isinstance(value, type):
        return sum(_bytes_in(getattr(value, field.name)) for field in fields(value))
    return int(getattr(value, "nbytes", 0)) or sys.getsizeof(value)
