"""Any number of labels per sample, judged by how each label's scores rank the samples."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.emotions import as_code, canonical, class_name, spelled
from affectbench.core.errors import DataError, TableError, did_you_mean, some
from affectbench.core.notices import Notice
from affectbench.core.records import Target
from affectbench.kinds.base import AnswerKind, Answers, Gold, GoldTable, Roles, Rules, Scored
from affectbench.kinds.columns import (
    AnswerTable,
    Family,
    Question,
    find_families,
    gold_marks,
    graded,
    scores_question,
)
from affectbench.kinds.values.metrics import THREE_DIMENSIONS
from affectbench.metrics.average_precision import MeanAveragePrecision, per_class_average_precision
from affectbench.metrics.base import Floats, KindOutcomes
from affectbench.tables.candidates import choose

# The gold's column in a run folder, with lists such as `fatigue;peace`.
LISTS, _NONE = "labels", "none"
_HEADERS = ("gold", "gold_labels", "true_labels", "y_true", "categorical_labels", LISTS, "label")
_MISSING_VALUES = ("na", "n/a", "nan", "null", "<na>", "#n/a")


def entries(cell: str) -> list[str]:
    """Of `a;b`, or of a list as Python prints it, where NumPy wraps each entry in its type."""
    plain = re.sub(r"np\.\w+\(([^)]*)\)", r"\1", cell).strip("[]{} ")
    parts = (part.strip("'\" ") for part in re.split(r"[;,|]|(?<=['\"])\s+(?=['\"])", plain))
    return list(filter(None, parts))


def _lists(gold: GoldTable, usual: Sequence[str]) -> pl.Series:
    """From one column of lists, or from a column of 0 and 1 per label, such as `gold_peace`."""
    table, key, named = gold.table, gold.columns.get("gold"), "gold" in gold.options.columns
    marks = {name: own for name, own in gold_marks(table).items() if own not in usual}
    marks = {n: own for n, own in marks.items() if table.text(own).is_in(["0", "1"]).all()}
    if len(marks) > 1 and not named and key in (None, *marks.values()):
        gold.also_read["gold labels"] = [*marks.values()]
        each = (pl.when(table.filled(own) == "1").then(pl.lit(n)) for n, own in marks.items())
        return pl.select(pl.concat_str(each, separator=";", ignore_nulls=True)).to_series()
    if key is None:
        raise table.lacks("gold", "with a list of labels, such as peace;fatigue")
    if not named:
        stem, flag = re.sub(r"_?\d+$", "", key), "--column gold=HEADER"
        numbered = [k for k in table.headers if re.fullmatch(rf"{re.escape(stem)}_?\d*", k)]
        choose(numbered, where=table.path, role="the gold", flag=f"{flag}, or join them with ;")
        rivals = filter(table.has, usual if gold.is_manifest else ())
        choose(rivals, where=table.path, role="the gold", flag=flag, sure=["gold"])
    return table.text(key)


def label_table(lists: Iterable[str], labels: Sequence[str]) -> NDArray[np.bool_]:
    """Samples × labels."""
    return np.array([[name in own for name in labels] for own in (c.split(";") for c in lists)])


@dataclass(frozen=True)
class MultiLabelOutcomes(KindOutcomes):
    """Samples × labels. A failed sample has -inf as scores."""

    positives: NDArray[np.bool_]
    scores: Floats


@dataclass(frozen=True)
class MultiLabel(AnswerKind[MultiLabelOutcomes]):
    """`labels` is None where the gold names them. Only their letter case is changed."""

    labels: tuple[str, ...] | None = None

    name = "multi-label"
    gold_roles: ClassVar[Roles] = {"gold": (*_HEADERS, "emotions", "emotion")}
    file_gold_roles: ClassVar[Roles] = {"gold": _HEADERS}
    gives_probabilities = True
    gold_suffices = True
    options = ("ap",)
    failure_counts = "as ranked last for every label"

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.labels or ()

    def read_gold(self, gold: GoldTable) -> dict[str, pl.Series]:
        table, codes = gold.table, gold.options.codes
        cells = _lists(gold, self.gold_roles["gold"])
        known = self.labels or tuple(codes.values())

        def label(entry: str) -> str:
            name = spelled(entry) if as_code(entry) is None else class_name(entry, codes)
            if name in _MISSING_VALUES:
                raise ValueError(f"'{entry}' is a missing value. List the labels, or write none.")
            if known and (name if self.labels else canonical(name)) not in known:
                raise ValueError(
                    f"'{entry}' is none of the labels ({some(known, 30)})."
                    f"{did_you_mean(name, known)} Correct it."
                )
            return name

        def listed(cell: str) -> str:
            names = [label(entry) for entry in entries(cell) if entry.lower() != _NONE]
            if len(names) > 1 and {*entries(cell)} <= {"0", "1"} and len({*names}) < len(names):
                raise ValueError(f"'{cell}' is a mark per label. List only those that apply.")
            return ";".join(sorted({*names})) or _NONE

        return {LISTS: table.convert(cells.fill_null(_NONE), listed)}

    def settle(self, gold: Gold) -> Self:
        found = {name for cell in gold.rows[LISTS].unique() for name in cell.split(";")} - {_NONE}
        if not found:
            raise DataError(f"{gold.location}: no sample has any label. Check the gold column.")
        return replace(self, labels=self.labels or tuple(sorted(found)))

    def _marks(self, targets: Iterable[Target]) -> NDArray[np.bool_]:
        return label_table(((target.values or {})[LISTS] for target in targets), self.outputs)

    def item_gold(self, target: Target) -> dict[str, Any]:
        return {LISTS: self._marks([target])[0].astype(np.float32)}

    def baseline(self, targets: Sequence[Target]) -> Any:
        return self._marks(targets).mean(axis=0).tolist()

    def own_outputs(self, names: Sequence[str]) -> Sequence[str]:
        rated = THREE_DIMENSIONS if {*THREE_DIMENSIONS} <= {*names} else ()
        return [name for name in names if name not in rated]

    def families(self, file: AnswerTable) -> list[Family]:
        """`p_doubt_confusion` is the score of `doubt/confusion`."""

        def letters(name: str) -> str:
            return re.sub(r"[\W_]", "", name.casefold())

        named = {letters(spell(n)): n for spell in (canonical, spelled) for n in self.outputs}
        return graded(file, find_families(file, lambda _, word, __: named.get(letters(word)))[0])

    def questions(self, file: AnswerTable, truth: pl.DataFrame) -> Iterable[Question]:
        return [scores_question(file, self.outputs, label_table(truth[LISTS], self.outputs))]

    def read_predictions(self, file: AnswerTable) -> None:
        if lacking := [name for name in self.outputs if name not in file.scores.columns]:
            raise TableError(
                f"{file.table.path} has no score for {some(lacking)}, and mAP needs one for every "
                f"label. {file.table.list_columns()} Add a column such as 'p_{lacking[0]}', with "
                "0 if the model never gives that label."
            )

    def decide(self, answers: Answers) -> MultiLabelOutcomes:
        scores = answers.numbers(self.outputs)
        return MultiLabelOutcomes(
            label_table(answers.rows[LISTS], self.outputs),
            np.where(np.isnan(scores), -np.inf, scores),
            failed=np.asarray(np.isnan(scores).all(axis=1)),
            output="a score per label",
        )

    def rules(self, scored: Scored[MultiLabelOutcomes]) -> Rules:
        return Rules(must_match={"labels": ", ".join(self.outputs)})

    def breakdown(self, scored: Scored[MultiLabelOutcomes]) -> dict[str, Any]:
        """Pooled over the folds."""
        gold, one_unit = scored.seeds[0].positives, np.zeros(len(scored.samples), np.int64)
        constant = MultiLabelOutcomes(gold, np.zeros(gold.shape))
        rows: list[dict[str, Any]] = [{"samples": count} for count in gold.sum(axis=0).tolist()]
        for metric in (m for m in scored.metrics if isinstance(m, MeanAveragePrecision)):
            each = [per_class_average_precision(s, one_unit, 1, metric.form) for s in scored.seeds]
            for row, area in zip(rows, np.mean(each, axis=0)[:, -1].tolist(), strict=True):
                row[metric.key] = area if row["samples"] else None
        per_label = dict(zip(self.outputs, rows, strict=True))
        return {"floor": scored.floor("a constant answer", constant), "per_label": per_label}

    def checks(self, scored: Scored[MultiLabelOutcomes]) -> Iterator[Notice]:
        present = zip(self.outputs, scored.seeds[0].positives.sum(axis=0), strict=True)
        if absent := [name for name, occurs in present if not occurs]:
            message = f"No test sample has {some(absent, 10)}. Such a label is left out of mAP."
            yield Notice("absent-classes", message)
        if lacking := [n for n in self.outputs if n not in scored.run.record.model.classes]:
            message = f"The model has no output for {some(lacking, 10)}, so all samples tie there."
            yield Notice("model-lacks-class", message)

    def sample_columns(self, outcomes: MultiLabelOutcomes) -> dict[str, pl.Series]:
        scores = np.where(np.isfinite(outcomes.scores), outcomes.scores, np.nan)
        columns = zip(self.outputs, scores.T, strict=True)
        return {f"p_{name}": pl.Series(column).fill_nan(None) for name, column in columns}
