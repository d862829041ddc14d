"""What a model says of unlabelled inputs, under a run's rules but fast enough for one frame."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from affectbench.core.action_units import parse_units, unit_name
from affectbench.core.errors import ModelError, some
from affectbench.core.probabilities import (
    NOT_LOGITS,
    are_plainly_probabilities,
    could_be_probabilities,
    sum_to,
)
from affectbench.core.progress import say
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.kinds.action_units import ActionUnits
from affectbench.kinds.catalog import as_kind, model_outputs
from affectbench.kinds.labels import Labels
from affectbench.metrics.base import Floats
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import OutputReader, declared_classes
from affectbench.runner.predicting import Predictor
from affectbench.store.journal import Prediction

# Fewer logits than this may all lie between 0 and 1 by chance.
_TELLING_SCORES = 8
ROWS_KEPT = "The rows so far are written."


@dataclass(frozen=True)
class Decision:
    """The class of one face or clip, or else a `failure`. `explanation` is JSON.

    `scores` has the classes, and `numbers` the model's other outputs, such as valence.
    """

    label: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    explanation: str | None = None
    numbers: dict[str, float] = field(default_factory=dict)

    @property
    def caption(self) -> str:
        return "no answer" if self.failure else self.label or ""


class Decider:
    """Makes decisions with a trained model, which sees the metadata named in `visible`."""

    def __init__(self, model: LoadedModel, visible: Collection[str] = ()) -> None:
        name, info = model.name, model.info
        if model.trains_by_default:
            raise ModelError(
                f"{name} is not trained. Train it with `run`, then give --model the model.toml "
                "under that run's jobs/fit-*/model/."
            )
        outputs = (
            () if info.output == "text" else declared_classes(info, name, (), model.answer_kinds)
        )
        by_kind = model_outputs(name, outputs, model.answer_kinds)
        self.classes = by_kind.get(Labels.name, ())
        self.numbers = tuple(output for output in outputs if output not in self.classes)
        if not outputs:
            raise ModelError(f"predict shows scores per face, and {name} writes text. Use `run`.")
        self.model, self.outputs = model, outputs
        self._by_kind, self._are_logits = by_kind, dict[str, bool]()
        reader = OutputReader(name, outputs, by_kind, info.output)
        sample, size = partial(Sample, visible=visible), info.batch_size
        self._predictor = Predictor(name, model.instance, info, reader, sample, size, 1, ROWS_KEPT)

    def decide(self, records: Sequence[Record]) -> list[Decision]:
        with chdir(self.model.folder):
            answers = self._predictor.answers(records)
        return [self._decided(answer) for answer in answers]

    def confidence(self, decision: Decision) -> float | None:
        """The probability of its class, if the scores are probabilities."""
        output, scores = self.model.info.output, decision.scores
        if not scores or output == "scores" or not (output or sum_to(_row(scores.values()), 1)):
            return None
        return scores.get(decision.label or "")

    def _decided(self, answer: Prediction) -> Decision:
        given = {kind: self._numbers(kind, own) for kind, own in answer.answers.items()}
        scores = given.pop(Labels.name, {})
        numbers = {name: number for own in given.values() for name, number in own.items()}
        label = answer.answers.get(Labels.name, {}).get("value")
        raw = answer.answers.get(Labels.name, {}).get("scores", ())
        # As in a run, equal scores choose no class. Two may well be even.
        if raw and (len(set(raw)) > 1 or len(raw) == 1 or (len(raw) == 2 and raw[0])):
            label = label or self.classes[raw.index(max(raw))]
        failure = None if label or numbers else answer.failure or "unparsed"
        return Decision(label, scores if label else {}, failure, answer.explanation, numbers)

    def _numbers(self, kind: str, answer: Mapping[str, Any]) -> dict[str, float]:
        names, model = self._by_kind[kind], self.model.name
        if "scores" in answer:
            return dict(
                zip(names, self._as_shown(kind, _row(answer["scores"]))[0].tolist(), strict=True)
            )
        if kind == Labels.name:
            return {}
        if kind != ActionUnits.name:
            raise ModelError(f"predict shows scores, and {model} gives none. Use `run`.")
        present = {*map(unit_name, parse_units(answer["value"]))}
        if unknown := sorted(present - {*names}):
            raise ModelError(f"{model} answered {some(unknown)}. Add that to its `classes`.")
        return {name: float(name in present) for name in names}

    def _as_shown(self, kind: str, row: Floats) -> Floats:
        """Logits become probabilities: classes compete, and any other output stands alone."""
        if self.model.info.output != "logits" or not as_kind(kind).gives_probabilities:
            return row
        alone = kind != Labels.name
        if kind not in self._are_logits or not could_be_probabilities(row):
            telling = not alone or row.size >= _TELLING_SCORES
            if plain := telling and are_plainly_probabilities(row, independent=alone):
                say(f"Note: {NOT_LOGITS}")  # Here, as there is no result to hold it.
            self._are_logits[kind] = not plain
        if not self._are_logits[kind]:
            return row
        weights = np.exp(row - row.max())
        return np.asarray((1 + np.tanh(row / 2)) / 2 if alone else weights / weights.sum())


def _row(numbers: Collection[float]) -> Floats:
    return np.array([[*numbers]], np.float64)
