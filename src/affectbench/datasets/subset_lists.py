"""`--subset FILE`: a list of samples, such as the occluded ones, as a column of the data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from affectbench.core.errors import AmbiguousError, DataError, NotFoundError, counted, some
from affectbench.core.ids import IdIndex, loose
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.tables.formats import read_text

LISTED, OTHERS = "listed", "others"
_MOST_LABELS = 3


def _stems(line: str) -> Iterator[str]:
    """What may name the sample in `1_fer0034656.png 8 0` or `0/test_0004_aligned.jpg`.

    These are the runs of words in the longest part. A bare number could be a label, and is none.
    """
    words = max(re.split(r"[/\\.,;\s\"]", line.casefold()), key=len).split("_")
    for size in range(len(words), 0, -1):
        runs = ("_".join(words[start : start + size]) for start in range(len(words) - size + 1))
        yield from (run for run in runs if re.search("[a-z]", run) and re.search(r"\d", run))


def _by_first_cell(line: str, index: IdIndex) -> list[str]:
    """As in `Action/Happy/0015 Happy`. Here too, a bare number could be a label."""
    cell = re.split(r"[,;\s\"]", line.lstrip('"'))[0]
    return [] if cell.isdigit() else index.find(cell)


def with_subsets(
    records: Sequence[Record], options: DataOptions
) -> tuple[Sequence[Record], list[Notice]]:
    """`records` are those that are scored. A list gives only names: the labels stay theirs."""
    notices = []
    for column, file in options.subset_columns.items():
        if any(r.metadata.get(column, LISTED) not in (LISTED, OTHERS) for r in records):
            raise DataError(f"The data has a column '{column}' already. Rename {file}.")
        records, found = _with_subset(records, column, file)
        notices += found
    return records, notices


def _with_subset(
    records: Sequence[Record], column: str, file: Path
) -> tuple[list[Record], list[Notice]]:
    if not file.is_file():
        raise NotFoundError(f"--subset {file} is not a file. Check the path.")
    index, by_stem = IdIndex(records), defaultdict(set)
    for record in records:
        for name in (record.id, record.path or record.id):
            by_stem[PurePosixPath(loose(name)).stem].add(record.id)

    def find(name: str) -> list[str]:
        by_name = (sorted(by_stem[stem]) for stem in _stems(name) if stem in by_stem)
        return index.find(name) or next(by_name, []) or _by_first_cell(name, index)

    listed, unknown = set[str](), []
    for row, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        if not line:
            continue
        cells = re.findall(r"""[^\s,;|"'\[\]]+""", line)
        names = [cell for cell in cells if not cell.isdigit() and find(cell)]
        # A whole list may stand on one line. One of bare numbers is told from labels by its length.
        names = cells if len(cells) > _MOST_LABELS and all(map(str.isdigit, cells)) else names
        for name in names if len(names) > 1 else [line]:
            if len(found := find(name)) > 1:
                raise AmbiguousError(
                    f"{file}, row {row}: '{name}' fits {some(found, 3)}. Add its folder."
                )
            listed.update(found)
            unknown += [] if found else [f"row {row} ('{name[:80]}')"]
    if not listed:
        raise DataError(
            f"{file} names no sample that is scored, such as '{records[0].path or records[0].id}'. "
            "Give a list with one name per line, made for this edition of the data set. A run "
            "folder knows only ids, so for other names add --data."
        )
    message = f"{counted(len(unknown), 'line')} of {file} named no test sample: {some(unknown, 3)}."
    marked = [
        replace(r, metadata={**r.metadata, column: LISTED if r.id in listed else OTHERS})
        for r in records
    ]
    return marked, [Notice("subset-unmatched", message)] if unknown else []
