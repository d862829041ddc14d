"""The one predict loop. No sample is dropped: one without input gets a failure."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from affectbench.core.errors import (
    IncompleteError,
    ModelError,
    SampleError,
    TransientError,
)
from affectbench.core.model import Explained, Model, ModelInfo, Predict
from affectbench.core.parallel import (
    BATCH_BYTES,
    BYTES_UNDER_WAY,
    SMALL_INPUT_BYTES,
    batches,
    map_ahead,
    map_unordered,
)
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.models.outputs import OutputReader, TextReader, declared_classes
from affectbench.models.user_code import reporting
from affectbench.runner.plan import Plan
from affectbench.store.journal import Prediction

Answered = list[tuple[str, Prediction]]

RESUME_HINT = "Finished work is kept: the same command resumes it"
_MOST_OUTAGES_IN_A_ROW = 8


class Call(NamedTuple):
    """One call of a model's `predict`, by the clock."""

    start: float
    end: float
    samples: int


@dataclass
class _Part:
    """The samples that go to the model together, the failures beside them, and the batch's rest."""

    ids: list[str]
    samples: Sequence[Sample]
    failed: Answered
    rest: Sequence[Record]


def prepared(info: ModelInfo, samples: Sequence[Sample]) -> Sequence[Sample]:
    """What a model does to a batch on a loader's thread, while it answers an earlier one."""
    if not (info.prepare_ahead and samples):
        return samples
    keys, batch = [sample.key for sample in samples], info.prepare_ahead(samples)
    if not isinstance(batch, Sequence) or [getattr(one, "key", None) for one in batch] != keys:
        raise ModelError("prepare_ahead must return the samples that it got, in the same order.")
    return batch


def output_reader(plan: Plan, model: Any) -> OutputReader:
    if plan.prompt:
        return TextReader(plan.model.name, (), {})
    info = plan.model.info_of(model)
    own = declared_classes(info, plan.model.name, plan.task.kinds)
    return OutputReader(plan.model.name, own, plan.outputs, info.output, plan.task.kinds)


def over_frames(
    predict: Predict, info: ModelInfo, reader: OutputReader
) -> tuple["FrameAverage", ModelInfo]:
    """A model of stills for clips. It prepares each frame itself, and explains none."""
    return FrameAverage(predict, info, reader), replace(info, prepare_ahead=None, explains=False)


def predictor_for(plan: Plan, model: Model, seed: int) -> "Predictor":
    info, reader = plan.model.info_of(model), output_reader(plan, model)
    if plan.averages_frames:
        model, info = over_frames(model.predict, info, reader)
    feeding = partial(plan.test_sample, seed=seed), plan.batch_size, plan.workers
    return Predictor(plan.model.name, model, info, reader, *feeding, calls=[])


@dataclass
class Predictor:
    """A trained model with the way to feed and read it. `remedy` ends the message of a failure."""

    name: str
    model: Model
    info: ModelInfo
    reader: OutputReader
    sample: Callable[[Record], Sample]
    batch_size: int
    workers: int
    remedy: str = f"{RESUME_HINT} while the model's own file is unchanged."
    calls: list[Call] | None = None  # Given a list, it is filled.
    _outage: TransientError | None = None
    _outages_in_a_row: int = 0

    def predict(self, records: Sequence[Record]) -> Iterator[Answered]:
        """A batch at a time. Loading overlaps the model, and a thread-safe model overlaps itself.

        A batch of large inputs goes to the model in parts, so that all under way fit in memory.
        """
        by_id = {record.id: record for record in records}
        batch_size, workers = self._within_memory(records)
        one_at_a_time, small = threading.Lock(), False

        def load(batch: Sequence[Record]) -> _Part:
            nonlocal small
            samples, failed, size = {}, [], 0
            with one_at_a_time if small else nullcontext():
                for record in batch:
                    sample = self.sample(record)
                    try:
                        size += sample.load()
                        samples[record.id] = sample
                    except SampleError as error:
                        failure = Prediction(failure=error.kind, detail=str(error))
                        failed.append((record.id, failure))
                    if size + sample.nbytes > BATCH_BYTES:  # No room for another of its size.
                        break
            small = size < SMALL_INPUT_BYTES * len(batch)
            with reporting(self.name, IncompleteError, self.remedy):
                ready = prepared(self.info, list(samples.values()))
            return _Part(list(samples), ready, failed, batch[len(samples) + len(failed) :])

        answer, work = partial(self._answer, load, by_id), batches(records, batch_size)
        if len(work) == workers == 1 and not self.info.served:  # A live frame needs no thread.
            yield answer(load(records))
        elif self.info.thread_safe:
            yield from map_unordered(lambda batch: answer(load(batch)), work, workers)
        else:
            with closing(map_ahead(load, work, workers)) as loaded:
                yield from map(answer, loaded)
        self._raise_any_outage()

    def answers(self, records: Sequence[Record]) -> list[Prediction]:
        by_id = dict(chain.from_iterable(self.predict(records)))
        return [by_id[record.id] for record in records]

    def _within_memory(self, records: Sequence[Record]) -> tuple[int, int]:
        """The batch size and the workers for inputs that are as large as the first."""
        size = 1
        if len(records) > self.batch_size:
            with suppress(SampleError):
                size = max(1, self.sample(records[0]).load(keep=False))
        workers = min(self.workers, BYTES_UNDER_WAY // size)
        # With room for larger ones, since the rest of a batch is loaded while the model waits.
        return max(1, min(self.batch_size, BATCH_BYTES // (2 * size))), max(1, workers)

    def _answer(
        self, load: Callable[[Sequence[Record]], _Part], records: dict[str, Record], part: _Part
    ) -> Answered:
        """A whole batch, from its first part on."""
        answered: Answered = []
        while True:
            if part.ids:
                with self._outlasting_outages(), reporting(self.name, IncompleteError, self.remedy):
                    start = time.perf_counter()
                    output = self.model.predict(part.samples)
                    if self.info.explains:
                        pairs = zip(output, part.ids, strict=True)
                        output = [_cautioned(one, records[sample_id]) for one, sample_id in pairs]
                    predictions = self.reader.read(output, part.ids)  # It waits for a GPU.
                    if self.calls is not None:
                        self.calls.append(Call(start, time.perf_counter(), len(part.ids)))
                    answered += zip(part.ids, predictions, strict=True)
            answered += part.failed
            if not part.rest:
                return answered
            part.samples = ()  # Its pixels make room for the next part's.
            part = load(part.rest)

    @contextmanager
    def _outlasting_outages(self) -> Iterator[None]:
        """A request that fails leaves its samples for a resumed run. Many in a row end this one."""
        try:
            yield
            self._outages_in_a_row = 0
        except TransientError as error:
            self._outage, self._outages_in_a_row = error, self._outages_in_a_row + 1
            if self._outages_in_a_row >= _MOST_OUTAGES_IN_A_ROW:
                self._raise_any_outage()

    def _raise_any_outage(self) -> None:
        if self._outage:
            raise IncompleteError(f"The run is incomplete. {self._outage} {self.remedy}")


def _cautioned(answer: Any, record: Record) -> Any:
    if not isinstance(answer, Explained):
        return answer
    return answer.with_caveats(lambda name: getattr(record.inputs.get(name), "fallbacks", tuple)())


@dataclass(frozen=True)
class FrameAverage:
    """A model of stills as a model of clips: its answers for the frames are averaged."""

    predict_stills: Predict
    info: ModelInfo
    reader: OutputReader

    def predict(self, samples: Sequence[Sample]) -> list[Prediction]:
        if self.info.inputs is None:  # Then what it reads shows what it is.
            for sample in samples:
                sample.asked_for = ()
            answers = self._answers(batch := prepared(self.info, samples))
            read = {name for one in (*samples, *batch) for name in getattr(one, "asked_for", ())}
            if read & {"clip", "onset"}:
                return answers
        # One frame of each clip at a time, so that the model's batch size holds.
        moments = zip(*(sample.frames() for sample in samples), strict=True)
        by_moment = [self._answers(prepared(self.info, frames)) for frames in moments]
        return list(map(_mean, zip(*by_moment, strict=True)))

    def _answers(self, batch: Sequence[Sample]) -> list[Prediction]:
        return self.reader.read(self.predict_stills(batch), ["a clip"] * len(batch))


def _mean(frames: Sequence[Prediction]) -> Prediction:
    """Of the answered frames: the mean scores, else the commonest answer, the earliest in a tie."""
    answered = [frame for frame in frames if not frame.failure] or frames
    if all(frame.scores for frame in answered):
        means = {}
        for kind in answered[0].answers:
            mean = np.array([one.answers[kind]["scores"] for one in answered], float).mean(axis=0)
            means[kind] = {"scores": [None if np.isnan(one) else one for one in mean.tolist()]}
        return Prediction(means)
    votes = Counter(frame.stated for frame in answered)
    return max(answered, key=lambda frame: votes[frame.stated])
