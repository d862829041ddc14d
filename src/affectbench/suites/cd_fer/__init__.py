"""CD-FER: two labelled sources, five unlabelled targets, and a model per pair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from affectbench.benchmarks.base import Arrangement, Benchmark, Counts, add_counts
from affectbench.benchmarks.fer2013_protocols import PRIVATE_TEST_NAMES
from affectbench.core.errors import DataError
from affectbench.core.folds import Fold
from affectbench.core.hashing import seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record
from affectbench.datasets import fer2013, raf_db
from affectbench.preprocess.face_regions import with_face_regions
from affectbench.store.record import Domains
from affectbench.suites.cd_fer import ckplus, expw, jaffe, sfew
from affectbench.suites.cd_fer import own_data as cross_domain
from affectbench.suites.cd_fer.figures import PAPER, SOURCES, TARGETS, paper_table, published
from affectbench.suites.cd_fer.own_data import of_split

CLASSES = ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral")
_AUTHORS_SPLIT = "adapted on the authors' Train part, scored on their Val part"
_DEPARTURES = (
    "The paper drops every image without landmarks, also from the scored set. Here none is "
    "dropped: a missed face takes the whole picture and mean positions, and is tallied.",
    "Boxes and landmarks come from the data set's files, else from MediaPipe. The paper's "
    "detector is MTCNN.",
    "The paper's AGRA, CADA, DETN, ECAN and DFA keep the epoch that is best on the scored images. "
    "Here that is --select oracle, and is marked.",
)


def _split_by(records: list[Record], unit: Callable[[Record], str], *shares: float) -> list[Record]:
    """The first share of the shuffled units is scored, and the second adapted on.

    No label has a say, and the unit comes from the id: --metadata may change a record's group.
    """
    units = seeded_order({unit(record) for record in records}, 0, "cd-fer")
    scored = max(1, round(shares[0] * len(units)))
    splits = dict.fromkeys(units[scored:][: round(shares[1] * len(units))], "train")
    splits |= dict.fromkeys(units[:scored], "test")
    return [replace(record, split=splits.get(unit(record))) for record in records]


def _split_ckplus(records: list[Record]) -> list[Record]:
    contempt = [replace(r, split=None) for r in records if r.target.label == "contempt"]
    others = [record for record in records if record.target.label != "contempt"]
    if not any(record.split for record in others):
        others = _split_by(others, lambda r: ckplus.subject_of(r.id) or r.id, 0.1, 1)
    return others + contempt


def _split_expw(records: list[Record]) -> list[Record]:
    return _split_by(records, lambda record: record.id.rpartition("#")[0], 1 / 3, 1 / 3)


@dataclass(frozen=True)
class _Target:
    """`pool` is the size of the whole set, where a split of ours depends on all of it."""

    words: str
    test_splits: tuple[str, ...]
    departures: tuple[str, ...] = ()
    counts: Mapping[str, Counts] = field(default_factory=dict)
    test: tuple[str | None, ...] = ("test",)
    adapt: tuple[str | None, ...] = ("train",)
    divide: Callable[[list[Record]], list[Record]] = list
    pool: int | None = None

    def prepare(self, dataset: Dataset, options: DataOptions) -> Dataset:
        if dataset.name in SOURCES:
            return with_face_regions(cross_domain.as_source(dataset), options)
        return with_face_regions(replace(dataset, records=self.divide(dataset.records)), options)

    def arrange(
        self, datasets: Sequence[Dataset], options: DataOptions, trains: bool
    ) -> Arrangement:
        target, *sources = datasets
        fold = Fold("test", of_split(target, *self.test), adapt=of_split(target, *self.adapt))
        if not fold.test or (trains and not fold.adapt):
            raise DataError(
                f"{target.location} has no images to {'adapt on' if fold.test else 'score'}. It "
                f"is {self.words}: use a whole copy."
            )
        words, notices = self._words(target), self._pool_notices(target)
        if sources:
            fold, trained = cross_domain.with_source(fold, sources[0])
            domains = Domains(f"{SOURCES[sources[0].name]}, {trained}", words)
        else:
            domains = Domains(cross_domain.NO_SOURCE, words)
            notices.append(cross_domain.SOURCE_UNCHECKED)
        return Arrangement([fold], domains.split, notices, domains=domains)

    def _words(self, target: Dataset) -> str:
        if target.packaging.startswith(ckplus.AUTHORS_PACKAGING):
            return _AUTHORS_SPLIT
        if target.packaging.startswith(ckplus.CSV_PACKAGING):
            return self.words.replace("subjects", "images")
        return self.words

    def _pool_notices(self, target: Dataset) -> list[Notice]:
        size = sum(record.target.label != "contempt" for record in target.records)
        if self.pool in (None, size) or self._words(target) == _AUTHORS_SPLIT:
            return []
        message = (
            f"This copy of {TARGETS[target.name]} has {size:,} faces of the seven classes and the "
            f"whole one {self.pool:,}, so our split of it is not the usual one."
        )
        return [Notice("count-differs", message)]


def _any_part(name: str) -> tuple[str, ...]:
    """Without an official split, whatever someone trained on overlaps what is scored here."""
    return name, f"{name}:train", f"{name}:test"


_TARGETS = {
    "ckplus": _Target(
        "scored on a tenth of the subjects, adapted on the others (ours, seed 0)",
        _any_part("ckplus"),
        (
            "The rule of the paper's CK+ split is lost. Ours keeps each subject on one side. It "
            "takes each labelled sequence's first frame as neutral and its last three, without "
            "contempt. The authors' own folders keep their split.",
        ),
        divide=_split_ckplus,
        pool=ckplus.FRAMES,
    ),
    "jaffe": _Target(
        "adapted on and scored whole",
        _any_part("jaffe"),
        counts={"test": jaffe.COUNTS},
        test=(None,),
        adapt=(None,),
    ),
    "sfew": _Target(
        "adapted on Train, scored on Val",
        ("sfew:validation", "sfew2.0:validation"),
        counts={"test": sfew.COUNTS["validation"]},
        test=("validation",),
    ),
    "fer2013": _Target(
        "adapted on Training, scored on PublicTest and PrivateTest together",
        (*PRIVATE_TEST_NAMES, "fer2013:public_test", "fer2013:validation"),
        ("The paper's FER2013 figures are whole fractions of 7,110 images; here all 7,178 count.",),
        {
            "test": add_counts(
                CLASSES, fer2013.COUNTS["public_test"], fer2013.COUNTS["private_test"]
            )
        },
        test=("public_test", "private_test", "test"),
    ),
    "expw": _Target(
        "adapted on a third of the photos, scored on another third (ours, seed 0)",
        _any_part("expw"),
        ("The paper's random thirds of ExpW are lost. Ours keep each photo's faces together.",),
        divide=_split_expw,
        pool=expw.FACES,
    ),
}
_SOURCE_WORDS = {
    "raf-db": "RAF-DB's training split, with its test split to validate on",
    "afe": "AFE's training list, with its validation list",
}
_SOURCE_COUNTS = {"raf-db": {"train": raf_db.COUNTS["train"], "validation": raf_db.COUNTS["test"]}}
# The validation set picks the epoch, so a saved model has met it too.
_SOURCE_SPLITS = {"raf-db": ("raf-db:train", "raf-db:test"), "afe": ("afe:train", "afe:validation")}
_READERS = {"raf-db": "raf-db-original", "afe": "afe"}


def _pair(source: str, target: str) -> Benchmark:
    rules = _TARGETS[target]
    domains = Domains(_SOURCE_WORDS[source], rules.words)
    return Benchmark(
        id=f"cd-fer/{source}-to-{target}",
        version=2,
        title=f"From {SOURCES[source]} to {TARGETS[target]}, without the target's labels",
        datasets=(target, _READERS[source]),
        training_only=(_READERS[source],),
        classes=CLASSES,
        split=domains.split,
        domains=domains,
        arrange=rules.arrange,
        prepare=rules.prepare,
        on_request=("landmarks",),
        counts={**_SOURCE_COUNTS.get(source, {}), **rules.counts},
        train_splits=_SOURCE_SPLITS[source],
        test_splits=rules.test_splits,
        input=cross_domain.INPUT,
        paper=PAPER,
        citation="cd-fer",
        published=published(source, target),
        departures=(*rules.departures, *_DEPARTURES),
    )


def _mean(source: str, pairs: Sequence[Benchmark]) -> Benchmark:
    each = "; ".join(f"{TARGETS[name]} {rules.words}" for name, rules in _TARGETS.items())
    domains = Domains(_SOURCE_WORDS[source], each)
    return replace(
        pairs[0],
        id=f"cd-fer/{source}",
        title=f"From {SOURCES[source]} to five targets, and their unweighted mean",
        datasets=(_READERS[source], *TARGETS),
        split=domains.split,
        domains=domains,
        counts=_SOURCE_COUNTS.get(source, {}),
        metrics=("accuracy",),
        aggregation="the unweighted mean over targets",
        published=published(source, None),
        departures=(*(d for rules in _TARGETS.values() for d in rules.departures), *_DEPARTURES),
        parts=tuple(pair.id for pair in pairs),
        part_titles=tuple(TARGETS.values()),
        paper_table=partial(paper_table, source),
    )


_RAF_DB, _AFE = ([_pair(source, target) for target in TARGETS] for source in SOURCES)
RAF_DB_TO_CKPLUS, RAF_DB_TO_JAFFE, RAF_DB_TO_SFEW, RAF_DB_TO_FER2013, RAF_DB_TO_EXPW = _RAF_DB
AFE_TO_CKPLUS, AFE_TO_JAFFE, AFE_TO_SFEW, AFE_TO_FER2013, AFE_TO_EXPW = _AFE
FROM_RAF_DB, FROM_AFE = _mean("raf-db", _RAF_DB), _mean("afe", _AFE)
