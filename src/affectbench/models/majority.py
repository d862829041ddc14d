"""The floor that any model must beat."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from affectbench.core.action_units import commonest_units, format_units, unit_number
from affectbench.core.fitting import FitContext
from affectbench.core.samples import Sample


class Majority:
    """Always answers the commonest class, or the commonest action units, of the training split."""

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
        if any(sample.label for sample in train):
            counts = Counter(sample.label for sample in train)
            self.answer = max(self.classes, key=lambda name: counts[name])
        else:
            scored = frozenset(filter(None, map(unit_number, self.classes)))
            coded = filter(None, (sample.target.action_units for sample in train))
            self.answer = format_units(commonest_units([units.present & scored for units in coded]))

    def predict(self, samples: Sequence[Sample]) -> list[str]:
        return [self.answer] * len(samples)

    def save(self, folder: Path) -> None:
        (folder / "majority.json").write_text(json.dumps([self.answer, self.classes]))

    def load(self, folder: Path) -> None:
        self.answer, self.classes = json.loads((folder / "majority.json").read_text())
