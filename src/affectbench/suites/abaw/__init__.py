"""The three tasks of the ABAW challenges on Aff-Wild2, scored on its validation set."""

from functools import partial

from affectbench.benchmarks.base import ALL, VALUE_METRICS, Benchmark
from affectbench.benchmarks.official_splits import OfficialSplit
from affectbench.core.published import Published
from affectbench.kinds.values import Values
from affectbench.suites.abaw import aff_wild2


def _task(name: str, headline: str, train: int, test: int, figure: float) -> partial[Benchmark]:
    caveat = "it is for the hidden test set, and uses sound too"
    return partial(
        Benchmark,
        id=f"abaw/{name}",
        classes=(),
        split="train on Train_Set, test on Validation_Set, all annotated frames pooled",
        arrange=OfficialSplit(),
        counts={"train": {ALL: train}, "test": {ALL: test}},
        train_splits=("aff-wild2:train",),
        test_splits=("aff-wild2:validation", "aff-wild2:test"),
        headline=headline,
        paper="Kollias et al., the ABAW challenges",
        citation="abaw",
        published=(Published("Zhang et al.", headline, figure, "arXiv:2303.10849", caveat),),
        departures=(
            "The test labels are hidden, so the validation set is scored. A model that trains here "
            "chooses its epoch on videos that are held out of training.",
            "Frames without a crop count as failures. Others leave them out, and that score "
            "stands beside ours.",
        ),
        also_answered_only=True,
    )


EXPR = _task("expr", "uf1", 597_361, 284_230, 0.4121)(
    title="Aff-Wild2, eight classes per frame",
    datasets=("aff-wild2",),
    classes=aff_wild2.CLASSES,
    metrics=("uf1", "accuracy", "uar"),
)
VA = _task("va", "ccc", 1_679_857, 382_021, 0.6372)(
    title="Aff-Wild2, valence and arousal per frame",
    datasets=("aff-wild2-va",),
    kinds=(Values(),),
    metrics=VALUE_METRICS,
)
AU = _task("au", "au_f1", 1_359_523, 445_845, 0.5549)(
    title="Aff-Wild2, 12 action units per frame",
    datasets=("aff-wild2-au",),
    action_units=aff_wild2.UNITS,
    metrics=("au_f1",),
)
