"""Tables whose text a spreadsheet never takes for formulas. Control characters become escapes."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from affectbench.core.errors import LimitError
from affectbench.core.names import printable
from affectbench.core.registry import require

FRAME_SUFFIXES = (".csv", ".parquet", ".xlsx")
_SHEET_ROWS, _SHEET_CELL_CHARACTERS = 1_048_575, 32_767


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def csv_rows(path: Path, headers: Sequence[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """A function that appends one row, for tables too long to hold."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")

        def write(row: Iterable[object]) -> None:
            writer.writerow(map(_inert, row))

        write(headers)
        yield write


def write_csv(path: Path, headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with csv_rows(path, headers) as write:
        for row in rows:
            write(row)


def write_frame(frame: pl.DataFrame, suffix: str, path: Path) -> None:
    """In the format of one of FRAME_SUFFIXES."""
    if suffix == ".csv":
        write_csv(path, frame.columns, frame.iter_rows())
        return
    content = io.BytesIO()  # The libraries have errors of their own for a full disk.
    if suffix == ".parquet":
        frame.write_parquet(content)
    else:
        _write_sheet(frame, content)
    path.write_bytes(content.getbuffer())


def _write_sheet(frame: pl.DataFrame, content: io.BytesIO) -> None:
    require("excel", "xlsxwriter")
    from xlsxwriter import Workbook

    longest = frame.select(pl.max_horizontal(0, pl.col(pl.String).str.len_chars().max())).item()
    if frame.height > _SHEET_ROWS or longest > _SHEET_CELL_CHARACTERS:
        raise LimitError(
            f"A sheet holds {_SHEET_ROWS:,} rows, and a cell {_SHEET_CELL_CHARACTERS:,} "
            "characters. This table needs more: write .csv or .parquet."
        )
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Samples")
        sheet.add_write_handler(str, type(sheet).write_string)
        for number, row in enumerate((frame.columns, *frame.iter_rows())):
            sheet.write_row(number, 0, row)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, frame.height, frame.width - 1)
