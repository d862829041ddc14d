"""A text per sample, rated against a reference."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.core.errors import some
from affectbench.core.notices import Notice
from affectbench.core.records import Target
from affectbench.kinds.base import AnswerKind, Answers, GoldTable, Roles, Rules, Scored, each_text
from affectbench.kinds.columns import AnswerTable, Question, Rows
from affectbench.kinds.labels import class_rules
from affectbench.kinds.text.metrics import TextOutcomes
from affectbench.store.record import JudgeRecord


@dataclass(frozen=True)
class JudgeSummary(JudgeRecord):
    """Of `asked` answers, `verdicts` got one. `repeat_sd` is the spread of one answer's repeats."""

    verdicts: int
    asked: int
    partial: bool
    repeat_sd: float | None


def _judge_summary(scored: Scored[TextOutcomes]) -> JudgeSummary | None:
    judge, verdicts = scored.run.record.judge, scored.run.verdicts
    if judge is None or verdicts is None:
        return None
    verdicts = verdicts.join(scored.samples.select("id"), on="id", how="semi")
    by_sample = verdicts.group_by("id", "seed").agg(
        given=pl.col("verdict").count() > 0, variance=pl.col("verdict").filter("asked").var()
    )
    variance = by_sample.select(pl.col("variance").mean().sqrt()).item()
    given = int(by_sample["given"].sum())
    return JudgeSummary(
        **vars(judge),
        verdicts=given,
        asked=by_sample.height,
        partial=given < by_sample.height,
        repeat_sd=variance,
    )


def _letters(cells: pl.Series) -> Rows:
    return cells.fill_null("").str.to_lowercase().str.replace_all(r"\W", "").to_numpy()[:, None]


@dataclass(frozen=True)
class Text(AnswerKind[TextOutcomes]):
    """`rouge` names the variant of ROUGE-L."""

    rouge: str = "stemmed"

    name = "text"
    task = "Explanations in words"
    gold_roles: ClassVar[Roles] = {"reference": ("reference", "description")}
    gold_suffices = True
    options = ("rouge",)

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        if "reference" not in gold.columns:
            raise gold.table.lacks("reference", "with the right text")
        return {"reference": gold.table.filled(gold.columns["reference"])}

    def item_gold(self, target: Target) -> dict[str, Any]:
        return {"reference": target.text or ""}

    def read_predictions(self, file: AnswerTable) -> None:
        if "answer" not in file.columns:
            raise file.table.lacks("answer", "with the model's text")

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterable[Question]:
        gold = _letters(truth["reference"])
        return [Question(("answer",), gold, lambda c: len(c.split()) > 3, _letters)]

    def decide(self, answers: Answers) -> TextOutcomes:
        from affectbench.kinds.text.rouge import rouge_l

        rows = answers.rows
        written = each_text(rows["answer"], answers.parser.text if answers.parser else str)
        references, texts = (c.fill_null("").to_list() for c in (rows["reference"], written))
        rouge = rouge_l(references, texts, answers.options.rouge or self.rouge)
        rouge[rows["reference"].is_null().to_numpy()] = np.nan
        verdict = rows["verdict"].cast(pl.Float64).to_numpy() if "verdict" in rows else None
        return TextOutcomes(rouge, verdict, answers.earlier[-1] if answers.earlier else None)

    def rules(self, scored: Scored[TextOutcomes]) -> Rules:
        from affectbench.kinds.text.rouge import VARIANTS

        options, judged = scored.run.record.scoring, {}
        if judge := scored.run.record.judge:
            judged["judge"] = (
                f"{judge.model} as {some(judge.served_by)}, {judge.scale}, {judge.prompt}"
            )
        variant = options.rouge or self.rouge
        return Rules(
            class_rules(options.absent_classes)
            | {"rouge": f"{variant} ({VARIANTS[variant]})"}
            | judged,
            {"ROUGE-L": variant} | judged,
            [f"the paper's ROUGE-L is {self.rouge}"] * (variant != self.rouge),
        )

    def breakdown(self, scored: Scored[TextOutcomes]) -> dict[str, Any]:
        return {"judge": _judge_summary(scored)}

    def checks(self, scored: Scored[TextOutcomes]) -> Iterator[Notice]:
        if not (judge := _judge_summary(scored)):
            return
        if judge.partial:
            message = (
                f"The judge's score is partial: it gave a verdict for {judge.verdicts:,} of "
                f"{judge.asked:,} answers. The same command asks again for the others. If its "
                "replies were cut off, raise --judge-max-tokens."
            )
            yield Notice("judge-partial", message)
        if judge.repeat_sd is not None:
            message = (
                f"Over {judge.repeats} repeats, the judge's verdicts on one answer have a standard "
                f"deviation of {judge.repeat_sd:.2f}."
            )
            yield Notice("judge-repeats", message, "note")

    def sample_columns(self, outcomes: TextOutcomes) -> dict[str, pl.Series]:
        return {"rouge_l": pl.Series(outcomes.rouge).fill_nan(None)}
