"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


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
