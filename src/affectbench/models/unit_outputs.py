"""Reading the outputs of models that answer with action units, or with text."""

from collections.abc import Set
from typing import Any

from affectbench.core.action_units import format_units, parse_units
from affectbench.core.answers import Answer
from affectbench.core.errors import InputError
from affectbench.models.outputs import OutputReader
from affectbench.store.journal import Prediction


class UnitReader(OutputReader):
    """A set or a list of names is the units themselves; numbers in a row are their scores."""

    expected = "a set of action units, a finite score per unit"

    def _one(self, answer: Any, sample_id: str) -> Prediction:
        names = isinstance(answer, list | tuple) and all(isinstance(name, str) for name in answer)
        if not (names or isinstance(answer, str | Set)):
            prediction = super()._one(answer, sample_id)
            if prediction.label:
                raise self._bad(sample_id, "a single number")
            return prediction
        try:
            listed = answer if isinstance(answer, str) else " ".join(map(str, answer))
            return Prediction(units=format_units(parse_units(listed)))
        except ValueError:
            raise self._bad(sample_id, f"{answer!r:.60}") from None


class TextReader(OutputReader):
    def _one(self, answer: Any, sample_id: str) -> Prediction:
        if answer is None:
            return Prediction(failure="unparsed")
        if isinstance(answer, str):
            answer = Answer(answer)
        if not isinstance(answer, Answer):
            raise InputError(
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
