"""Records in, predictions out. No sample is dropped: one without input gets a failure."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import IncompleteError, InputError, SampleError, TransientError
from affectbench.core.parallel import BYTES_UNDER_WAY, batches, map_ahead, map_unordered
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.explain.explanations import Explanation
from affectbench.explain.sentences import with_caveats
from affectbench.models.outputs import OutputReader, declared_classes
from affectbench.models.unit_outputs import TextReader, UnitReader
from affectbench.models.user_code import reporting
from affectbench.runner.plan import Plan, PredictJob
from affectbench.store.journal import Prediction

Answered = list[tuple[str, Prediction]]
_Loaded = tuple[dict[str, Sample], Answered]

RESUME_HINT = "Finished work is kept: the same command resumes it"
_SMALL_INPUT_BYTES = 2**15
_MOST_OUTAGES_IN_A_ROW = 8
_PROBE_SAMPLES = 32
# Batch size may change the last digits of a score, and more than that in half precision.
_PROBE_TOLERANCE = 1e-3


def output_reader(plan: Plan, model: Any) -> OutputReader:
    if plan.prompt:
        return TextReader(plan.model.name, (), ())
    info = plan.model.info_of(model)
    own = declared_classes(info, plan.model.name, plan.task.outputs)
    return (OutputReader if plan.task.classes else UnitReader)(
        plan.model.name, own, plan.stored_classes, info.output
    )


def predict_records(
    plan: Plan, model: Any, records: Sequence[Record], seed: int, outages: "Outages"
) -> Iterator[Answered]:
    """A batch at a time. Loading overlaps the model, and a thread-safe model overlaps itself.

    A batch of large inputs goes to the model in parts, so that all under way fit in memory.
    """
    reader, one_at_a_time, small = output_reader(plan, model), threading.Lock(), False
    by_id = {record.id: record for record in records}

    info = plan.model.info_of(model)
    workers = _workers_within_memory(plan, records, seed)
    most_bytes = BYTES_UNDER_WAY // (workers if info.thread_safe else 2 * workers + 1)

    def load(batch: Sequence[Record]) -> tuple[_Loaded, Sequence[Record]]:
        """The first part of a batch, and the records that are left."""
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
                if size + sample.nbytes > most_bytes:  # No room for another of its size.
                    break
        small = size < _SMALL_INPUT_BYTES * len(batch)
        return (samples, failed), batch[len(samples) + len(failed) :]

    def answer(loaded: _Loaded) -> Answered:
        samples, failed = loaded
        if not samples:
            return failed
        remedy = f"{RESUME_HINT} while the model's own file is unchanged."
        with reporting(plan.model.name, IncompleteError, remedy):
            output = model.predict(list(samples.values()))
            if info.explains:
                output = [_cautioned(one, by_id[i]) for one, i in zip(output, samples, strict=True)]
            predictions = reader.read(output, list(samples))
        return [*zip(samples, predictions, strict=True), *failed]

    def answer_batch(part: _Loaded, rest: Sequence[Record]) -> Answered:
        answered = outages.guard(answer, part)
        while rest:
            part[0].clear()  # Its pixels make room for the next part's.
            part, rest = load(rest)
            answered = answered + outages.guard(answer, part)
        return answered

    work = batches(records, plan.batch_size)
    if info.thread_safe:
        yield from map_unordered(lambda batch: answer_batch(*load(batch)), work, workers)
    else:
        with closing(map_ahead(load, work, workers)) as loaded:
            yield from (answer_batch(*batch) for batch in loaded)


def _workers_within_memory(plan: Plan, records: Sequence[Record], seed: int) -> int:
    """Each worker holds at least one input, and the first input stands for the size of all."""
    size = 0
    if plan.workers > 1 and records:
        with suppress(SampleError):
            size = plan.sample(records[0], seed).load(keep=False)
    return max(1, min(plan.workers, BYTES_UNDER_WAY // max(size, 1)))


def _cautioned(answer: Any, record: Record) -> Any:
    if not isinstance(answer, Explanation):
        return answer
    return with_caveats(answer, lambda name: getattr(record.inputs[name], "fallbacks", tuple)())


class Outages:
    """A request that fails leaves its sample for a resumed run. Many in a row end this one."""

    def __init__(self) -> None:
        self._last: TransientError | None = None
        self._in_a_row = 0

    def guard(self, answer: Callable[[_Loaded], Answered], loaded: _Loaded) -> Answered:
        try:
            answered = answer(loaded)
        except TransientError as error:
            self._last, self._in_a_row = error, self._in_a_row + 1
            if self._in_a_row >= _MOST_OUTAGES_IN_A_ROW:
                self.raise_any()
            return loaded[1]
        self._in_a_row = 0 if loaded[0] else self._in_a_row
        return answered

    def raise_any(self) -> None:
        if self._last:
            raise IncompleteError(f"The run is incomplete. {self._last} {RESUME_HINT}.")


def verify_stored(
    plan: Plan, model: Any, job: PredictJob, stored: pl.DataFrame, folder: str
) -> None:
    """Predict some stored samples again, for a model whose weights we can't see."""
    rows = {row["id"]: row for row in stored.head(_PROBE_SAMPLES).iter_rows(named=True)}
    records = [record for record in job.records if record.id in rows]
    outages = Outages()
    for answered in predict_records(plan, model, records, job.seed, outages):
        for sample_id, fresh in answered:
            if not _same(fresh, rows[sample_id]):
                raise InputError(
                    f"{plan.model.name} now answers differently for {sample_id} than the run in "
                    f"{folder} has stored, so the model changed. Choose another --out. A model "
                    "that samples should draw from sample.seed."
                )
    outages.raise_any()


def _same(fresh: Prediction, stored: dict[str, Any]) -> bool:
    if any(
        getattr(fresh, name) != stored[name] for name in ("label", "units", "answer", "failure")
    ):
        return False
    texts = (fresh.explanation, stored["explanation"])
    if len({text and Explanation.from_text(text).scene for text in texts}) > 1:
        return False
    if fresh.scores is None or stored["scores"] is None:
        return fresh.scores is stored["scores"]
    now, before = (np.array(scores, np.float64) for scores in (fresh.scores, stored["scores"]))
    return bool(np.nanmax(np.abs(now - before)) <= _PROBE_TOLERANCE * np.nanmax(np.abs(before)))
