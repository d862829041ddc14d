"""Warnings about a score, whatever its kinds of answer."""

import math
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from affectbench.core.errors import counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import YUNET_HINT
from affectbench.core.probabilities import (
    NOT_LOGITS,
    are_plainly_probabilities,
    could_be_probabilities,
)
from affectbench.kinds.base import score_matrix
from affectbench.scoring.answers import FAILURES, failures_count
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.journal import SCORES

# From this many samples on, a perfect score is more likely a mistake than a feat.
MANY_SAMPLES = 36
FAILURE_CODES = {kind: kind.replace("_", "-") for kind in FAILURES}
FAILURE_CODES |= {"no_stream": "no-face", "no_units": "unparsed"}


def find_notices(joined: JoinedRun, result: Result) -> list[Notice]:
    checks: tuple[Callable[[JoinedRun, Result], Iterable[Notice]], ...] = (
        *(_marks, _leaks, lambda run, _: exposure_notices(run), _perfect, _failures),
        lambda run, _: (notice for kind, own in run.kinds for notice in kind.checks(own)),
        *(_replies, _declared_output, _single_group),
    )
    return [notice for check in checks for notice in check(joined, result)]


def _marks(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if result.partial:
        message = (
            f"Partial result: {result.samples:,} of {result.total_samples:,} {result.on} samples."
        )
        if joined.samples.height < joined.run.samples.height and result.headline == "accuracy":
            floor = np.mean([o.correct.sum() for o in joined.outcomes]) / joined.run.samples.height
            message += f" With missing predictions counted wrong, accuracy is {floor:.2%}."
        sizes = joined.samples["fold"].value_counts()["count"].to_numpy()
        if joined.aggregation == "fold-mean" and 2 * sizes.min() < sizes.max():
            message += (
                f" Its folds have {sizes.min():,} to {sizes.max():,} samples, but weigh the same: "
                "see the pooled score."
            )
        yield Notice("partial", message)
    if result.validation:
        message = "This is a validation score, for choosing among models. It is no test result."
        if joined.run.record.model.selection == "validation":
            message += (
                " The epoch or setting was chosen on these same samples, so it is optimistic."
            )
        yield Notice("validation", message, "note")
    if result.oracle:
        yield Notice("oracle", "Oracle result: the epoch or setting was chosen on the test set.")
    if result.overlap and all(notice.code != "overlap" for notice in joined.run.record.notices):
        message = "Subjects overlap: the score does not show how a model does on new people."
        yield Notice("overlap", message)
    if result.synthetic:
        yield Notice("synthetic", "The data is synthetic: this is no benchmark result.", "note")


def _leaks(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if leaked := int(joined.leaked.sum()):
        yield Notice(
            "test-copies-train",
            f"{leaked:,} of {result.samples:,} {result.on} images are exact copies of a "
            "training image. `affectbench audit` lists them.",
        )


def exposure_notices(joined: JoinedRun) -> Iterator[Notice]:
    """Whether the model, by its own account, has met the scored samples before."""

    def parts(name: str) -> tuple[str, str]:
        dataset, _, split = (
            re.sub(r"[\s_-]", "", name.casefold()).replace("+", "plus").partition(":")
        )
        return dataset, {"val": "validation", "valid": "validation"}.get(split, split)

    on = joined.run.record.protocol.on
    tested = set(map(parts, joined.run.record.protocol.test_splits))
    datasets = {dataset for dataset, _ in tested}
    for entry in joined.run.record.model.trained_on:
        dataset, split = parts(entry)
        if (dataset, split) in tested or (dataset in datasets and split == "all"):
            message = f"The model was trained on '{entry}', which holds {on} samples."
            yield Notice("trained-on-test", message)
        elif dataset in datasets and joined.run.record.protocol.domains:
            message = f"The model was trained on '{entry}', so this score is not cross-domain."
            yield Notice("trained-on-target", message)
        elif dataset in datasets and not split:
            message = f"The model was trained on '{entry}', and does not say on which split."
            yield Notice("trained-on-dataset", message, "note")


def _perfect(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    # Each kind's first metric too: with several kinds, the headline may blend them.
    firsts = {m.takes: m.key for m in reversed(joined.metrics) if m.needs == "predicted"}
    keys = {result.headline, *firsts.values()}
    perfect = [
        metric.label
        for metric in joined.metrics
        if metric.key in result.metrics
        # A share can be perfect by luck, and an error or a correlation can't.
        if metric.key in keys or (metric.bottom, metric.top) != (0, 1)
        if math.isclose(
            result.metrics[metric.key].value,
            metric.top if metric.higher_is_better else metric.bottom,
        )
    ]
    if perfect and result.samples >= MANY_SAMPLES:
        yield Notice(
            "perfect-score",
            f"{perfect[0]} is perfect on {result.samples:,} samples. Check that the gold did not "
            "reach the model, and was not read as its prediction.",
        )


def _failures(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    how = failures_count(joined.run.record.protocol).replace("as wrong", "wrong")
    for kind, count in result.failures.items():
        if not count:
            continue
        failed = pl.concat(
            pl.DataFrame([joined.samples["id"], d.detail]).filter(d.failure.eq_missing(kind))
            for d in joined.decisions
        )
        named = "detail" if kind in ("unreadable", "outside_classes") else "id"
        examples = some(failed[named].fill_null(failed["id"]).unique(maintain_order=True), 3)
        message = f"{counted(count, 'sample')} counted {how}, {FAILURES.get(kind, kind)}"
        packaging = joined.run.record.data.packaging
        hint = kind == "no_face" and any(name in packaging for name in ("Viola-Jones", "MediaPipe"))
        code = FAILURE_CODES.get(kind, kind.replace("_", "-"))  # A plug-in's kind has its own.
        yield Notice(code, f"{message}: {examples}.{YUNET_HINT * hint}")


def _single_group(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if joined.unit != "group" and joined.samples["group"].is_not_null().any():
        yield Notice(
            "single-group",
            f"All test samples come from one group. The interval is over {joined.unit}s, and says "
            "nothing about other people.",
        )


def _replies(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if cut := result.endings.get("cut_off"):
        message = (
            f"{counted(cut, 'answer')} reached the token limit, and got scored as far as written. "
            "An unfinished think block is no answer. --set max_tokens=N raises the limit."
        )
        yield Notice("cut-off", message)
    if refused := result.endings.get("refused"):
        yield Notice("refused", f"The model refused to answer for {counted(refused, 'sample')}.")
    if joined.run.predictions["served_by"].drop_nulls().n_unique() > 1:
        message = f"The server answered as several models: {result.choices['served_by']}."
        yield Notice("several-models", message)
    if orders := result.option_orders:
        message = (
            f"Scores are the mean over {orders.orders} orders of the prompt's options. The answer "
            f"depends on the order for {orders.changed:.1%} of the samples."
        )
        yield Notice("option-order", message, "note")


def _declared_output(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    """Scores that are not what their model says they are."""
    record = joined.run.record
    for kind, _ in joined.kinds:
        own = joined.run.predictions.get_column(SCORES + kind.name, default=None)
        if own is None or not (kind.gives_probabilities and record.model.output):
            continue
        rows = score_matrix(own.drop_nulls(), len(record.model.outputs[kind.name]))
        if record.model.output == "logits":
            if are_plainly_probabilities(rows, independent=not result.classes):
                yield Notice("not-logits", NOT_LOGITS, "note")
        elif record.model.output == "probabilities" and not could_be_probabilities(rows):
            yield Notice(
                "not-probabilities",
                "The scores are declared as probabilities, and some lie outside 0 to 1. They count "
                "as plain scores, which give no calibration error or mAP. For logits or a "
                'log-softmax, declare output = "logits" and run again.',
                "note",
            )
