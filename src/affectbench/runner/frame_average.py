"""A model of stills as a model of clips: its answers for the frames are averaged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from affectbench.core.samples import Sample
from affectbench.models.outputs import OutputReader
from affectbench.store.journal import Prediction


@dataclass(frozen=True)
class FrameAverage:
    """With `may_read_clips` the model declares no inputs, so what it reads shows what it is."""

    prepare: Callable[[Sequence[Sample]], Sequence[Sample]]
    predict_stills: Callable[[Sequence[Sample]], Any]
    reader: OutputReader
    may_read_clips: bool

    def predict(self, samples: Sequence[Sample]) -> list[Prediction]:
        if self.may_read_clips:
            for sample in samples:
                sample.asked_for = ()
            answers = self._answers(batch := self.prepare(samples))
            read = {name for one in (*samples, *batch) for name in getattr(one, "asked_for", ())}
            if read & {"clip", "onset"}:
                return answers
        # One frame of each clip at a time, so that the model's batch size holds.
        moments = zip(*(sample.frames() for sample in samples), strict=True)
        by_moment = [self._answers(self.prepare(frames)) for frames in moments]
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
