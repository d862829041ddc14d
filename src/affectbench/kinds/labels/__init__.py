"""One class per sample."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar

import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.emotions import as_code, resolve
from affectbench.core.errors import InputError, some
from affectbench.core.kinds import CHECKED, AnswerKind, Roles, is_checked
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.datasets.labels import gold_labels
from affectbench.datasets.manifest import PREDICTION_HEADERS
from affectbench.datasets.roles import GOLD_HEADERS
from affectbench.kinds.labels import breakdowns, checks, files
from affectbench.kinds.labels.decisions import decide, decisions_of, extra_classes
from affectbench.kinds.labels.gold import found_classes, one_hot, one_hot_columns
from affectbench.kinds.labels.words import ClassWords
from affectbench.metrics.base import NO_CLASS
from affectbench.predictions.columns import Question
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.score_columns import Family
from affectbench.scoring.answers import Answers, Decisions, each_text
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.journal import Prediction
from affectbench.store.record import ProtocolRecord

_ABSENT_RULES = {"skip": "left out", "zero": "counted as 0"}


def class_rules(joined: JoinedRun) -> dict[str, str]:
    """The rules for a mean over classes, which the mean over action units follows too."""
    extra = extra_classes(joined)
    policy = f"{decisions_of(joined)[0].extra_classes} ({some(extra)})" if extra else "none"
    absent = _ABSENT_RULES[joined.outcomes[0].absent_classes]
    return {"absent_classes": absent, "extra_classes": policy}


def _words(joined: JoinedRun) -> dict[str, str]:
    record = joined.run.record
    described = ClassWords.of(record.scoring, record.protocol.classes).describe()
    return {"class_words": described} if described else {}


class Labels(AnswerKind):
    task = "Emotion in stills and frames"
    gold_roles: ClassVar[Roles] = {"gold": GOLD_HEADERS}
    file_gold_roles: ClassVar[Roles] = {
        "gold": ("gold", "true_label", "ground_truth", "y_true", "label")
    }
    answer_roles: ClassVar[Roles] = {"prediction": PREDICTION_HEADERS}
    takes_rest = gives_probabilities = True
    objective = "affectbench.kinds.labels.objective:ClassObjective"
    options = ("extra_classes", "absent_classes", "class_words", "ap")

    def has_gold(self, gold: GoldTable) -> bool:
        return "gold" in gold.columns or bool(one_hot_columns(gold))

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, column = gold.table, gold.columns.get("gold")
        optional = gold.is_optional(self)
        if column is None and (marks := one_hot_columns(gold)):
            table, column = table.with_columns({"gold": one_hot(table, marks)}), "gold"
        if column is None:
            if optional:
                return {}
            raise table.lacks("gold", "with the right class")
        given = table.text(column).is_not_null() | (not optional)
        codes, classes = gold.options.codes, gold.classes
        labels = gold_labels(table.keep(given), column, codes, classes)
        return {"gold": labels.clear(len(table)).scatter(given.arg_true(), labels)}

    def settle(
        self, benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str
    ) -> dict[str, Any] | None:
        # A paper leaves classes out on purpose. A user's data merely lacks them.
        rules = CHECKED | ({"extra_classes": "wrong"} if benchmark.own_data else {})
        if benchmark.classes is None:
            classes = found_classes(gold["gold"], location, options.codes.values())
            return {"classes": classes, **rules} if classes else None
        unknown = gold.filter(~pl.col("gold").is_in(benchmark.classes))
        for sample_id, label in unknown.select("id", "gold").head(1).iter_rows():
            raise InputError(
                f"{location}: {sample_id} has the label '{label}', which is not a class of "
                f"{benchmark.id} ({', '.join(benchmark.classes)}). Rename or remove it, or use "
                "custom/emotion."
            )
        return {"classes": benchmark.classes, **rules}

    def outputs(self, protocol: ProtocolRecord) -> tuple[str, ...]:
        return protocol.classes

    def read_answer(
        self, answer: Any, own: Sequence[str], stored: Sequence[str]
    ) -> Prediction | None:
        if isinstance(answer, Integral) and 0 <= int(answer) < len(own):
            return Prediction(own[int(answer)])
        if isinstance(answer, str) and not answer.strip():
            return Prediction(failure="unparsed")
        if isinstance(answer, str) and as_code(answer) is None:
            return Prediction(resolve(answer, stored))
        return None

    def baseline(self, targets: Sequence[Target], names: Sequence[str]) -> Any:
        return max(names, key=Counter(target.label for target in targets).__getitem__)

    def item_gold(self, target: Target, protocol: ProtocolRecord) -> dict[str, Any]:
        return {"label": protocol.classes.index(target.label) if target.label else NO_CLASS}

    def families(self, file: PredictionsFile, protocol: ProtocolRecord) -> list[Family]:
        return files.families(file, protocol.classes)

    def read_file(self, file: PredictionsFile, protocol: ProtocolRecord) -> dict[str, pl.Series]:
        return {"label": files.labels(file, protocol)} if "prediction" in file.columns else {}

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterable[Question]:
        return [files.question(file, truth, protocol.classes)]

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        classes, options = answers.protocol.classes, answers.options
        names, scores = answers.scores(self)
        rows = answers.rows.with_columns(scores=scores, failure=so_far.failure)
        words = ClassWords.of(options, classes)
        names = words.renamed(names, has_scores=bool(scores.is_not_null().any()))
        rows = rows.with_columns(label=words.in_names(rows["label"]))
        if parser := answers.parser:
            # A stated prediction counts before what the text says.
            parsed = each_text(rows["answer"], lambda text: words.read(text, parser))
            unscored = pl.when(pl.col("scores").is_null())
            rows = rows.with_columns(label=pl.coalesce("label", unscored.then(parsed)))
        return decide(
            rows,
            classes,
            names,
            output=answers.model.output,
            extra_classes=options.extra_classes or answers.protocol.settings.get("extra_classes"),
            checked=is_checked(answers.protocol),
            absent_classes=options.absent_classes,
        ).adding(**so_far.outcomes.arrays)

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        return class_rules(joined) | _words(joined)

    def must_match(self, joined: JoinedRun) -> dict[str, str]:
        classes = {"classes": ", ".join(joined.run.record.protocol.classes)}
        if joined.decisions[0].output in ("text", "classes"):
            classes |= {"class words": _words(joined).get("class_words", "none")}
        if not extra_classes(joined):
            return classes
        return classes | {"extra-class policy": decisions_of(joined)[0].extra_classes}

    def departures(self, joined: JoinedRun) -> Iterator[str]:
        if _words(joined):
            yield "further words were counted as classes"

    def remarks(self, joined: JoinedRun, model: str) -> Iterator[Notice]:
        if extra := extra_classes(joined):
            policy = decisions_of(joined)[0].extra_classes
            message = f"{model} is scored with --extra-classes {policy} for {some(extra)}."
            yield Notice("extra-classes", message, "note")

    def breakdowns(self, joined: JoinedRun) -> dict[str, Any]:
        return breakdowns.by_class(joined)

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return checks.warnings(joined, result)

    def sample_columns(
        self, decisions: Decisions, protocol: ProtocolRecord
    ) -> dict[str, pl.Series]:
        outcomes = decisions.outcomes
        inside = pl.Series([*protocol.classes, None], dtype=pl.String).gather(outcomes.predicted)
        outside = pl.when(decisions.failure == "outside_classes").then(decisions.detail)
        unknown = [None] * len(outcomes)
        sure = unknown if outcomes.confidence is None else outcomes.confidence
        return {
            "prediction": pl.select(pl.coalesce(inside, outside)).to_series(),
            "correct": pl.Series(outcomes.correct).set(pl.Series(outcomes.gold == NO_CLASS), None),
            "confidence": pl.Series(sure, dtype=pl.Float64).fill_nan(None),
        }


LABELS = Labels()
