"""CSV that a spreadsheet opens as text, never as formulas. Control characters become escapes."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from affectbench.core.names import printable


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
