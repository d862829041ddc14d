"""Warnings for scores that are not what their model says they are."""

from collections.abc import Iterator

from affectbench.core.notices import Notice
from affectbench.core.probabilities import (
    NOT_LOGITS,
    are_plainly_probabilities,
    could_be_probabilities,
)
from affectbench.scoring.decisions import score_matrix
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result


def declared_output(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    model, scores = joined.run.record.model, joined.run.predictions["scores"].drop_nulls()
    if model.output not in ("probabilities", "logits") or scores.is_empty():
        return
    rows = score_matrix(scores, len(model.classes))
    if model.output == "logits":
        if are_plainly_probabilities(rows, independent=not result.classes):
            yield Notice("not-logits", NOT_LOGITS)
    elif not could_be_probabilities(rows):
        yield Notice(
            "not-probabilities",
            "The scores are declared as probabilities, and some lie outside 0 to 1. They count as "
            "plain scores, so there is no calibration error, and mAP may differ. For logits or a "
            'log-softmax, declare output = "logits" and run again.',
        )
