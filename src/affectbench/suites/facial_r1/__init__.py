"""Facial-R1: facial emotion analysis by vision-language models."""

from dataclasses import replace
from functools import partial
from typing import Any

from affectbench.benchmarks.base import ALL, CLASS_METRICS, TEXT_METRICS, UNIT_METRICS, Benchmark
from affectbench.benchmarks.official_splits import (
    OUR_SPLIT,
    GivenSplitElseOurs,
    OfficialSplit,
    SubjectFolds,
)
from affectbench.core.action_units import FACS_NAMES
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.suites import standard
from affectbench.suites.facial_r1.figures import PAPER, published
from affectbench.suites.facial_r1.splits import (
    AUTHORS_SPLIT,
    AuthorsFilesElse,
    AuthorsSplit,
    paper_counts,
)
from affectbench.suites.standard import bp4d, disfa

_WHICH_HALF = "the paper counts 3,589 test images, but does not say which test part they are"
_OTHER_UNITS = "the authors' code averages over a longer list of action units"
_SHORTER_LIST = (
    "F1 is averaged over the conventional action units. The authors' code averages over every "
    "unit with a positive in the test file, which is the list of the variant `extended`."
)
_SEGE_AND_REGE = (
    "SEGE is the mean of the recognition score and ROUGE-L. The paper's tables give REGE, their "
    "sum in percent. Both are reported."
)

_without_emotions = partial(AuthorsFilesElse, asks_emotion=False)
_PARSER = "facial-r1"
_of_paper = partial(Benchmark, paper=PAPER, citation="facial-r1", parser=_PARSER)
_units = partial(_of_paper, classes=(), metrics=UNIT_METRICS, headline="au_f1")


def _with_extended(conventional: Benchmark, units: tuple[int, ...]) -> tuple[Benchmark, Benchmark]:
    """The conventional list of action units, and the longer one in the authors' test file."""
    [dataset] = conventional.datasets
    short = replace(
        conventional,
        variant="conventional",
        title=f"{conventional.title}, {len(conventional.action_units or ())} action units",
        published=published(dataset, "au_f1", caveat=_OTHER_UNITS),
        departures=(_SHORTER_LIST, *conventional.departures),
    )
    return short, replace(
        conventional,
        variant="extended",
        title=f"{conventional.title}, Facial-R1's {len(units)} action units",
        action_units=tuple(sorted(units)),
        published=published(dataset, "au_f1"),
    )


def _after(usual: Benchmark, **changes: Any) -> Benchmark:
    """One of the field's usual protocols, as the paper uses it."""
    own: dict[str, Any] = {
        "paper": PAPER,
        "citation": "facial-r1",
        "parser": _PARSER,
        "same_as": (),
    }
    own |= {"id": usual.id.replace("standard/", "facial-r1/"), "departures": ()}
    own |= {"metrics": CLASS_METRICS} if usual.classes else {}
    return replace(usual, **(own | changes))


def _three_folds(usual: Benchmark, departure: str) -> Benchmark:
    arrange, title = _without_emotions(usual.arrange), usual.datasets[0].upper()
    return _after(usual, title=title, arrange=arrange, departures=(departure,))


FER2013 = _after(
    standard.FER2013,
    arrange=AuthorsFilesElse(standard.FER2013.arrange, other_test_set=False),
    published=published("fer2013", "accuracy", caveat=_WHICH_HALF),
    departures=(f"PrivateTest is our reading: {_WHICH_HALF}.",),
)

DISFA = _with_extended(
    _three_folds(
        standard.DISFA,
        "The paper trains on 52,392 frames and tests on 27,654, named only in its authors' files.",
    ),
    disfa.UNITS,
)

_BP4D, _BP4D_EXTENDED = _with_extended(
    _three_folds(
        standard.BP4D,
        "The paper has one split of 100,813 and 46,034 frames, as many as the variant `fold1`.",
    ),
    bp4d.UNITS,
)
BP4D = (
    _BP4D,
    replace(
        _BP4D,
        variant="fold1",
        title=f"{_BP4D.title}, first fold",
        split="the first of the conventional three subject folds",
        arrange=_without_emotions(SubjectFolds(("1",))),
        counts=paper_counts("bp4d"),
        train_splits=("bp4d:part1", "bp4d:part2"),
        test_splits=("bp4d:part3", "bp4d:test"),
        aggregation="pooled",
        departures=(
            _SHORTER_LIST,
            "The paper does not name its subjects; its counts are this fold's.",
        ),
    ),
    _BP4D_EXTENDED,
)

_RAF_AU_UNITS = (1, 2, 4, 5, 6, 9, 10, 12, 16, 17, 25, 26, 27)
RAF_AU = _with_extended(
    _units(
        id="facial-r1/raf-au",
        title="RAF-AU",
        datasets=("raf-au",),
        action_units=_RAF_AU_UNITS,
        split=OUR_SPLIT,
        arrange=_without_emotions(GivenSplitElseOurs()),
        test_splits=("raf-au:test", "raf-au:our_train"),
        departures=(
            "The release has no split. Only the authors' files name their 3,479 and 853 images.",
            "Images whose action units are `null` are left out.",
        ),
    ),
    (*_RAF_AU_UNITS, 7, 14, 15, 18, 19, 20, 22, 23, 24, 28, 29, 30, 32, 43),
)

AFFECTNET = tuple(
    _after(
        usual,
        arrange=AuthorsFilesElse(GivenSplitElseOurs(without), without=without),
        published=published("affectnet", "accuracy"),
        departures=("The paper tests on 3,493 images, which only its authors' file names.",),
    )
    for usual, without in zip(standard.AFFECTNET, (("contempt",), ()), strict=True)
)

RAF_DB = _after(
    standard.RAF_DB,
    arrange=AuthorsFilesElse(standard.RAF_DB.arrange, other_test_set=False),
    published=published("raf-db", "accuracy"),
)

_faba = partial(
    _of_paper,
    id="facial-r1/faba",
    datasets=("faba",),
    rouge="sentence-union",
    test_splits=("faba:test", "faba:eval"),
    headline="sege",
    departures=(
        "The paper tests on 314 images, which only its authors' file names.",
        "ROUGE-L is FABA's own variant. Facial-R1's code has only the stemmed one.",
        _SEGE_AND_REGE,
    ),
)
FABA = (
    _faba(
        variant="au",
        title="FABA-Instruct, action units with a description",
        classes=(),
        action_units=(1, 2, 4, 5, 6, 10, 12, 17, 24, 25, 26, 43),
        split="the official test file of the action unit task",
        arrange=_without_emotions(OfficialSplit(test=("au_test",))),
        counts={"test": {ALL: 325}},
        metrics=(*UNIT_METRICS, *TEXT_METRICS),
        published=published("faba", "au_f1", "rege", caveat=_OTHER_UNITS),
    ),
    _faba(
        variant="emotion",
        title="FABA-Instruct, emotion with a description",
        classes=BASIC_SEVEN,
        split="the official test file of the emotion task",
        arrange=AuthorsFilesElse(OfficialSplit(test=("emotion_test",))),
        counts={"test": {ALL: 403}},
        metrics=(*CLASS_METRICS, *TEXT_METRICS),
        published=published("faba", "accuracy", "rege"),
    ),
)

FEA_20K = _of_paper(
    id="facial-r1/fea-20k",
    title="FEA-20K, explanations of an emotion by its action units",
    datasets=("fea-20k",),
    classes=standard.EIGHT_EMOTIONS,
    action_units=tuple(FACS_NAMES),
    rouge="stemmed",
    split=AUTHORS_SPLIT,
    arrange=AuthorsSplit(),
    counts=paper_counts("fea-20k"),
    train_splits=("fea-20k:train",),
    test_splits=("fea-20k:test",),
    metrics=(*TEXT_METRICS, *UNIT_METRICS, *CLASS_METRICS),
    headline="rouge_l",
    published=published("fea-20k", "rouge_l", "judge"),
    departures=("The judge's prompt is ours, so the paper's judge figures are context.",),
)
