"""Each file format as a grid of cells, with each row's number in the file."""

import csv
import io
import json
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.core import limits
from affectbench.core.errors import AmbiguousError, LimitError, TableError
from affectbench.core.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from affectbench.tables.candidates import choose

# Left free, the detector reads short Western text in exotic code pages.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_SUFFIX = f"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES)))})"
FILE_NAME = re.compile(rf"(?i){_SUFFIX}$")
_LEADING_FILE = re.compile(rf'(?i)^([^"]*?{_SUFFIX})(?= +\S)')
# Tab-separated files seldom quote their cells. No well-quoted cell goes on like `"Hi" he said`.
_OPENS_WITH_SPEECH = re.compile(r'(?<![^\t])"[^"\t]+(?<!\\)"(?: +\S|[^"\s])[^\t\r\n]*')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_SPLIT_SHEET = re.compile(r"(?i)train|val|test|fold")
_HEADER_SEARCH_ROWS = 50
_ROWS_PER_CHUNK = 20_000
_TOO_DEEP = f"nested over the limit of {limits.JSON_DEPTH} levels. Flatten it."

# How much a row looks like the header: 0 if not at all.
HeaderRating = Callable[[Sequence[str]], int]
# The rows that one JSON object stands for.
Unpack = Callable[[dict[str, Any]], list[dict[str, Any]]]


@dataclass(frozen=True)
class Grid:
    headers: list[str]
    cells: pl.DataFrame
    rows: Sequence[int]
    sheet: str | None = None


def _refuse_over(limit: int, unit: str, size: int, path: Path) -> None:
    if size > limit:
        raise LimitError(
            f"{path} is over the limit of {limit:,} {unit}. Check that it is the right file, and "
            "remove the rows and columns that are not needed."
        )


def read_text(path: Path, breaks: bytes = b"\r\n") -> str:
    """`breaks` are the characters that end a line, or the like of it."""
    from charset_normalizer import from_bytes

    _refuse_over(limits.TABLE_BYTES, "bytes", size := path.stat().st_size, path)
    with path.open("rb") as stream:  # Before decoding, which takes three times the file's size.
        for _ in range(size // limits.LINE_BYTES):
            if not any(map(stream.read(limits.LINE_BYTES).__contains__, breaks)):
                _refuse_over(limits.LINE_BYTES - 1, "bytes in a line", size, path)
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    # Valid UTF-8 is no accident, though the detector may like "Sië" better as Chinese.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise TableError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(match)


def _find_header(top: Sequence[Sequence[str]], rate: HeaderRating) -> tuple[tuple[int, int], int]:
    """The rating and position of the header, below any title: the best rated, then widest row.

    A list of files may have none, and then starts at that position.
    """
    ratings = [(rate(row), sum(map(bool, row))) for row in top] or [(0, 0)]
    position = ratings.index(max(ratings))
    if top and _is_data(top[position]):
        return (0, max(ratings)[1]), list(map(_is_data, top)).index(True)
    return max(ratings), position


def _is_data(row: Sequence[str]) -> bool:
    return any(FILE_NAME.search(cell[-8:]) for cell in row)


def _csv_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.CELL_CHARACTERS)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            if reader.line_num > number and _holds_rows(row, delimiter):
                raise csv.Error(f"one cell takes in the rows up to {reader.line_num}")
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"{path}, row {number}: {error}. Check its quotation marks: each quoted cell is "
            'closed, and a " inside one is doubled.'
        ) from None


def _holds_rows(row: Sequence[str], delimiter: str) -> bool:
    """Whether each of its lines is a whole row that starts alike, as between two stray quotes."""
    lines = [line.split(delimiter) for line in delimiter.join(row).splitlines()]
    starts = {re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", line[0])) for line in lines}
    return (
        len(row) > 1 and len(starts) == 1 and starts != {"a"} and {*map(len, lines)} == {len(row)}
    )


def _quoted(line: str) -> str:
    """Where spaces separate the cells, a path may still hold some."""
    return _LEADING_FILE.sub(r'"\1"', line.lstrip(" "))


def _speech_quoted(line: str) -> str:
    if '"' not in line:
        return line
    return _OPENS_WITH_SPEECH.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', line)


def delimited(path: Path, rate: HeaderRating, names: Sequence[str] | None) -> Grid:
    # Bytes, since StringIO would hold four of them per character.
    lines = io.TextIOWrapper(io.BytesIO(read_text(path).encode()), "utf-8", newline="")
    top = [line[:100_000] for line in islice(lines, _HEADER_SEARCH_ROWS)]
    lines.seek(0)

    def split(delimiter: str) -> list[list[str]]:
        rows = (next(csv.reader([line], delimiter=delimiter), []) for line in top)
        return [[cell.strip(' "') for cell in row] for row in rows]

    if names:
        fitting = {m: [sum(map(bool, row)) == len(names) for row in split(m)] for m in ",;\t| "}
        delimiter, skipped = max(fitting, key=lambda mark: sum(fitting[mark])), 0
    else:
        found = {mark: _find_header(split(mark), rate) for mark in ",;\t|"}
        delimiter = max(found, key=lambda mark: found[mark][0])
        if found[delimiter][0][1] < 2 and any(FILE_NAME.search(c) for r in split(" ") for c in r):
            top, delimiter = list(map(_quoted, top)), " "
            found[" "] = _find_header(split(" "), rate)
        skipped = found[delimiter][1]
        if top and _is_data(split(delimiter)[skipped]):
            names = [""] * max(map(len, split(delimiter)[skipped:]))
    # Title lines become empty ones: they keep their numbers, and their quotes can't leak down.
    body: Iterable[str] = ("\n" if n < skipped else line for n, line in enumerate(lines))
    if quote := {" ": _quoted, "\t": _speech_quoted}.get(delimiter):
        body = map(quote, body)
    rows = (entry for entry in _csv_rows(path, body, delimiter) if entry[1])
    headers = list(names) if names else next(rows, (0, [""]))[1]
    width = len(headers)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    chunks = [pl.DataFrame(schema=schema)]
    numbers: list[int] = []
    while chunk := list(islice(rows, _ROWS_PER_CHUNK)):
        _refuse_over(limits.TABLE_CELLS, "cells", width * (len(numbers) + len(chunk)), path)
        for number, row in chunk:
            numbers.append(number)
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise TableError(
                        f"{path}, row {number}: {len(row)} cells for {width} columns. Put "
                        f"quotation marks around any cell that holds '{delimiter}'."
                    )
                row[:] = (row + [""] * width)[:width]
        columns = zip(*(row for _, row in chunk), strict=True)
        chunks.append(pl.DataFrame(dict(zip(schema, columns, strict=True)), schema=schema))
    return Grid(headers, pl.concat(chunks), numbers)


def workbook(
    path: Path, rate: HeaderRating, names: Sequence[str] | None, chosen: str | None
) -> Grid:
    """The `chosen` sheet, else the one whose header fits best."""
    sheets = _sheets(path)
    if names:
        name, first = next(iter(sheets.items()))
        return Grid(list(names), first[:, : len(names)], range(1, first.height + 1), name)
    grids, ratings = {}, {}
    for name, sheet in sheets.items():
        top = [[cell or "" for cell in row] for row in sheet.head(_HEADER_SEARCH_ROWS).rows()]
        ratings[name], start = _find_header(top, rate)
        headers = top[start] if top else []
        headers, start = ([""] * len(headers), start) if _is_data(headers) else (headers, start + 1)
        grids[name] = Grid(headers, sheet[start:], range(start + 1, sheet.height + 1), name)
    # One --sheet serves all tables, so a name that this workbook lacks may be meant for another.
    wanted = {name.strip().casefold() for name in (chosen, *chosen.split(","))} if chosen else ()
    named = [name for name in grids if name.strip().casefold() in wanted]
    filled = named or [name for name, grid in grids.items() if grid.rows] or list(grids)

    def lists_files(name: str) -> bool:
        rows = ([cell or "" for cell in row] for row in grids[name].cells[:5].rows())
        return bool(ratings[name][0]) and any(map(_is_data, rows))

    best = max(filled, key=lambda name: (lists_files(name), ratings[name]))

    def fits(name: str) -> bool:
        own, usual, rating = {*grids[name].headers}, {*grids[best].headers}, ratings[name][0]
        is_twin = own == usual or (rating == ratings[best][0] > 1 and not lists_files(best))
        in_part = lists_files(name) or (rating > 1 and len(own & usual - {""}) > 1)
        return is_twin or bool((in_part or goes_on(name) or _SPLIT_SHEET.match(name)) and not named)

    def goes_on(name: str) -> bool:
        """Without a header, so that its first row holds what the best sheet's rows hold."""
        first, cells = grids[name].headers, grids[best].cells
        if len(first) != cells.width or ratings[name][0]:
            return False
        return not any(first) or any(a and a in b for a, b in zip(first, cells, strict=True))

    flag = "--sheet (one for each table, separated by commas), or put all rows in one sheet"
    return grids[choose(filter(fits, filled), where=path, role="the table", flag=flag) or best]


def refuse_large_archive(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _refuse_over(limits.TABLE_BYTES, "bytes when unpacked", unpacked, path)


def _refuse_far_cells(path: Path) -> None:
    """The library reserves memory for the whole rectangle around a sheet's cells, or aborts."""
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            letters, rows = b"A", 1
            with archive.open(name) as sheet:
                while block := sheet.read(2**22) + sheet.readline(2**10):
                    for column, row in _FILLED_CELL.findall(block):
                        letters, rows = max(letters.rjust(3), column.rjust(3)), max(rows, int(row))
            width = sum((code - 64) * 26**n for n, code in enumerate(letters.strip()[::-1]))
            if width * rows > limits.SHEET_CELLS:
                raise LimitError(
                    f"{path} has a sheet that reaches to {letters.strip().decode()}{rows}, over "
                    f"the limit of {limits.SHEET_CELLS:,} cells. Delete the stray cells, even "
                    "if they hold only a space, or save the table as CSV."
                )


def _sheets(path: Path) -> dict[str, pl.DataFrame]:
    import fastexcel

    refuse_large_archive(path)
    try:
        if zipfile.is_zipfile(path):
            _refuse_far_cells(path)
        book = fastexcel.read_excel(path.read_bytes())
        return {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0]
        raise TableError(f"{path} is no readable workbook ({reason}). Save it again.") from None


def parquet(path: Path) -> Grid:
    try:
        with path.open("rb") as stream:  # Polars would take only a UTF-8 path.
            lazy = pl.scan_parquet(stream)
        cells = lazy.select(pl.len()).collect().item() * len(lazy.collect_schema())
        _refuse_over(limits.TABLE_CELLS, "cells", cells, path)
        frame = lazy.collect()
        frame = frame.unnest([name for name, kind in frame.schema.items() if kind == pl.Struct])
    except pl.exceptions.DuplicateError:
        raise AmbiguousError(f"{path} has two nested columns of one name. Remove one.") from None
    except pl.exceptions.PolarsError as error:
        raise TableError(f"{path} is no readable Parquet file ({error}). Copy it again.") from None
    return Grid(frame.columns, frame, range(1, frame.height + 1))


def declared_names(path: Path, column: str) -> list[str]:
    """The names of a column's codes, as Hugging Face stores them in a Parquet file."""
    with path.open("rb") as stream:
        features = json.loads(pl.read_parquet_metadata(stream).get("huggingface", "{}"))
    return list(features.get("info", {}).get("features", {}).get(column, {}).get("names", []))


def json_records(
    path: Path, rate: Callable[[Sequence[str]], int], unpack: Unpack | None = None
) -> Grid:
    """A list of objects, or one object per line. A lone object maps ids to predictions."""
    text = read_text(path, b"\r\n,")
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_each_key_once
    )
    values: list[Any] = []
    numbers: list[int] = []
    line, position = 1, 0
    while position < len(text):
        end = position + 1
        if not text[position].isspace():
            try:
                value, end = decoder.raw_decode(text, position)
            except json.JSONDecodeError as error:
                raise TableError(
                    f"{path}, row {error.lineno}: not valid JSON ({error.msg}). Repair that row."
                ) from None
            except (ValueError, RecursionError) as error:
                reason = _TOO_DEEP if isinstance(error, RecursionError) else error
                raise TableError(f"{path}, in the object from row {line}: {reason}") from None
            values.append(value)
            numbers.append(line)
        line, position = line + text.count("\n", position, end), end
    if len(values) == 1 and (path.suffix.lower() == ".json" or isinstance(values[0], list)):
        values = _entries(values[0], rate)
        numbers = list(range(1, len(values) + 1))
    if unpack:
        each = [unpack(value) if isinstance(value, dict) else [value] for value in values]
        numbers = [number for number, rows in zip(numbers, each, strict=True) for _ in rows]
        values = [row for rows in each for row in rows]
    columns: dict[str, list[str | None]] = {}
    for index, value in enumerate(values):
        if not isinstance(value, dict):
            raise TableError(
                f"{path}, row {numbers[index]}: not an object. Write one per sample, "
                'as in {"id": "a.jpg", "prediction": "anger"}.'
            )
        try:
            cells = _each_key_once(list(_flatten(value)))
        except ValueError as error:
            raise TableError(f"{path}, row {numbers[index]}: {error}") from None
        for name, cell in cells.items():
            if name not in columns:
                _refuse_over(limits.TABLE_CELLS, "cells", (len(columns) + 1) * len(values), path)
                columns[name] = [None] * len(values)
            columns[name][index] = cell
    return Grid(list(columns), pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), numbers)


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON readers keep the last of two equal keys, which would hide a duplicate id."""
    entry = dict(pairs)
    if len(entry) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key '{key}' occurs twice. Keep one.")
    return entry


def _entries(document: Any, rate: Callable[[Sequence[str]], int]) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not FILE_NAME.search(lists[0]):
        return list(document[lists[0]])
    # Keys are columns if one is a header that is looked for, and else ids.
    first = next((v for k, v in document.items() if k == "id" or rate([k])), None)
    if isinstance(first, dict) and all(isinstance(v, dict) for v in document.values()):
        # What pandas writes by default: a column maps row names to cells.
        return [{name: v.get(row) for name, v in document.items()} for row in first]
    if isinstance(first, list):
        if len({len(v) if isinstance(v, list) else -1 for v in document.values()}) > 1:
            return [None]
        return [
            dict(zip(document, row, strict=True)) for row in zip(*document.values(), strict=True)
        ]
    return [
        {"id": key, **(value if isinstance(value, dict) else {"prediction": value})}
        for key, value in document.items()
    ]


def _flatten(
    entry: dict[str, Any], outer: frozenset[str] = frozenset(), parent: str = "", depth: int = 1
) -> Iterator[Any]:
    """Nested objects lend their keys, as in {"scores": {"anger": 0.1}}.

    A key that an outer object has too gets its parent's name in front.
    """
    if depth > limits.JSON_DEPTH:
        raise ValueError(_TOO_DEEP)
    for name, value in entry.items():
        if isinstance(value, dict):
            yield from _flatten(value, outer | entry.keys(), name, depth + 1)
        elif (key := f"{parent}_{name}" if name in outer else name) not in outer:
            cell = ",".join(map(str, value)) if isinstance(value, list) else value
            yield key, None if cell is None else str(cell)
