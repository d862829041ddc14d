"""A predictions file with any number of rows for a sample, as one with a row for each."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from affectbench.benchmarks.task import Task
from affectbench.core.errors import AmbiguousError, counted, some
from affectbench.core.notices import Notice
from affectbench.predictions.file import PredictionsFile
from affectbench.tables.table import Table

_RUN = re.compile(r"(?:run|repeat|trial|model|method|epoch|threshold)(?:_(?:id|name|no))?")


def gathered(file: PredictionsFile, task: Task) -> PredictionsFile:
    """A test sample without a row gets the empty answer, unless the score may be partial."""
    [kind], table = (kind for kind in task.kinds if kind.several_rows), file.table
    ids, parts = kind.gather(file, task.datasets[0].records)
    for key in () if "seed" in (*file.columns, *file.named) else filter(_RUN.fullmatch, file.free):
        if pl.DataFrame([ids.alias("id"), table.text(key)]).n_unique() > ids.n_unique():
            raise AmbiguousError(
                f"{table.path}: '{table.headers[key]}' may tell several runs apart. Keep one, "
                f"score them as seeds with --column seed={key}, or pool them with "
                "--column seed=none."
            )
    seeds, why = file.seeds(), file.text("failure").to_list()
    rows: dict[tuple[str, int], list[int]] = {}
    for row, sample in enumerate(zip(ids, seeds, strict=True)):
        rows.setdefault(sample, []).append(row)
    wanted = product((record.id for record in task.test), seeds.unique().sort())
    absent = [] if file.scoring.partial else [key for key in wanted if key not in rows]
    rows |= {key: [] for key in absent}
    cells: dict[str, list[Any]] = {
        "id": [name for name, _ in rows],
        "seed": [str(seed) for _, seed in rows],
        "value": [kind.joined([parts[row] for row in own]) for own in rows.values()],
        "failure": [next((why[row] for row in own if why[row]), None) for own in rows.values()],
    }
    frame, keys = pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), {k: k for k in cells}
    numbers = np.array([table.rows[own[0]] if own else 0 for own in rows.values()])
    notices = [*file.notices, *table.read_as(file.columns)]
    if names := dict.fromkeys(name for name, _ in absent):
        message = f"Nothing is predicted for {counted(len(names), 'sample')}: {some(names, 3)}."
        notices.append(Notice("no-rows", message, "note"))
    whole = Table(table.path, frame, numbers, keys)
    options = replace(file.options, columns={})
    named = {"id": "id"}
    return replace(file, table=whole, columns=keys, named=named, options=options, notices=notices)
