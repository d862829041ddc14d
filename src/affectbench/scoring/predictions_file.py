"""Reading a file of predictions that were made elsewhere."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import as_code, class_name, resolve
from affectbench.core.errors import InputError, some
from affectbench.core.options import DataOptions
from affectbench.datasets.gold import GOLD_ROLES, Asked, unit_lists
from affectbench.datasets.manifest import GROUP_HEADERS, PREDICTION_HEADERS, own_columns
from affectbench.datasets.manifest import ROLES as MANIFEST_ROLES
from affectbench.scoring.score_columns import Family, choose_family, find_families
from affectbench.store.journal import as_predictions
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

ROLES = {
    "id": ("id", *MANIFEST_ROLES["path"]),
    "prediction": PREDICTION_HEADERS,
    "gold": ("gold", "true_label", "ground_truth", "y_true", "label"),
    "group": GROUP_HEADERS,
    "fold": ("fold",),
    "split": ("split",),
    "seed": ("seed",),
    "failure": ("failure",),
    "answer": ("answer", "response"),
}
# This role takes a pattern of headers, such as p_*, in place of one header.
SCORES_ROLE = "scores"
_NUMBER = re.compile(r"[+-]?\d*\.?\d+(?:e[+-]?\d+)?")


def _holds_scores(entries: list[str]) -> bool:
    """A ranking of codes has no fractions and no repeats; a row of scores or a one-hot row has."""
    if not all(map(_NUMBER.fullmatch, entries)):
        return False
    if len(entries) == 1:
        return as_code(entries[0]) is None
    return len(set(entries)) < len(entries) or not all(map(str.isdecimal, entries))


@dataclass(frozen=True)
class PredictionsFile:
    """`columns` maps each role that the file has to its column. `named` is what --column says."""

    table: Table
    columns: Mapping[str, str]
    codes: Mapping[int, str]
    asked: Asked
    named: Mapping[str, str]

    @classmethod
    def open(
        cls, path: Path, options: DataOptions, asked: Asked, *, shares_columns: bool
    ) -> "PredictionsFile":
        """With `shares_columns`, a header in --column may be meant for a manifest instead."""
        roles = ROLES | asked.roles()
        usual = [header for headers in roles.values() for header in headers]
        table = read_table(path, [*usual, *options.columns.values()], sheet=options.sheet)
        mapped = {
            role: header
            for role, header in own_columns(table, options).items()
            if table.has(header) or not (shares_columns and role in MANIFEST_ROLES | GOLD_ROLES)
        }
        columns = table.assign(roles, mapped)
        if "id" not in columns:
            raise table.lacks("id", "that names each sample")
        if SCORES_ROLE in mapped:
            stated = {"prediction", "answer"} - mapped.keys()
            columns = {role: key for role, key in columns.items() if role not in stated}
        return cls(table, columns, options.codes, asked, mapped)

    def keep(self, wanted: pl.Series) -> "PredictionsFile":
        return replace(self, table=self.table.keep(wanted))

    def seeds(self) -> pl.Series:
        if "seed" not in self.columns:
            return pl.zeros(len(self.table), pl.Int64, eager=True)

        def whole(cell: str) -> str:
            if not re.fullmatch(r"[0-9]{1,18}", cell) and as_code(cell) is None:
                raise ValueError(f"the seed '{cell}' is not a whole number. Correct it.")
            return cell if cell.isdecimal() else str(as_code(cell))

        return self.table.convert(self.table.filled(self.columns["seed"]), whole).cast(pl.Int64)

    def families(self, classes: tuple[str, ...]) -> list[Family]:
        """Every set of columns that names the classes, or else action units."""
        if not (classes or self.asked.units):
            return []
        free = [key for key in self.table.headers if key not in self.columns.values()]
        return find_families(self.table, free, classes, self.codes, self.named.get(SCORES_ROLE))

    def score_columns(self, classes: tuple[str, ...]) -> Family:
        return choose_family(self.table, self.families(classes), self.named.get(SCORES_ROLE))

    def read(
        self, ids: pl.Series, classes: tuple[str, ...]
    ) -> tuple[pl.DataFrame, tuple[str, ...]]:
        """The predictions in a journal's columns, and the model's classes."""
        table, score_columns = self.table, self.score_columns(classes).columns
        if self.asked.text and "answer" not in self.columns:
            raise table.lacks("answer", "with the model's text")
        if not (score_columns or self.columns.keys() & {"prediction", "answer"}):
            raise InputError(
                f"{table.path} has neither a 'prediction' column nor a score column per class, nor "
                "raw text in an 'answer' column. "
                f"{table.list_columns()} Name the column with --column prediction=HEADER, "
                "the score columns with --column scores=p_*, or codes with --classes a,b,c."
            )
        nothing = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        stated = "prediction" in self.columns
        labels = self._labels(classes) if stated and classes else nothing
        listed = stated and not classes and self.asked.units
        units = unit_lists(table, self.columns["prediction"]) if listed else nothing
        answers = table.text(self.columns["answer"]) if "answer" in self.columns else nothing
        reasons = table.text(self.columns["failure"]) if "failure" in self.columns else nothing
        frame = pl.DataFrame({"id": ids, "seed": self.seeds(), "label": labels, "why": reasons})
        scores = self._scores(score_columns, labels, reasons) if score_columns else None
        # An empty list of units is an answer, unless the row gives a reason for having none.
        declined = pl.col("why").is_not_null() & (units == "none")
        frame = frame.with_columns(
            scores=scores, answer=answers, units=pl.when(~declined).then(units)
        )
        unanswered = pl.all_horizontal(pl.col("label", "scores", "units", "answer").is_null())
        kind = pl.col("why").str.to_lowercase().str.replace_all(r"[\s-]", "_")
        frame = frame.with_columns(
            failure=pl.when(unanswered & kind.is_in(["no_face", "no_stream", "unreadable"]))
            .then(kind)
            .when(unanswered)
            .then(pl.lit("unparsed")),
        )
        answered = sorted(set(labels.drop_nulls().unique()) - set(classes))
        model_classes = tuple(score_columns) or (*classes, *answered)
        return as_predictions(frame), model_classes

    def _labels(self, classes: tuple[str, ...]) -> pl.Series:
        def first_class(cell: str) -> str:
            whole = resolve(cell, classes)
            if whole in classes:
                return whole
            if as_code(cell) is not None:
                return resolve(class_name(cell, self.codes), classes)
            entries = [entry.strip(" '\"") for entry in cell.strip("[]()").split(",")]
            if _holds_scores(entries):
                raise ValueError(
                    f"the prediction '{cell}' holds numbers. Give a class name, or one column of "
                    "scores per class."
                )
            return resolve(class_name(entries[0], self.codes), classes)

        table = self.table
        cells = table.text(self.columns["prediction"])
        labels = table.convert(cells, first_class).replace("", None)
        outside = labels.is_not_null() & ~labels.is_in(classes).fill_null(False)
        if 2 * int(outside.sum()) > len(table) and not self.score_columns(classes).columns:
            raise table.error(
                outside.arg_true()[0],
                f"most predictions ({some(labels.filter(outside).unique(maintain_order=True))}) "
                f"are not among the classes ({', '.join(classes)}). Check the benchmark and the "
                "column (--column prediction=HEADER).",
            )
        return labels

    def _scores(
        self, columns: Mapping[str, str], labels: pl.Series, reasons: pl.Series
    ) -> pl.Series:
        numbers = pl.DataFrame([self.table.numbers(column) for column in columns.values()])
        blank = numbers.select(pl.all_horizontal(pl.all().is_null())).to_series()
        declined = labels.is_null() if "prediction" in self.columns else reasons.is_not_null()
        for values in numbers:
            header = self.table.headers[values.name]
            self.table.refuse(
                values.is_null() & ~(blank & declined),
                lambda _, header=header: (  # type: ignore[misc]
                    f"the score '{header}' is empty or NaN. Give a number. For a sample without "
                    "an answer, empty all its scores and say why in a 'failure' column (no_face)."
                ),
            )
        packed = pl.concat_arr(pl.all()).arr.to_list()
        return numbers.select(pl.when(~blank).then(packed)).to_series()
