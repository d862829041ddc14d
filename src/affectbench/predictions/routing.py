"""One predictions file for several data sets: which rows belong to which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from affectbench.core.errors import TableError, counted, some
from affectbench.core.ids import IdIndex
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.predictions.file import PredictionsFile

COLUMN = "dataset"
_NOWHERE = ""


@dataclass(frozen=True)
class AtHand:
    records: Sequence[Record]
    test: Sequence[Record]


def _plain(name: str) -> str:
    """`CK+` is `ckplus`, and `SFEW 2.0` is `sfew`."""
    return re.sub(r"[\W_]", "", name.casefold().replace("+", "plus").removesuffix("2.0"))


def route(
    file: PredictionsFile, names: Sequence[str], at_hand: Mapping[str, AtHand]
) -> tuple[pl.Series, list[Notice]]:
    """Each row's data set: from the column, else from a folder in its id, else from the id."""
    table, known = file.table, {_plain(name): name for name in names}

    def named(cell: str) -> str:
        if _plain(cell) not in known:
            raise ValueError(f"'{cell}' is no target. Write one of: {', '.join(names)}.")
        return known[_plain(cell)]

    if table.has(COLUMN):
        return table.convert(table.filled(COLUMN), named), []
    if not at_hand:
        raise TableError(
            f"{table.path} has no '{COLUMN}' column to say which target each row belongs to. Add "
            f"it ({', '.join(names)}), or give --data."
        )
    indices = {name: IdIndex(data.records) for name, data in at_hand.items()}
    tested = {name: {record.id for record in data.test} for name, data in at_hand.items()}

    def found_in(written: str) -> str:
        folders = {known.get(_plain(part)) for part in re.split(r"[/\\]", written)[:-1]} - {None}
        if len(folders) == 1:
            return folders.pop() or _NOWHERE
        fits = {name: ids for name, index in indices.items() if (ids := index.find(written))}
        exact = [name for name, ids in fits.items() if ids == [written]]
        scored = [name for name, ids in fits.items() if not tested[name].isdisjoint(ids)]
        homes = exact or scored or list(fits)[:1]
        if len(homes) > 1:
            raise ValueError(f"the id '{written}' fits {some(homes)}. Add a '{COLUMN}' column.")
        if not homes and len(at_hand) == len(names):
            raise ValueError(
                f"the id '{written}' is in none of {', '.join(names)}. `affectbench export` lists "
                "each one's test samples."
            )
        return homes[0] if homes else _NOWHERE

    if "id" not in file.columns:
        raise table.lacks("id", "that names each sample")
    ids = table.filled(file.columns["id"])
    homes = table.convert(ids, found_in)
    if not len(lost := ids.filter(homes == _NOWHERE)):
        return homes, []
    message = (
        f"Set aside {counted(len(lost), 'row')} whose id is in no target at hand: {some(lost, 3)}."
    )
    return homes, [Notice("rows-outside-test", message, "note")]
