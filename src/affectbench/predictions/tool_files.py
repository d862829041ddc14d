"""From another tool's output to a table with one row per sample, in the harness's own columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from affectbench.core.errors import TableError
from affectbench.core.notices import Notice
from affectbench.datasets.folders import files_in
from affectbench.predictions.tools import AREA, MISSED, PASSING, TOOLS, Row, Tool
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table, column_key

# Marks each row for which other faces were passed over.
SEVERAL_FACES = "(several_faces)"


@dataclass(frozen=True)
class ToolFile:
    """A table, and the tool that wrote it if any did."""

    table: Table
    tool: Tool | None = None
    notices: list[Notice] = field(default_factory=list)


def read_output(path: Path, expected: Iterable[str], sheet: str | None) -> ToolFile:
    """A file, or a folder with OpenFace's file for each picture or video."""
    marks = [mark for tool in TOOLS for mark in tool.marks if mark.isidentifier()]
    if path.is_dir():
        return _read_folder(path, marks)
    unpacked: list[Tool] = []

    def unpack(entry: Row) -> list[Row]:
        inner = entry.get("prediction")
        if inner == []:  # A picture without a face may come before any that shows the tool.
            entry = entry | {"prediction": None}
        nested = inner[0] if isinstance(inner, list) and inner else None
        keys = list(nested if isinstance(nested, dict) else entry)
        if not unpacked:
            unpacked.extend(tool for tool in TOOLS if tool.unpack and tool.fits(keys))
        return unpacked[0].unpack(entry) if unpacked and unpacked[0].unpack else [entry]

    table = read_table(path, [*expected, *marks], sheet=sheet, unpack=unpack, skip=_clashing)
    return ToolFile(table, unpacked[0]) if unpacked else recognised(table)


def _clashing(headers: Sequence[str]) -> set[str]:
    keys = list(map(column_key, headers))
    patterns = [tool.clashing for tool in TOOLS if tool.clashing and tool.fits(keys)]
    return {one for one in headers for pattern in patterns if re.fullmatch(pattern, one.strip())}


def recognised(table: Table) -> ToolFile:
    fitting = (tool for tool in TOOLS if not tool.unpack and tool.fits(list(table.headers)))
    return ToolFile(table, next(fitting, None))


def holds_outputs(folder: Path) -> bool:
    """Whether the folder is one of a tool's files, and not one of runs."""
    runs = (folder / "run.json").exists() or any(folder.glob("*/run.json"))
    return not runs and bool(_tables_in(folder))


def _tables_in(folder: Path) -> list[Path]:
    return [file for file in files_in(folder) if file.suffix.lower() == ".csv"]


def _read_folder(folder: Path, marks: list[str]) -> ToolFile:
    files = [recognised(read_table(file, marks, skip=_clashing)) for file in _tables_in(folder)]
    first, tables = files[0], [one.table for one in files]
    for one in files:
        if not one.tool or one.tool != first.tool:
            raise TableError(
                f"{folder} is no run folder, and {one.table.path.name} in it is not "
                f"{'like ' + first.table.path.name if one.tool else 'the output of a known tool'}. "
                "Name one predictions file, or a folder that holds only OpenFace's CSV files."
            )
    whole = Table(
        folder,
        pl.concat((table.frame for table in tables), how="diagonal"),
        np.concatenate([table.rows for table in tables]),
        {key: header for table in tables for key, header in table.headers.items()},
        files=pl.Series([table.path.name for table in tables for _ in range(len(table))]),
    )
    return ToolFile(whole, first.tool)


def converted(file: ToolFile, named: Mapping[str, str], id_headers: Iterable[str]) -> ToolFile:
    """`named` is what --column says, and wins over the tool's declaration."""
    table, tool = file.table, file.tool
    if tool is None:
        return file
    asked = {column_key(header) for header in named.values()}
    own_id = next(filter(table.has, [named["id"]] if "id" in named else id_headers), None)
    skipped = asked | ({"id"} if own_id else set()) | ({"gold"} & table.headers.keys())
    table = table.with_columns({k: v for k, v in tool.columns(table).items() if k not in skipped})
    if MISSED in table.headers:
        missed = table.frame[MISSED].fill_null(False)
        answers = [key for key in table.headers if re.fullmatch(tool.answers, key)]
        table = table.with_columns({key: pl.when(~missed).then(pl.col(key)) for key in answers})
        table = table.with_columns({"failure": pl.when(missed).then(pl.lit("no_face"))})
    id_column = column_key(own_id or "id")
    table = _one_row_each(table, id_column) if id_column in table.headers else table
    notices = [Notice("format", f"Read {table.path.name} as the output of {tool.name}.", "note")]
    unused = {key for key in table.headers if re.fullmatch(tool.unused, key)} - asked
    return replace(file, table=table.without({*unused, MISSED, AREA}), notices=notices)


def _one_row_each(table: Table, id_column: str) -> Table:
    """An answer wins over a miss or a failed request, and the largest face over the others."""
    sample = [key for key in (id_column, "seed") if key in table.headers]
    for key in {MISSED, PASSING} & table.headers.keys():
        failed = pl.col(key).fill_null(False) if key == MISSED else pl.col(key).is_not_null()
        stands = failed.all().over(sample) & pl.struct(sample).is_first_distinct()
        table = table.keep(table.frame.select(~failed | stands).to_series())
    if AREA not in table.headers:
        return table
    place = pl.col(AREA).fill_null(0).rank("ordinal", descending=True).over(sample)
    several, largest = table.frame.select(several=pl.len().over(sample) > 1, largest=place == 1)
    table.refuse(
        several & table.frame[AREA].is_null(),
        lambda _: (
            "this picture has several faces, and the file does not give their sizes. Keep one row "
            "for it, or let the tool write its landmarks or boxes too."
        ),
    )
    return table.with_columns({SEVERAL_FACES: several}).keep(largest)
