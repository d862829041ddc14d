"""One class per sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from affectbench.core.emotions import as_code, resolve
from affectbench.core.errors import TableError, some
from affectbench.core.notices import Notice
from affectbench.core.records import Target
from affectbench.kinds.base import (
    AnswerKind,
    Answers,
    Gold,
    GoldTable,
    Roles,
    Rules,
    Scored,
    each_text,
)
from affectbench.kinds.columns import (
    GOLD_HEADERS,
    PREDICTION_HEADERS,
    AnswerTable,
    Family,
    Question,
)
from affectbench.kinds.labels import breakdowns, checks, columns
from affectbench.kinds.labels.decisions import ClassWords, LabelOutcomes, decide
from affectbench.metrics.base import NO_CLASS
from affectbench.tables.gold import gold_labels


def class_rules(absent_classes: str | None) -> dict[str, str]:
    """The rules for a mean over classes, which the mean over action units follows too."""
    return {
        "absent_classes": checks.ABSENT_RULES[absent_classes or "skip"],
        "extra_classes": "none",
    }


@dataclass(frozen=True)
class Labels(AnswerKind[LabelOutcomes]):
    """`classes` is None where the gold names them. Their order breaks ties."""

    classes: tuple[str, ...] | None = None
    extra_classes: str | None = None

    name = "labels"
    task = "Emotion in stills and frames"
    gold_roles: ClassVar[Roles] = {"gold": GOLD_HEADERS}
    file_gold_roles: ClassVar[Roles] = {
        "gold": ("gold", "true_label", "ground_truth", "y_true", "label")
    }
    answer_roles: ClassVar[Roles] = {"prediction": PREDICTION_HEADERS}
    gives_probabilities = True
    options = ("extra_classes", "absent_classes", "class_words", "ap")

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes or ()

    def has_gold(self, gold: GoldTable) -> bool:
        return "gold" in gold.columns or bool(columns.one_hot_columns(gold))

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, column = gold.table, gold.columns.get("gold")
        optional = gold.is_optional(self)
        if column is None and (marks := columns.one_hot_columns(gold)):
            table, column = table.with_columns({"gold": columns.one_hot(table, marks)}), "gold"
        if column is None:
            if optional:
                return {}
            raise table.lacks("gold", "with the right class")
        given = table.text(column).is_not_null() | (not optional)
        codes, classes = gold.options.codes, gold.classes
        labels = gold_labels(table.keep(given), column, codes, classes)
        return {"gold": labels.clear(len(table)).scatter(given.arg_true(), labels)}

    def settle(self, gold: Gold) -> Self | None:
        classes = self.classes or columns.found_classes(
            gold.rows["gold"], gold.location, gold.options.codes.values()
        )
        unknown = gold.rows.filter(~pl.col("gold").is_in(classes)) if classes else gold.rows.clear()
        for sample_id, label in unknown.select("id", "gold").head(1).iter_rows():
            raise TableError(
                f"{gold.location}: {sample_id} has the label '{label}', which is not a class of "
                f"{gold.benchmark} ({', '.join(classes)}). Rename or remove it, or use "
                "custom/emotion."
            )
        # A paper leaves classes out on purpose. A user's data merely lacks them.
        extra = self.extra_classes or ("wrong" if gold.own_data else None)
        return replace(self, classes=classes, extra_classes=extra) if classes else None

    def item_gold(self, target: Target) -> dict[str, Any]:
        return {"label": self.outputs.index(target.label) if target.label else NO_CLASS}

    def baseline(self, targets: Sequence[Target]) -> Any:
        return max(self.outputs, key=Counter(target.label for target in targets).__getitem__)

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        return self.outputs

    def from_model(self, answer: Any, own: Sequence[str], stored: Sequence[str]) -> str | None:
        if isinstance(answer, Integral) and 0 <= int(answer) < len(own):
            return own[int(answer)]
        if isinstance(answer, str) and as_code(answer) is None:
            return answer.strip() and resolve(answer, stored)
        return None

    def read_predictions(self, file: AnswerTable) -> pl.Series | None:
        return columns.labels(file, self.outputs) if "prediction" in file.columns else None

    def families(self, file: AnswerTable) -> list[Family]:
        return columns.families(file, self.outputs)

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterable[Question]:
        return [columns.question(file, truth, self.outputs)]

    def decide(self, answers: Answers) -> LabelOutcomes:
        options, words = answers.options, ClassWords.of(answers.options, self.outputs)
        rows = answers.rows.with_columns(
            value=words.in_names(answers.rows["value"].cast(pl.String))
        )
        if parser := answers.parser:
            # A stated prediction counts before what the text says.
            parsed = each_text(rows["answer"], lambda text: words.read(text, parser))
            unscored = pl.when(pl.col("scores").is_null())
            rows = rows.with_columns(value=pl.coalesce("value", unscored.then(parsed)))
        return decide(
            rows,
            self.outputs,
            words.renamed(answers.names, has_scores=rows["scores"].count() > 0),
            output=answers.model.output,
            extra_classes=options.extra_classes or self.extra_classes,
            checked=answers.checked,
            absent_classes=options.absent_classes,
        )

    def rules(self, scored: Scored[LabelOutcomes]) -> Rules:
        first, remarks = scored.seeds[0], []
        words = ClassWords.of(scored.run.record.scoring, self.outputs).describe()
        choices = class_rules(first.absent_classes) | ({"class_words": words} if words else {})
        shared = {"classes": ", ".join(self.outputs)}
        if first.output == "classes":
            shared["class words"] = words or "none"
        if first.extra:
            policy, extra = first.extra_classes, some(first.extra)
            choices["extra_classes"], shared["extra-class policy"] = f"{policy} ({extra})", policy
            message = f"is scored with --extra-classes {policy} for {extra}."
            remarks.append(Notice("extra-classes", message, "note"))
        return Rules(
            choices, shared, ["further words were counted as classes"] * bool(words), remarks
        )

    def breakdown(self, scored: Scored[LabelOutcomes]) -> dict[str, Any]:
        return breakdowns.by_class(scored)

    def checks(self, scored: Scored[LabelOutcomes]) -> Iterable[Notice]:
        return checks.warnings(scored)

    def sample_columns(self, outcomes: LabelOutcomes) -> dict[str, pl.Series]:
        inside = pl.Series([*self.outputs, None], dtype=pl.String).gather(outcomes.predicted)
        outside = pl.Series(np.asarray(outcomes.detail).tolist(), dtype=pl.String)
        sure = [None] * len(outcomes) if outcomes.confidence is None else outcomes.confidence
        return {
            "prediction": inside.fill_null(outside),
            "correct": pl.Series(outcomes.correct).set(pl.Series(outcomes.gold == NO_CLASS), None),
            "confidence": pl.Series(sure, dtype=pl.Float64).fill_nan(None),
        }
