"""Whether a model's answer for a sample depends on the other samples of its batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from affectbench.core.errors import AffectbenchError, LeakError
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.runner.predicting import Predictor
from affectbench.store.journal import Prediction

CHECKED_SAMPLES = 24
_COMPANY, _REPEATS = 4, 4
# The mean movement that rounding explains: of scores as a share of the largest, and of answers
# as the share that changes. One near tie can send a whole text another way.
_SCORES, _ROUGH_SCORES, _LABELS, _TEXTS = 0.01, 0.03, 0.05, 0.2
_FIRST_WORDS = 6


def batch_notices(
    predictor: Predictor, records: Sequence[Record], answers: Mapping[str, Prediction]
) -> list[Notice]:
    """Ask again for `records`, each among those whose answers were most like its own.

    Such a batch is as unlike a shuffled one as it can be. Where answers move, asking again in the
    same batches shows how much of that is the model's own sampling. Batches of one are checked
    too: the stored answers may come from larger ones, and a model may remember earlier samples.
    """
    if len(records) < 2:
        return []
    ordered = sorted(records, key=lambda record: _top_answer(answers[record.id]))
    size = predictor.batch_size
    company = min(_COMPANY, size, max(2, size // 2), len(ordered) // 2)
    asking = replace(predictor, batch_size=company, calls=None, remedy="The run is complete.")
    stored = [answers[record.id] for record in ordered]
    tolerance = _tolerance(stored[0], predictor.info.choices.get("precision", "fp32"))
    try:
        moved = _movement(stored, again := asking.answers(ordered))
        if moved.mean() <= tolerance:
            return []
        repeats = [asking.answers(ordered) for _ in range(_REPEATS)]
    except AffectbenchError as error:
        message = f"The model could not be asked again in smaller batches: {error}"
        return [Notice("batch-unchecked", message, "note")]
    sampling = np.mean([_movement(again, repeat) for repeat in repeats], axis=0)
    beyond = np.mean([_movement(stored, repeat) for repeat in repeats], axis=0) - sampling
    chance = 3 * beyond.std() / np.sqrt(len(beyond)) if sampling.mean() > tolerance / 10 else 0
    if beyond.mean() <= tolerance + chance:
        return []
    raise LeakError(
        f"The answers for {int((moved > tolerance).sum())} of {len(moved)} samples moved when they "
        "were predicted in other batches, so the score depends on which test samples come "
        "together. Look for a missing eval(), for attention, normalisation or dynamic quantisation "
        "across the batch, and for state kept between calls. For all but the last, --batch-size 1 "
        "in another --out scores each sample alone. If the method is meant to learn from its "
        "test batches, add --no-batch-check."
    )


def _words(answer: Prediction) -> list[str]:
    return (answer.answer or "").split()[:_FIRST_WORDS]


def _stated(answer: Prediction) -> str:
    return str((answer.stated, answer.failure, _words(answer)))


def _scores(answer: Prediction) -> np.ndarray:
    return np.nan_to_num(np.array(answer.scores, np.float64))


def _top_answer(answer: Prediction) -> tuple[int, float, str]:
    scores = _scores(answer) if answer.scores else np.zeros(1)
    return int(scores.argmax()), float(scores.max()), _stated(answer)


def _tolerance(answer: Prediction, precision: str) -> float:
    if answer.scores:
        return _SCORES if precision == "fp32" else _ROUGH_SCORES
    return _TEXTS if answer.answer else _LABELS


def _movement(first: Sequence[Prediction], second: Sequence[Prediction]) -> np.ndarray:
    largest = [np.abs(_scores(answer)).max() for answer in first if answer.scores]
    scale = (largest and np.mean(largest)) or 1
    return np.array(
        [
            np.abs(_scores(a) - _scores(b)).max() / scale
            if a.scores and b.scores
            else float(_stated(a) != _stated(b))
            for a, b in zip(first, second, strict=True)
        ]
    )
