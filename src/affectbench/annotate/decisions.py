"""What a model says of unlabelled inputs: predicted and decided by the same code as in a run."""

from collections.abc import Collection, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from affectbench.core.errors import ModelError
from affectbench.core.options import ScoringOptions
from affectbench.core.probabilities import NOT_LOGITS, are_plainly_probabilities
from affectbench.core.progress import say
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.kinds.catalog import model_outputs
from affectbench.kinds.labels import Labels
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import OutputReader, declared_classes
from affectbench.runner.predicting import Predictor
from affectbench.scoring.answers import decide_answers
from affectbench.store.journal import predictions_frame
from affectbench.store.record import ModelRecord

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
        self._record = ModelRecord(name, outputs, info.output, outputs=by_kind)
        self._reader = reader = OutputReader(name, outputs, by_kind, info.output)
        sample, size = partial(Sample, visible=visible), info.batch_size
        self._predictor = Predictor(name, model.instance, info, reader, sample, size, 1, ROWS_KEPT)
        self._check_logits = info.output == "logits"

    def decide(self, records: Sequence[Record]) -> list[Decision]:
        with chdir(self.model.folder):
            by_id = dict(pair for batch in self._predictor.predict(records) for pair in batch)
        ids, classes = [record.id for record in records], self.classes
        answers = [by_id[sample_id] for sample_id in ids]
        if self._check_logits and any(answer.scores for answer in answers):
            self._check_logits = False
            if are_plainly_probabilities(self._reader.class_scores(answers)):
                say(f"Note: {NOT_LOGITS}")  # Once, as there is no result to hold it.
                self._record = replace(self._record, output="probabilities")
        rows = predictions_frame(0, zip(ids, answers, strict=True))
        rows = rows.with_columns(gold=pl.lit(None, pl.String))
        kinds = [Labels(classes)] if classes else []
        decided = decide_answers(rows, kinds, self._record, ScoringOptions())
        found = []
        for row, answer in enumerate(answers):
            given = {
                name: number
                for kind, own in answer.answers.items()
                for name, number in zip(
                    self._record.outputs[kind], own.get("scores", ()), strict=False
                )
            }
            numbers = {name: given[name] for name in self.numbers if given}
            label, scores = None, list[float]()
            if classes:
                outcomes = decided.outcomes
                chosen = outcomes.predicted[row]
                label = classes[chosen] if chosen >= 0 else outcomes.detail[row]
                scores = (
                    outcomes.scores[row].tolist() if given and outcomes.scores is not None else []
                )
            if not (classes or given or answer.failure):
                raise ModelError(
                    f"predict shows scores, and {self.model.name} gives none. Use `run`."
                )
            failure = None if label or numbers else answer.failure or "unparsed"
            named = dict(zip(classes, scores, strict=False))
            found.append(Decision(label, named, failure, answer.explanation, numbers))
        return found
