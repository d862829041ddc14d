"""The floor that any model must beat."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from affectbench.core.model import FitContext
from affectbench.core.samples import Sample


class Majority:
    """Always gives one answer: the commonest of the training split, or its mean."""

    files = ()
    adapts = False
    blind = True
    validation_share = 0.0
    classes: tuple[str, ...] = ()

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        self.classes = context.classes
        targets = [sample.target for sample in train]
        answers = [kind.baseline(targets) for kind in context.answer_kinds if kind.outputs]
        are_numbers = all(isinstance(answer, list) for answer in answers)
        self.answer = [number for row in answers for number in row] if are_numbers else answers[0]

    def predict(self, samples: Sequence[Sample]) -> list[Any]:
        return [self.answer] * len(samples)

    def save(self, folder: Path) -> None:
        (folder / "majority.json").write_text(json.dumps([self.answer, self.classes]))

    def load(self, folder: Path) -> None:
        self.answer, self.classes = json.loads((folder / "majority.json").read_text())
