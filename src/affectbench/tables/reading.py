"""`read_table`: the one way in for every table that a user brings."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from affectbench.core.errors import AmbiguousError, NotFoundError, TableError
from affectbench.core.limits import CELL_CHARACTERS
from affectbench.tables import formats
from affectbench.tables.table import Table, column_key

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".zst")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", *_WORKBOOKS, *_JSON)


def read_table(
    path: Path,
    expected: Iterable[str] = (),
    *,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
    unpack: formats.Unpack | None = None,
    skip: Callable[[Sequence[str]], Collection[str]] | None = None,
) -> Table:
    """Read CSV, TSV, Excel, JSON, JSON Lines or Parquet.

    `expected` headers tell the header row from a title above it. `names` is for files without one.
    `unpack` makes rows of a JSON object that nests more than a table can. `skip` picks, from all
    the headers, those whose columns are not wanted.
    """
    wanted = {column_key(header) for header in expected}

    def rate(row: Sequence[str]) -> int:
        return len(wanted & {column_key(cell) for cell in set(row) if len(cell) < 200})

    suffix = path.suffix.lower()
    if not path.is_file():
        raise NotFoundError(f"{path} is not a file. Check the path.")
    if suffix in _ARCHIVES:
        raise TableError(f"{path} is an archive. Unpack it, and name the folder or table inside.")
    if suffix == ".parquet":
        grid = formats.parquet(path)
    elif suffix in _JSON:
        grid = formats.json_records(path, rate, unpack)
    elif suffix in _WORKBOOKS:
        grid = formats.workbook(path, rate, names, sheet)
    else:
        grid = formats.delimited(path, rate, names)
    if skip and (unwanted := skip(grid.headers)):
        kept = [place for place, header in enumerate(grid.headers) if header not in unwanted]
        grid = replace(grid, headers=[grid.headers[k] for k in kept], cells=grid.cells[:, kept])
    return as_table(path, grid)


def as_table(path: Path, grid: formats.Grid) -> Table:
    table = _without_padding(_name_columns(path, grid))
    if not len(table):
        raise TableError(f"{path} has no rows of data. Check that it is the right file.")
    _refuse_long_cells(table)
    return table


def _refuse_long_cells(table: Table) -> None:
    longest = pl.max_horizontal(pl.lit(0), pl.col(pl.String).str.len_chars())
    for index in table.frame.select(longest > CELL_CHARACTERS).to_series().arg_true()[:1]:
        raise table.error(
            index, f"a cell is over the limit of {CELL_CHARACTERS:,} characters. Shorten it."
        )


def _name_columns(path: Path, grid: formats.Grid) -> Table:
    headers: dict[str, str] = {}
    columns = []
    for position, (header, cells) in enumerate(zip(grid.headers, grid.cells, strict=False), 1):
        if not header.strip() and (cells.cast(pl.String).fill_null("") == "").all():
            continue
        header = header.strip() or f"column {position}"
        key = column_key(header)
        if key in headers:
            raise AmbiguousError(f"{path} has two columns named '{header}'. Rename or remove one.")
        headers[key] = header
        columns.append(cells.alias(key))
    rows = np.asarray(grid.rows, np.int64)
    return Table(path, pl.DataFrame(columns), rows, headers, grid.sheet)


def _without_padding(table: Table) -> Table:
    """Drop empty rows, and the header where joined files repeat it."""
    if not table.headers or not len(table):
        return table
    # The first column mostly settles it, which spares a wide table two tests of every other.
    columns = list(table.headers)
    if not _is_padding(table, columns[:1]).any():
        return table
    return table.keep(~_is_padding(table, columns))


def _is_padding(table: Table, columns: list[str]) -> pl.Series:
    cells = {
        key: pl.col(key)
        if table.frame[key].dtype == pl.String
        else pl.when(pl.col(key).is_not_null()).then(pl.lit("?"))
        for key in columns
    }
    empty = pl.all_horizontal(~cell.str.contains(r"\S").fill_null(False) for cell in cells.values())
    repeated = pl.all_horizontal(cell.eq_missing(table.headers[key]) for key, cell in cells.items())
    return table.frame.select(empty | repeated).to_series()
