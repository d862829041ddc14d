"""A table that knows its file and row numbers, so that every complaint can name them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.errors import InputError, TableError, counted, did_you_mean, some
from affectbench.core.notices import Notice

Roles = Mapping[str, Sequence[str]]
# What --column says of a role that no column plays.
NO_COLUMN = "none"
TRUTH_VALUES = {"true": "1", "false": "0"}


class AbsentColumnError(TableError):
    """`--column` names a header for `role` that this table lacks."""

    def __init__(self, message: str, role: str) -> None:
        super().__init__(message)
        self.role = role


def column_key(header: str) -> str:
    """Headers match whatever their case, padding and word separator."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


@dataclass(frozen=True)
class Table:
    """`frame` has one column per `column_key`; `rows` holds each row's number in the file.

    Where `path` is a folder of tables, `files` names each row's own.
    """

    path: Path
    frame: pl.DataFrame
    rows: NDArray[np.int64]
    headers: Mapping[str, str]
    sheet: str | None = None
    files: pl.Series | None = None

    def __len__(self) -> int:
        return self.frame.height

    def where(self, index: int) -> str:
        file = self.path if self.files is None else self.path / self.files[index]
        return f"{file}, row {self.rows[index]}"

    def error(self, index: int, problem: str) -> InputError:
        return TableError(f"{self.where(index)}: {problem}")

    def refuse(self, bad: pl.Series, problem: Callable[[int], str]) -> None:
        """Raise for the first row where `bad` holds, and say how many more there are."""
        found = bad.arg_true()
        if len(found):
            more = f" The same goes for {len(found) - 1:,} more." if len(found) > 1 else ""
            raise self.error(found[0], problem(found[0]) + more)

    def keep(self, wanted: pl.Series) -> "Table":
        files = None if self.files is None else self.files.filter(wanted)
        rows = self.rows[wanted.to_numpy()]
        return replace(self, frame=self.frame.filter(wanted), rows=rows, files=files)

    def with_columns(self, columns: Mapping[str, pl.Series | pl.Expr]) -> "Table":
        """With these columns, by key, in place of any that it has under those keys."""
        headers = {key: self.headers.get(key, key) for key in (*self.headers, *columns)}
        frame = self.frame.with_columns(cells.alias(key) for key, cells in columns.items())
        return replace(self, frame=frame, headers=headers)

    def without(self, keys: Collection[str]) -> "Table":
        headers = {key: header for key, header in self.headers.items() if key not in keys}
        return replace(self, frame=self.frame[list(headers)], headers=headers)

    def read_as(self, roles: Mapping[str, str | Sequence[str]]) -> list[Notice]:
        """Which sheet, how many rows, and which column or columns were read in each role."""
        read = []
        for role, keys in roles.items():
            headers = (f"'{self.headers[k]}'" for k in ([keys] if isinstance(keys, str) else keys))
            read += [f"{some(headers, 3)} as {role}"] if keys else []
        name = self.path.name + (f", sheet '{self.sheet}'" if self.sheet else "")
        message = f"Read {counted(len(self), 'row')} of {name}: {'; '.join(read)}."
        return [Notice("read-as", message, "note")]

    def assign(self, roles: Roles, mapped: Mapping[str, str]) -> dict[str, str]:
        """The column that plays each role: the one that `--column` names, else a usual header."""
        asked = {role: column_key(header) for role, header in mapped.items() if role in roles}
        found = {}
        for role, usual in roles.items():
            if role in asked and asked[role] not in self.headers:
                if asked[role] == NO_COLUMN:
                    continue
                raise AbsentColumnError(
                    f"{self.path} has no column '{mapped[role]}'."
                    f"{did_you_mean(asked[role], self.headers)} {self.list_columns()}",
                    role,
                )
            free = [key for key in usual if key in self.headers and key not in asked.values()]
            if role in asked or free:
                found[role] = asked[role] if role in asked else free[0]
        return found

    def others(self, keys: Collection[str]) -> dict[str, list[str | None]]:
        """The `names` of every column but these."""
        kept = [key for key in self.headers if key not in keys]
        plain = [key for key in kept if self.frame[key].dtype == pl.String]
        found = {key: self.names(key).to_list() for key in set(kept).difference(plain)}
        # As one long column, since each query has a cost that thousands of columns would multiply.
        long = pl.concat([pl.Series(dtype=pl.String), *(self.frame[key] for key in plain)])
        stacked = replace(self, frame=long.rechunk().to_frame("cells"))
        cells = stacked.names("cells", pl.int_range(len(long)) // len(self)).to_list()
        found |= {key: cells[n * len(self) : (n + 1) * len(self)] for n, key in enumerate(plain)}
        return {key: found[key] for key in kept}

    def has(self, header: str) -> bool:
        return column_key(header) in self.headers

    def needing(self, *headers: str) -> "Table":
        """Itself, as a data set's own file, which must have these columns."""
        for header in (header for header in headers if not self.has(header)):
            problem = f"{self.path} has no '{header}' column."
            raise TableError(f"{problem} {self.list_columns()} Restore the file.")
        return self

    def list_columns(self) -> str:
        return f"Its columns: {some(self.headers.values(), 20)}."

    def lacks(self, role: str, purpose: str) -> InputError:
        return TableError(
            f"{self.path} has no '{role}' column {purpose}. {self.list_columns()} "
            f"Add it, or name it with --column {role}=HEADER."
        )

    def text(self, column: str) -> pl.Series:
        """Trimmed text, null where empty. Nothing is inferred: `NA` and `006` stay as they are."""
        values = self.frame[column]
        inner = values.dtype.inner if isinstance(values.dtype, pl.List | pl.Array) else values.dtype
        if (
            inner.is_nested()
            or inner == pl.Binary
            or (inner == pl.Duration and inner != values.dtype)
        ):
            return pl.Series(column, [None] * len(values), pl.String)
        if inner == pl.Duration:
            values = values.dt.total_microseconds() / 1e6
        if isinstance(values.dtype, pl.List | pl.Array):
            values = values.cast(pl.List(pl.String)).list.join(",")
        elif values.dtype.is_float():
            values = values.cast(pl.String).str.strip_suffix(".0")
        values = values.cast(pl.String).str.strip_chars().str.normalize("NFC")
        # A leading apostrophe is how spreadsheets, and our own writer, keep "=1+1" as text.
        return values.str.replace(r"^'([=+@-])", "$1").replace("", None)

    def filled(self, column: str) -> pl.Series:
        """Text that every row must have."""
        values = self.text(column)
        self.refuse(
            values.is_null(),
            lambda _: f"'{self.headers[column]}' is empty. Fill it in, or remove the row.",
        )
        return values

    def names(self, column: str, *within: pl.Expr) -> pl.Series:
        """Text in which values that look alike, or differ only by case, take one spelling."""
        frame = self.text(column).to_frame("name")
        name = pl.col("name")
        seen = name.str.replace_all(r"\p{Cf}", "").str.replace_all(r"\s+", " ").str.strip_chars()
        return frame.select(name.min().over(seen.str.to_lowercase(), *within)).to_series()

    def numbers(self, column: str) -> pl.Series:
        """Finite numbers, null where empty. A decimal comma and a percent sign are understood."""
        if (given := self.frame[column]).dtype == pl.Float64 and given.is_finite().all():
            return given
        text = self.text(column)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            plain = text.str.replace_many([",", "−"], [".", "-"]).str.replace(r"\s*%$", "e-2")
            values = plain.str.to_lowercase().replace(TRUTH_VALUES).cast(pl.Float64, strict=False)
        self.refuse(
            text.is_not_null() & ~values.is_finite().fill_null(False),
            lambda index: (
                f"'{self.headers[column]}' holds '{text[index]}', which is not a finite number. "
                "Write a plain number, such as 0.25."
            ),
        )
        return values

    def convert(self, values: pl.Series, convert: Callable[[str], str]) -> pl.Series:
        """Apply `convert` once per distinct value. Its ValueError names the first such row."""
        converted = {}
        for value in values.drop_nulls().unique(maintain_order=True):
            try:
                converted[value] = convert(value)
            except ValueError as error:
                raise self.error((values == value).arg_true()[0], str(error)) from None
        return values.replace(converted)

    def refuse_repeats(self, keys: pl.Series, what: str, remedy: str) -> None:
        def problem(index: int) -> str:
            first = self.rows[(keys == keys[index]).arg_true()[0]]
            return f"this {what} is already in row {first} ('{keys[index]}'). {remedy}"

        self.refuse(~keys.is_first_distinct(), problem)
