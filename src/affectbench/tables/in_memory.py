"""Columns, rows and frames from Python, and NumPy's files, as the same Table that a file gives."""

import zipfile
from collections.abc import Mapping, Sequence, Set
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import AmbiguousError, DamagedError, NotFoundError, TableError, some
from affectbench.core.names import storable
from affectbench.tables.formats import Grid, refuse_large_archive
from affectbench.tables.reading import as_table
from affectbench.tables.table import Table

ARRAY_SUFFIXES = (".npz", ".npy")
TABLES = "a dict of columns, a list of dicts, or a pandas or polars frame"
Columns = dict[str, Any]

# An array is named for all of its entries, and a table's column for one.
_SINGULAR = {f"{name}s": name for name in ("id", "key", "path", "file", "filename", "image")}
_SINGULAR |= {f"{name}s": name for name in ("prediction", "pred", "label", "group", "subject")}


def columns_of(given: object) -> Columns | None:
    """The columns by name, or None if this is no table."""
    found: Mapping[Any, Any]
    if isinstance(given, Mapping):
        found = given
    elif isinstance(given, pl.DataFrame):
        found = given.to_dict(as_series=False)
    elif hasattr(given, "reset_index") and hasattr(given, "columns"):
        frame: Any = given
        unused = all(name and name not in frame.columns for name in frame.index.names)
        frame = frame.reset_index() if unused else frame
        if frame.columns.has_duplicates:
            raise AmbiguousError("The frame has two columns of one name. Rename or remove one.")
        found = frame.astype(object).where(frame.notna(), None).to_dict("list")
    elif isinstance(given, list | tuple) and given and all(isinstance(r, Mapping) for r in given):
        found = _by_column(given)
    else:
        return None
    names = {name: _SINGULAR.get(str(name), str(name)) for name in found}
    return {str(old) if new in found else new: found[old] for old, new in names.items()}


def _by_column(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _plain(value: Any) -> Any:
    """Arrays, tensors and series as lists or numbers. This detaches a tensor, on any device."""
    if isinstance(value, pl.Series):
        return value.to_list()
    if getattr(value, "is_sparse", False):
        value = value.to_dense()
    if hasattr(value, "notna") and hasattr(value, "tolist"):
        return value.astype(object).where(value.notna(), None).tolist()
    return value.tolist() if hasattr(value, "tolist") else value


def _cell(value: Any) -> Any:
    """Scores that come with their classes' names keep them, as in a Series or from a pipeline."""
    if hasattr(value, "reindex_like") and value.index.inferred_type == "string":
        return dict(value.items())
    listed = value if isinstance(value, list) else []
    if listed and all(isinstance(one, Mapping) and {"label", "score"} <= {*one} for one in listed):
        return {one["label"]: one["score"] for one in listed}
    return _plain(value)


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return None if cell != cell else repr(cell).removesuffix(".0")
    if isinstance(cell, list | tuple | Set):
        # No list is an empty cell: an empty list of action units is an answer too.
        return ",".join(str(_text(_plain(entry))) for entry in cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return None if cell is None else storable(str(int(cell) if isinstance(cell, bool) else cell))


def _holds_scores(rows: Sequence[Any]) -> bool:
    """Rows of equal length hold a number per class, unless they can be rankings or unit numbers."""
    if (
        not set(map(type, rows)) <= {list, tuple}
        or len(set(map(len, rows))) != 1
        or len(rows[0]) < 2
    ):
        return False
    if (kinds := set(map(type, chain.from_iterable(rows)))) != {int}:
        return kinds <= {int, float, bool}
    return any(len(set(row)) < len(row) for row in rows) or all({*row} == {0, 1} for row in rows)


def _spread(where: Path, name: str, cells: list[Any], classes: Sequence[str]) -> Columns:
    """The column, or one for each class if its cells hold a number per class."""
    filled = [cell for cell in cells if cell is not None]
    if filled and all(isinstance(cell, Mapping) for cell in filled):
        parts = _by_column([cell or {} for cell in cells])
        return {f"{name}_{key}": list(map(_plain, part)) for key, part in parts.items()}
    if any(isinstance(cell, list) and cell and isinstance(cell[0], list) for cell in filled[:1]):
        raise TableError(
            f"{where}: each entry of '{name}' is a matrix. Give one row per sample: join batches "
            "with torch.cat or numpy.concatenate, and leave the pictures out."
        )
    if not _holds_scores(filled):
        return {name: cells}
    width, is_marked = len(filled[0]), all(set(row) == {0, 1} for row in filled)
    if is_marked and width == 2 and "pred" in name and type(filled[0][0]) is int:
        raise AmbiguousError(
            f"{where}: the pairs in '{name}' may be rankings, or a mark per class. Give one class "
            "per sample, as with topk(2).indices[:, 0] or argmax(1)."
        )
    if width != len(classes):
        named = f"{len(classes)} classes are named" if classes else "no classes are named"
        raise TableError(
            f"{where}: '{name}' has {width} numbers per sample, and {named}. Name them in the "
            "order of those numbers: classes=[...] in Python, or --classes a,b,c."
        )
    columns = zip(*(cell or [None] * width for cell in cells), strict=True)
    return {f"{name}_{one}": column for one, column in zip(classes, columns, strict=True)}


def _refuse_misaligned(where: Path, columns: Columns) -> None:
    """Columns are paired by position, which must not contradict the labels that pandas gave."""
    series = ((name, one) for name, one in columns.items() if hasattr(one, "reindex_like"))
    labels = [(name, list(one.index)) for name, one in series]
    if named := {label for _, index in labels for label in index if isinstance(label, str)}:
        ids = (name for name in ("id", "key", "path") if hasattr(columns.get(name), "__iter__"))
        listed = ((name, list(map(str, columns[name]))) for name in ids)
        labels += [(name, cells) for name, cells in listed if not named.isdisjoint(cells)]
    for (first, a), (second, b) in combinations(labels, 2):
        # A Series made of an array counts its rows, and says nothing of a sample drawn from others.
        if a != b and (set(a) == set(b) or list(range(len(a))) not in (a, b)):
            raise AmbiguousError(
                f"{where}: '{first}' and '{second}' have one index in two orders, or two indexes. "
                "Align them in one DataFrame, or give .to_numpy() to pair them by position."
            )


def table_of(where: Path, columns: Columns, classes: Sequence[str]) -> Table:
    """`where` names the table in messages. Rows count from 0, as they do in Python."""
    _refuse_misaligned(where, columns)
    cells: Columns = {}
    lengths = {}
    for name, values in columns.items():
        if not isinstance(listed := _plain(values), list | tuple | range):
            raise TableError(
                f"{where}: '{name}' is a {type(values).__name__}, not a column. Give a list, an "
                "array or a tensor with an entry per sample."
            )
        lengths[name] = len(listed)
        kinds = {type(cell[0] if type(cell) is list and cell else cell) for cell in listed}
        is_plain = kinds <= {str, int, float, list}
        cells |= _spread(where, name, [*(listed if is_plain else map(_cell, listed))], classes)
    if len(set(lengths.values())) != 1:
        sizes = some((f"'{name}' {length:,}" for name, length in lengths.items()), 10) or "none"
        raise TableError(
            f"{where}: the columns must have one entry per sample, and have: {sizes}. Join batches "
            "with torch.cat or numpy.concatenate."
        )
    frame = pl.DataFrame({str(n): _series(column) for n, column in enumerate(cells.values())})
    return as_table(where, Grid(list(cells), frame, range(frame.height)))


def _series(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells))
    if kinds == {float}:
        return pl.Series(cells, dtype=pl.Float64).fill_nan(None)
    return pl.Series(list(map(str if kinds == {int} else _text, cells)), dtype=pl.String)


def read_arrays(path: Path) -> Columns:
    """The named arrays of an .npz file, or the fields of an .npy file. Nothing is unpickled."""
    example = "numpy.savez(FILE, id=ids, scores=scores, classes=names)"
    if not path.is_file():
        raise NotFoundError(f"{path} is not a file. Check the path.")
    try:
        refuse_large_archive(path)
        with path.open("rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            names = stored.files if hasattr(stored, "files") else stored.dtype.names or ()
            arrays = {name: stored[name] for name in names}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedError(
            f"{path} is damaged, or holds Python objects, which are not read ({error}). Save "
            f"arrays of numbers and of str, as in {example}."
        ) from None
    if not any(array.dtype.kind in "USiu" for array in arrays.values()):
        raise TableError(
            f"{path} has no ids, and the order of its rows can't say which sample each is for. "
            f"Save the ids with the scores, as in {example}."
        )
    return columns_of({name: array for name, array in arrays.items() if array.ndim}) or {}


def names_in(column: Any) -> list[str]:
    """An array of class names as a list."""
    listed = _plain(column)
    if isinstance(listed, Mapping) and all(isinstance(name, str) for name in listed):
        listed = {_plain(code): name for name, code in listed.items()}  # A `class_to_idx`.
    if isinstance(listed, Mapping) and set(listed) == set(range(len(listed))):
        listed = [listed[code] for code in range(len(listed))]
    if not isinstance(listed, str | list | tuple | range):
        raise TableError("`classes` is a list of names, in the order of their numbers.")
    return [str(_text(name)) for name in ([listed] if isinstance(listed, str) else listed)]
