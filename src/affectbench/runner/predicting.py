"""Records in, predictions out. No sample is dropped: one without input gets a failure."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import IncompleteError, InputError, SampleError
from affectbench.core.parallel import batches, map_ahead
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.models.outputs import OutputReader, declared_classes
from affectbench.models.user_code import reporting
from affectbench.runner.plan import Plan, PredictJob
from affectbench.store.journal import Prediction

Answered = list[tuple[str, Prediction]]
_Loaded = tuple[dict[str, Sample], Answered]

RESUME_HINT = "Finished work is kept: the same command resumes it"
_SMALL_INPUT_BYTES = 2**15
_PROBE_SAMPLES = 32
# Batch size may change the last digits of a score, and more than that in half precision.
_PROBE_TOLERANCE = 1e-3


def output_reader(plan: Plan, model: Any) -> OutputReader:
    own = declared_classes(model, plan.model.name, plan.task.classes)
    return OutputReader(plan.model.name, own, plan.stored_classes)


def predict_records(
    plan: Plan, model: Any, records: Sequence[Record], seed: int
) -> Iterator[Answered]:
    """A batch at a time. Loading overlaps the model, and a thread-safe model overlaps itself."""
    reader, one_at_a_time, small = output_reader(plan, model), threading.Lock(), False

    def load(batch: Sequence[Record]) -> _Loaded:
        nonlocal small
        samples, failed, size = {}, [], 0
        # Decoding small images is mostly Python, and threads would only fight for the interpreter.
        with one_at_a_time if small else nullcontext():
            for record in batch:
                sample = plan.sample(record, seed)
                try:
                    size += sample.load()
                    samples[record.id] = sample
                except SampleError as error:
                    failed.append((record.id, Prediction(failure=error.kind, detail=str(error))))
        small = size < _SMALL_INPUT_BYTES * len(batch)
        return samples, failed

    def answer(loaded: _Loaded) -> Answered:
        samples, failed = loaded
        if not samples:
            return failed
        remedy = f"{RESUME_HINT} while the model's own file is unchanged."
        with reporting(plan.model.name, IncompleteError, remedy):
            predictions = reader.read(model.predict(list(samples.values())), list(samples))
        return [*zip(samples, predictions, strict=True), *failed]

    work = batches(records, plan.batch_size)
    if getattr(model, "thread_safe", False):
        yield from map_ahead(lambda batch: answer(load(batch)), work, plan.workers)
    else:
        with closing(map_ahead(load, work, plan.workers)) as loaded:
            yield from map(answer, loaded)


def verify_stored(
    plan: Plan, model: Any, job: PredictJob, stored: pl.DataFrame, folder: str
) -> None:
    """Predict some stored samples again, for a model whose weights we can't see."""
    rows = {row["id"]: row for row in stored.head(_PROBE_SAMPLES).iter_rows(named=True)}
    records = [record for record in job.records if record.id in rows]
    for answered in predict_records(plan, model, records, job.seed):
        for sample_id, fresh in answered:
            if not _same(fresh, rows[sample_id]):
                raise InputError(
                    f"{plan.model.name} now answers differently for {sample_id} than the run in "
                    f"{folder} has stored, so the model changed. Choose another --out. A model "
                    "that samples should draw from sample.seed."
                )


def _same(fresh: Prediction, stored: dict[str, Any]) -> bool:
    if (fresh.label, fresh.failure) != (stored["label"], stored["failure"]):
        return False
    if fresh.scores is None or stored["scores"] is None:
        return fresh.scores is stored["scores"]
    now, before = (np.array(scores, np.float64) for scores in (fresh.scores, stored["scores"]))
    return bool(np.nanmax(np.abs(now - before)) <= _PROBE_TOLERANCE * np.nanmax(np.abs(before)))
