"""Symmetric label noise: a share of the training labels, each flipped to another class."""

from collections.abc import Sequence
from dataclasses import replace

from affectbench.core.hashing import derived_seed, seeded_order
from affectbench.core.records import Record


def with_noise(
    train: Sequence[Record], classes: Sequence[str], rate: float, seed: int
) -> list[Record]:
    """Every model gets the same flips under one seed, and a higher rate adds to a lower one's."""
    labelled = [record.id for record in train if record.target.label in classes]
    chosen = set(seeded_order(labelled, seed, "label noise")[: round(rate * len(labelled))])

    def flipped(record: Record) -> Record:
        others = sorted(set(classes) - {record.target.label})
        label = others[derived_seed(seed, f"wrong label of {record.id}") % len(others)]
        return replace(record, target=replace(record.target, label=label))

    return [flipped(record) if record.id in chosen else record for record in train]
