"""`--fold-file`: a table that gives each subject's fold, or each clip's."""

from collections.abc import Sequence
from pathlib import Path

from affectbench.core.emotions import as_code
from affectbench.core.errors import DataError, counted, some
from affectbench.core.ids import IdIndex
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.footage import subject_key
from affectbench.datasets.manifest import ROLES, identifiers
from affectbench.tables.reading import read_table

_ROLES = {"group": ROLES["group"], "fold": ("fold",), "id": ("id", *ROLES["path"])}


def read_fold_file(file: Path, records: Sequence[Record], options: DataOptions) -> dict[str, str]:
    """The fold of each of the records' subjects. Rows for other subjects do no harm."""
    usual = [header for headers in _ROLES.values() for header in headers]
    table = read_table(file, [*usual, *options.columns.values()])
    columns = table.assign(_ROLES, {r: h for r, h in options.columns.items() if table.has(h)})
    if "fold" not in columns:
        raise table.lacks("fold", "with each subject's fold")
    if "group" in columns:
        subjects = table.filled(columns["group"]).to_list()
    elif "id" in columns:
        index, owners = IdIndex(records), {record.id: record.group for record in records}
        found = map(index.find, table.filled(columns["id"]))
        subjects = [owners[ids[0]] if len(ids) == 1 else None for ids in found]
    else:
        raise table.lacks("group", "with the subjects")
    cells = identifiers(table, columns["fold"])
    folds = [cell if (number := as_code(cell)) is None else str(number) for cell in cells]
    first_rows: dict[str, int] = {}
    for row, subject in enumerate(subjects):
        if (
            subject
            and folds[first := first_rows.setdefault(subject_key(subject), row)] != folds[row]
        ):
            raise table.error(
                row,
                f"{subject} is in fold {folds[row]}, and in row {table.rows[first]} in fold "
                f"{folds[first]}. Keep all clips of a subject in one fold.",
            )
    wanted = sorted({record.group or "" for record in records})
    if lacking := [subject for subject in wanted if subject_key(subject) not in first_rows]:
        raise DataError(
            f"{file} gives no fold for {counted(len(lacking), 'subject')}: {some(lacking)}. "
            "Add a row for each."
        )
    return {subject: folds[first_rows[subject_key(subject)]] for subject in wanted}
