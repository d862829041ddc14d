"""A text per sample, rated against a reference."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.core.kinds import AnswerKind, Roles
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.datasets.gold import GoldTable
from affectbench.kinds.labels import class_rules
from affectbench.kinds.text import verdicts
from affectbench.predictions.columns import Question, Rows
from affectbench.predictions.file import PredictionsFile
from affectbench.scoring.answers import Answers, Decisions, each_text
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result
from affectbench.store.record import ProtocolRecord, RunRecord


def _variant(record: RunRecord) -> str:
    return str(record.scoring.rouge or record.protocol.rouge)


def _letters(cells: pl.Series) -> Rows:
    return cells.fill_null("").str.to_lowercase().str.replace_all(r"\W", "").to_numpy()[:, None]


class Text(AnswerKind):
    task = "Explanations in words"
    gold_roles: ClassVar[Roles] = {"reference": ("reference", "description")}
    file_gold_roles: ClassVar[Roles] = gold_roles
    gold_suffices = True
    options = ("rouge",)

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        if "reference" not in gold.columns:
            raise gold.table.lacks("reference", "with the right text")
        return {"reference": gold.table.filled(gold.columns["reference"])}

    def settle(
        self, benchmark: Benchmark, gold: pl.DataFrame, options: DataOptions, location: str
    ) -> dict[str, Any] | None:
        return {"rouge": benchmark.rouge or "stemmed"}

    def read_file(self, file: PredictionsFile, protocol: ProtocolRecord) -> dict[str, pl.Series]:
        if "answer" not in file.columns:
            raise file.table.lacks("answer", "with the model's text")
        return {}

    def item_gold(self, target: Target, protocol: ProtocolRecord) -> dict[str, Any]:
        return {"reference": target.text or ""}

    def sample_columns(
        self, decisions: Decisions, protocol: ProtocolRecord
    ) -> dict[str, pl.Series]:
        return {"rouge_l": pl.Series(decisions.outcomes.rouge).fill_nan(None)}

    def questions(
        self, file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord
    ) -> Iterable[Question]:
        gold = _letters(truth["reference"])
        return [Question(("answer",), gold, lambda c: len(c.split()) > 3, _letters)]

    def decide(self, answers: Answers, so_far: Decisions) -> Decisions:
        from affectbench.kinds.text.rouge import rouge_l

        rows, variant = answers.rows, answers.options.rouge or answers.protocol.rouge
        written = each_text(rows["answer"], answers.parser.text if answers.parser else str)
        references, texts = (c.fill_null("").to_list() for c in (rows["reference"], written))
        rouge = rouge_l(references, texts, str(variant))
        rouge[rows["reference"].is_null().to_numpy()] = np.nan
        if "verdict" in rows.columns:
            so_far = so_far.adding(verdict=rows["verdict"].cast(pl.Float64).to_numpy())
        return so_far.adding(rouge=rouge)

    def choices(self, joined: JoinedRun) -> dict[str, str]:
        from affectbench.kinds.text.rouge import VARIANTS

        variant = _variant(joined.run.record)
        rouge = {"rouge": f"{variant} ({VARIANTS[variant]})"}
        return class_rules(joined) | rouge | verdicts.choices(joined)

    def must_match(self, joined: JoinedRun) -> dict[str, str]:
        return {"ROUGE-L": _variant(joined.run.record)} | verdicts.choices(joined)

    def departures(self, joined: JoinedRun) -> Iterator[str]:
        if _variant(joined.run.record) != (declared := joined.run.record.protocol.rouge):
            yield f"the paper's ROUGE-L is {declared}"

    def breakdowns(self, joined: JoinedRun) -> dict[str, Any]:
        return {"judge": verdicts.judge_summary(joined)}

    def checks(self, joined: JoinedRun, result: Result) -> Iterable[Notice]:
        return verdicts.warnings(joined, result)


TEXT = Text()
