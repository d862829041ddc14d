"""Reading a file of predictions that were made elsewhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import as_code, parse_codes, resolve
from affectbench.core.errors import InputError, TableError, counted, some
from affectbench.core.hashing import digest_bytes, digest_file
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.datasets.manifest import GROUP_HEADERS, manifest_roles, own_columns
from affectbench.datasets.manifest import ROLES as MANIFEST_ROLES
from affectbench.datasets.roles import find_roles
from affectbench.kinds.base import GoldTable, Kinds
from affectbench.kinds.catalog import kinds_of, outputs_by_kind
from affectbench.kinds.columns import (
    MAY_BE_GOLD,
    NAMES,
    SAYS_GOLD,
    SCORES_ROLE,
    AnswerTable,
    Family,
    in_rank,
)
from affectbench.predictions.failures import CAUSES, OTHER
from affectbench.predictions.tool_files import (
    SEVERAL_FACES,
    ToolFile,
    converted,
    read_output,
    recognised,
)
from affectbench.predictions.tools import PASSING, Tool
from affectbench.store.journal import VALUE, answer_columns, as_predictions, split_scores
from affectbench.store.record import ModelRecord, ProtocolRecord
from affectbench.tables.formats import FILE_NAME
from affectbench.tables.in_memory import ARRAY_SUFFIXES, Columns, names_in, read_arrays, table_of
from affectbench.tables.table import NO_COLUMN, Table

ROLES = {
    "id": ("id", *MANIFEST_ROLES["path"], "key", "image_location", "image_path", "image_id"),
    "group": GROUP_HEADERS,
    "fold": ("fold",),
    "split": ("split",),
    "seed": ("seed",),
    "failure": ("failure",),
    "answer": ("answer", "response"),
}
# What a batch's replies tell besides their text.
_OF_REPLIES = ("prompt_tokens", "completion_tokens", "ending", "served_by", "detail")
_ROWS_LOOKED_AT = 200
_IN_MEMORY = Path("the predictions")
# Three words in a row, a tag or a field: more than a name, a ranking or a list of units has.
_SENTENCE = r"(?:\p{L}+[.!?]?\s+){2}\p{L}+(?:\W|$)|</?\w+>|\p{L}\W?:\s|\*\*"
# Objects with several scores, as Python prints them.
_NESTED_SCORES = r"^\[?\{'(?:.*?': '?\d*\.\d){2}"
# Stands for a logit of -inf, which JSON can't hold.
_LOWEST = "-1e30"


@dataclass(frozen=True, kw_only=True)
class PredictionsFile(AnswerTable):
    """`roles` has each role's usual headers.

    `tool` is the program whose own format it is in, and `digest` a fingerprint of its content.
    """

    kinds: Kinds
    roles: Mapping[str, Sequence[str]]
    tool: Tool | None = None
    notices: Sequence[Notice] = ()
    digest: str = ""

    @classmethod
    def open(
        cls,
        source: Path | Columns,
        options: DataOptions,
        kinds: Kinds,
        *,
        shares_columns: bool,
        classes: Sequence[str] | None = None,
    ) -> "PredictionsFile":
        """With `shares_columns`, a header in --column may be meant for a manifest instead.

        `classes` is the order of these predictions' numbers, and says nothing of the data's codes.
        """
        roles: dict[str, Sequence[str]] = {"id": ROLES["id"]}
        for kind in kinds:
            roles |= {**kind.answer_roles, **kind.file_gold_roles}
        roles |= ROLES
        if isinstance(source, Path) and source.suffix.lower() not in ARRAY_SUFFIXES:
            usual = [header for headers in roles.values() for header in headers]
            options = replace(options, classes=classes or options.classes)
            read = read_output(source, [*usual, *options.columns.values()], options.sheet)
        else:
            read, options = _from_arrays(source, options, classes)
        is_file = isinstance(source, Path) and source.is_file()
        digest = digest_file(read.table.path) if is_file else _content_digest(read.table)
        if any(kind.several_rows for kind in kinds):  # A tool's reader would keep one of them.
            read = replace(read, tool=None)
        read = converted(read, options.columns, ROLES["id"])
        table, tool = read.table, read.tool
        mapped = {
            role: header
            for role, header in own_columns(table, options).items()
            if header == NO_COLUMN
            or table.has(header)
            or not (shares_columns and role in manifest_roles(kinds))
        }
        for kind in kinds:
            if (
                tool
                and kind.name in tool.scores
                and mapped.keys().isdisjoint(("prediction", "answer"))
            ):
                mapped.setdefault(SCORES_ROLE, tool.scores[kind.name])
        columns = table.assign(roles, mapped)
        file = cls(
            table=table, columns=columns, options=options, named=mapped, kinds=kinds, roles=roles
        )
        file = replace(file, tool=tool, notices=read.notices, digest=digest)
        # The data can tell which column names its samples.
        if "id" in columns or shares_columns or file.has_several_rows:
            return file
        if "seed" in columns or not file.with_likely_gold().gold().has_gold():
            raise table.lacks("id", "that names each sample")
        # Beside their own gold, rows need no name. Files' names still show a repeated sample.
        key = next((k for k in file.free if any(map(FILE_NAME.search, file.first_cells(k)))), "id")
        numbers = {} if table.has(key) else {key: pl.Series(table.rows).cast(pl.String)}
        return replace(file, table=table.with_columns(numbers), columns={"id": key, **columns})

    @property
    def model_name(self) -> str:
        return "model" if self.table.path == _IN_MEMORY else self.table.path.stem

    @property
    def has_several_rows(self) -> bool:
        return any(kind.several_rows for kind in self.kinds)

    @property
    def further_columns(self) -> list[str]:
        """Those that a tool's file has for the journal and the tallies, not as metadata."""
        return [
            key
            for key in (*_OF_REPLIES, SEVERAL_FACES, PASSING)
            if self.tool and self.table.has(key)
        ]

    def with_sentences_as_answers(self, protocol: ProtocolRecord) -> "PredictionsFile":
        """Sentences under `prediction` are raw answers. Where most are, so is the whole column."""
        if protocol.setting("rouge") and "answer" in self.columns:
            return self  # That text is what is rated, whatever else the file holds.
        cells, classes = self.text("prediction"), protocol.classes
        self.table.refuse(
            cells.str.contains(_NESTED_SCORES).fill_null(False),
            lambda _: "the prediction is a nested object. Give a class, or a column per score.",
        )
        long = cells.filter(cells.str.contains(_SENTENCE)).unique()
        found = cells.is_in([cell for cell in long if resolve(cell, classes) not in classes])
        if not (count := int(found.sum())):
            return self
        key = self.columns["prediction"]
        message = (
            f"'{self.table.headers[key]}' holds sentences in {counted(count, 'row')}, which were "
            "parsed as raw answers."
        )
        file = replace(self, notices=[*self.notices, Notice("sentences", message, "note")])
        if 2 * count > cells.count():
            columns = {role: own for role, own in self.columns.items() if role != "prediction"}
            named = {
                "answer" if role == "prediction" else role: h for role, h in self.named.items()
            }
            return replace(file, columns=columns | {"answer": key}, named=named)
        text, sentence = (
            self.columns.get("answer", f"{key}_sentences"),
            pl.lit(found.fill_null(False)),
        )
        parted = {
            key: pl.when(~sentence).then(cells),
            text: pl.when(sentence).then(cells).otherwise(self.text("answer")),
        }
        columns = {**self.columns, "answer": text}
        return replace(file, table=self.table.with_columns(parted), columns=columns)

    def gold(self, classes: tuple[str, ...] | None = None) -> GoldTable:
        """The file's own gold, without the columns that hold the model's answers."""
        answers = {role for kind in self.kinds for role in kind.answer_roles}
        columns = {role: key for role, key in self.columns.items() if role not in answers}
        return GoldTable(self.table, columns, self.kinds, self.options, classes)

    def with_roles(self, *wanted: str) -> "PredictionsFile":
        """With the people, the split or the folds found by content, as in a manifest."""
        return replace(self, columns=find_roles(self.table, self.columns, self.options, wanted))

    def with_likely_gold(self) -> "PredictionsFile":
        """Without data, the gold may have another header, or one such as a manifest's `valence`."""
        found = {f"gold_{key}": key for key in self.free if f"gold_{key}" in self.roles}
        if "gold" in self.roles and not self.gold().has_gold():
            keys = [*filter(SAYS_GOLD.search, self.free), *filter(MAY_BE_GOLD.search, self.free)]
            found |= {"gold": keys[0]} if keys else {}  # A rival is refused once it has been read.
        return replace(self, columns={**found, **self.columns})

    def lacks_gold(self) -> InputError:
        role = next(iter(self.gold().required[0].file_gold_roles), "gold")
        return self.table.lacks(role, "and no --data is given to take it from")

    def first_cells(self, key: str) -> list[str]:
        """Enough of a column to tell what it holds, and quick enough for thousands of columns."""
        cells = self.table.frame[key].head(_ROWS_LOOKED_AT).to_list()
        texts = (
            ",".join(map(str, c)) if isinstance(c, list) else c for c in cells if c is not None
        )
        return list(filter(None, (str(text).strip() for text in texts)))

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

    def families(self, protocol: ProtocolRecord) -> list[Family]:
        found = [one for kind in kinds_of(protocol) for one in kind.families(self)]
        return found if SCORES_ROLE in self.named else in_rank(self.table, found)

    @property
    def output(self) -> str | None:
        """What the model gave, as far as the headers and values say."""
        if self.scores.columns or "prediction" not in self.columns:
            return self.scores.output(self.table)
        return None if self.options.codes else NAMES

    def read(self, ids: pl.Series, protocol: ProtocolRecord) -> tuple[pl.DataFrame, ModelRecord]:
        """The predictions in a journal's columns, and the model that they show."""
        stated, kinds = {"answer": self.text("answer")}, kinds_of(protocol)
        numbers, labels = dict(self.scores.columns), stated["answer"].clear(len(ids))
        for kind in kinds:
            if kind.optional and self.columns.keys().isdisjoint(kind.names):
                continue
            if (values := kind.read_predictions(self)) is not None:
                stated[VALUE + kind.name] = values
                labels = values if protocol.classes else labels
            for name in set(kind.names) & kind.answer_roles.keys() - self.columns.keys():
                raise self.table.lacks(name, "with the model's answer")
            numbers |= {name: self.columns[name] for name in kind.names if name in self.columns}
        if not (numbers or len(stated) > 1 or "answer" in self.columns):
            raise TableError(
                f"{self.table.path} has neither a 'prediction' column nor a score column per "
                f"class, nor raw text in an 'answer' column. {self.table.list_columns()} Name the "
                "column with --column prediction=HEADER, the score columns with --column "
                "scores=p_*, or codes with --classes a,b,c."
            )
        stated |= {key: self.table.text(key) for key in self.further_columns if key in _OF_REPLIES}
        frame = pl.DataFrame({"id": ids, "seed": self.seeds(), **stated})
        if numbers:
            scores, names = self._scores(numbers, labels), tuple(numbers)
            frame = frame.with_columns(split_scores(scores, names, outputs_by_kind(names, kinds)))
        # Whatever stands beside a known failure is a placeholder.
        why, given = self.text("failure"), ("answer", *answer_columns(frame))
        known = why.replace_strict([*CAUSES, OTHER], [*CAUSES, "unparsed"], default=None)
        frame = frame.with_columns(pl.when(known.is_null()).then(pl.col(name)) for name in given)
        unanswered = pl.all_horizontal(pl.col(given).is_null())
        failure = pl.when(unanswered).then(known.fill_null("unparsed"))
        others = sorted(set(labels.filter(known.is_null()).drop_nulls()) - set(protocol.classes))
        names, seeds = tuple(numbers) or (*protocol.classes, *others), frame["seed"].unique().sort()
        outputs = outputs_by_kind(names, kinds)
        model = ModelRecord(self.model_name, names, self.output, seeds=(*seeds,), outputs=outputs)
        return as_predictions(frame.with_columns(failure=failure)), model

    def _scores(self, columns: Mapping[str, str], labels: pl.Series) -> pl.Series:
        masked = {
            key: self.table.text(key).str.replace(r"(?i)^-inf(?:inity)?$", _LOWEST)
            for key in self.scores.columns.values()
            if self.table.frame[key].cast(pl.Float64, strict=False).is_infinite().any()
        }
        numbers = pl.DataFrame(list(map(self.table.with_columns(masked).numbers, columns.values())))
        blank = numbers.select(pl.all_horizontal(pl.all().is_null())).to_series()
        # An empty cell under a role is a missing answer. Under a class's name it needs a reason.
        has_role = any(role in self.columns for kind in self.kinds for role in kind.answer_roles)
        declined = labels.is_null() if has_role else self.text("failure").is_not_null()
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


def _from_arrays(
    source: Path | Columns, options: DataOptions, classes: Sequence[str] | None
) -> tuple[ToolFile, DataOptions]:
    """The arrays may bring their own `classes`."""
    where, columns = (
        (source, read_arrays(source)) if isinstance(source, Path) else (_IN_MEMORY, source)
    )
    own = names_in(columns["classes"]) if "classes" in columns else None
    if own and classes and parse_codes(own) != parse_codes(classes):
        raise TableError(f"{where} names its classes ({some(own, 10)}), so drop classes=.")
    options = replace(options, classes=own or classes or options.classes)
    names = [name for _, name in sorted(options.codes.items())]
    table = table_of(where, {k: v for k, v in columns.items() if k != "classes"}, names)
    return recognised(table), options


def _content_digest(table: Table) -> str:
    files = b"" if table.files is None else "".join(table.files).encode()
    return digest_bytes(files + table.frame.write_csv().encode())
