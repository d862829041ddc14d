"""What a model says of unlabelled inputs: predicted and decided by the same code as in a run."""

from collections.abc import Collection, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from affectbench.core.action_units import are_units
from affectbench.core.errors import InputError
from affectbench.core.probabilities import NOT_LOGITS
from affectbench.core.progress import say
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import OutputReader, declared_classes, gives_probabilities
from affectbench.preprocess.streams import STREAM_INPUTS
from affectbench.runner.predicting import Predictor
from affectbench.scoring.decisions import decide
from affectbench.store.journal import predictions_frame

ROWS_KEPT = "The rows so far are written."


@dataclass(frozen=True)
class Decision:
    """The class of one face or clip, or else a `failure`. `explanation` is JSON."""

    label: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    explanation: str | None = None


class Decider:
    """Makes decisions with a trained model, which sees the metadata named in `visible`."""

    def __init__(self, model: LoadedModel, visible: Collection[str] = ()) -> None:
        name, info = model.name, model.info
        if model.trains_by_default:
            raise InputError(
                f"{name} is not trained. Train it with `run`, then give --model the model.toml "
                "under that run's jobs/fit-*/model/."
            )
        if info.output == "text" or are_units(info.classes or ["?"]):
            raise InputError(f"predict shows one class per face, which {name} does not give.")
        if unknown := set(info.inputs or ()) - {"image", *STREAM_INPUTS.values()}:
            raise InputError(f"predict makes no {min(unknown)}, which {name} reads. Use `run`.")
        self.model, self.classes = model, declared_classes(info, name, ())
        reader = OutputReader(name, self.classes, self.classes, info.output)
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
            if gives_probabilities(answers):  # Said once, as there is no result to warn in.
                say(f"Warning: {NOT_LOGITS}")
        rows = predictions_frame(0, zip(ids, answers, strict=True))
        rows = rows.with_columns(gold=pl.lit(classes[0]))
        outcomes = decide(rows, classes, classes, output=self.model.info.output).outcomes
        found = []
        for row, (answer, chosen) in enumerate(zip(answers, outcomes.predicted, strict=True)):
            scores = outcomes.scores[row].tolist() if outcomes.scores is not None else []
            named = dict(zip(classes, scores, strict=False)) if answer.scores is not None else {}
            label = classes[chosen] if chosen >= 0 else answer.label
            failure = None if label else answer.failure or "unparsed"
            found.append(Decision(label, named, failure, answer.explanation))
        return found
