"""From whatever `predict` returned to predictions that name their classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.core.emotions import resolve
from affectbench.core.errors import InputError, ModelError, SampleError
from affectbench.core.model import Answer, Explained, ModelInfo
from affectbench.core.probabilities import could_be_probabilities
from affectbench.kinds.base import Kinds
from affectbench.kinds.catalog import BUILT_IN, as_kind
from affectbench.store.journal import Prediction


def declared_classes(
    info: ModelInfo, name: str, kinds: Kinds = (), declared: Sequence[str] = ()
) -> tuple[str, ...]:
    """The model's classes in its order, as the benchmark's or its `declared` kinds name them."""
    asked = [output for kind in kinds for output in kind.outputs]
    asked += [own for kind in declared for own in as_kind(kind).own_outputs(info.classes)]
    classes = tuple(resolve(str(c), asked) for c in info.classes)
    if not classes and all(kind.is_stated for kind in kinds):
        classes = tuple(asked)  # There is no order to get wrong.
    if not classes:
        raise ModelError(
            f"{name} declares no classes, so its outputs can't be matched to the benchmark's. "
            "Give it a `classes` list, in the order of its outputs. For a checkpoint that "
            "--set weights names, that is --set classes=a,b,c."
        )
    if len(set(classes)) < len(classes):
        raise ModelError(
            f"{name} lists a class twice: {', '.join(classes)}. Name each output once."
        )
    for kind in kinds:
        lacking = [own for own in kind.names if own not in classes]
        if 0 < len(lacking) < len(kind.names):
            raise ModelError(
                f"{name} has no output '{lacking[0]}'. List {' and '.join(kind.names)} in its "
                "`classes`, and return a number for each."
            )
    return classes


class OutputReader:
    """`own` is the model's class order, and `stored` has the outputs that are kept, by kind.

    `output` is what the model says that its scores are. `kinds` read the answers that are no row
    of numbers, and default to the kinds of its outputs.
    """

    def __init__(
        self,
        name: str,
        own: tuple[str, ...],
        stored: Mapping[str, Sequence[str]],
        output: str | None = None,
        kinds: Kinds = (),
    ) -> None:
        self._name, self._own, self._by_kind, self._output = name, own, stored, output
        self._stored = [output for names in stored.values() for output in names]
        # Classes first: only they can read an answer that is a position.
        own_kinds = map(as_kind, sorted(stored, key=BUILT_IN[0].__ne__))
        self._kinds = [kind for kind in kinds if kind.outputs] or [*own_kinds]
        self._bounded = [kind for kind in stored if as_kind(kind).gives_probabilities]
        if unexpected := set(own) - set(self._stored):
            raise ModelError(
                f"After training, {name} has the class '{min(unexpected)}', which it did not "
                "declare before. Use context.classes, or declare `classes` on the class."
            )

    def read(self, output: Any, ids: Sequence[str]) -> list[Prediction]:
        if hasattr(output, "detach"):
            output = output.detach().cpu().tolist()
        if isinstance(output, str | Mapping) or not isinstance(output, Iterable):
            raise ModelError(f"{self._name}: predict must return a list with an answer per sample.")
        answers = list(output)
        if len(answers) != len(ids):
            raise ModelError(
                f"{self._name} gave {len(answers)} answers for {len(ids)} samples. Return one for "
                "each, with None where it has no answer."
            )
        read = [self._one(*pair) for pair in zip(answers, ids, strict=True)]
        if self._output == "probabilities":
            self._refuse_other_scores(self._class_scores(read))
        return read

    def _class_scores(self, read: Sequence[Prediction]) -> NDArray[np.float64]:
        """Those of the scores that can be probabilities."""
        scored = [one.answers for one in read if one.scores]
        rows = [[s for kind in self._bounded for s in one[kind]["scores"]] for one in scored]
        return np.array(rows, np.float64, ndmin=2)

    def _refuse_other_scores(self, scores: NDArray[np.float64]) -> None:
        if not could_be_probabilities(scores):
            raise ModelError(
                f'{self._name} declares output = "probabilities", and gave scores from '
                f"{np.nanmin(scores):.3g} to {np.nanmax(scores):.3g}. For logits or a log-softmax, "
                'declare output = "logits"; for other numbers, "scores".'
            )

    def _one(self, answer: Any, sample_id: str) -> Prediction:
        if isinstance(answer, Prediction):
            return answer
        if isinstance(answer, SampleError):
            return Prediction(failure=answer.kind, detail=str(answer))
        if isinstance(answer, Explained):
            return replace(self._one(answer.scores, sample_id), explanation=answer.to_text())
        if answer is None:
            return Prediction(failure="unparsed")
        try:
            for kind in self._kinds:
                if (value := kind.from_model(answer, self._own, self._stored)) == "":
                    return Prediction(failure="unparsed")
                if value is not None:
                    return Prediction({kind.name: {"value": value}})
        except ValueError as error:
            raise self._bad(sample_id, str(error)) from None
        if isinstance(answer, Mapping):
            by_name = {resolve(str(name), self._own): score for name, score in answer.items()}
            if by_name.keys() != set(self._own):
                raise self._bad(sample_id, f"scores for {', '.join(by_name)}")
            answer = [by_name[name] for name in self._own]
        try:
            row = np.asarray(answer.tolist() if hasattr(answer, "detach") else answer, np.float64)
        except (TypeError, ValueError):
            row = np.zeros((0, 0))
        row = row.reshape(1) if len(self._own) == 1 and not row.ndim else row
        if row.shape != (len(self._own),):
            raise self._bad(sample_id, f"{row.size} scores" if row.ndim == 1 else f"{answer!r:.60}")
        if not np.isfinite(row).all():
            diverged = " If its training has diverged, lower the learning rate."
            raise self._bad(sample_id, "a NaN or infinite score", diverged)
        score = dict(zip(self._own, row.tolist(), strict=True)).get
        return Prediction({k: {"scores": [*map(score, own)]} for k, own in self._by_kind.items()})

    def _bad(self, sample_id: str, what: str, hint: str = "") -> InputError:
        return ModelError(
            f"{self._name} gave {what} for {sample_id}, and has {len(self._own)} classes "
            f"({', '.join(self._own)}). Return a finite number for each, a class's name, or "
            f"None.{hint}"
        )


class TextReader(OutputReader):
    """For a language model, whose replies are stored whole and parsed when they are scored."""

    def _one(self, answer: Any, sample_id: str) -> Prediction:
        if answer is None:
            return Prediction(failure="unparsed")
        if isinstance(answer, str):
            answer = Answer(answer)
        if not isinstance(answer, Answer):
            raise ModelError(
                f"{self._name} has output = 'text', and gave {answer!r:.60} for {sample_id}. "
                "Return a string, or None."
            )
        return Prediction(
            # A reply cut inside a character can hold half of one, which no file can store.
            answer=answer.text.encode(errors="replace").decode(),
            prompt_tokens=answer.prompt_tokens,
            completion_tokens=answer.completion_tokens,
            ending=answer.ending,
            served_by=answer.served_by,
        )
