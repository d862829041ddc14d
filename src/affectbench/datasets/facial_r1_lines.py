"""Facial-R1's own JSON Lines: one layout for all eight of its data sets."""

import re
from functools import cache, partial
from pathlib import Path

import polars as pl

from affectbench.core.action_units import Units, parse_units
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.errors import (
    AmbiguousError,
    DataError,
    DataNotFoundError,
    InputError,
    counted,
    some,
)
from affectbench.core.model import Text
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Source, Target
from affectbench.datasets.folders import files_in, find_image_root, given_root, none_at_given_root
from affectbench.datasets.reader import Contents, Layout
from affectbench.media.images import ImageFile
from affectbench.tables.gold import gold_labels, refuse_absent_lists, unit_lists
from affectbench.tables.reading import read_table
from affectbench.tables.table import Table

PACKAGING = "Facial-R1 JSON Lines"
_BLEND = "fea-20k"
# The code of a note that only a model that trains need mind. For such a model it is a refusal.
NO_TRAINING_FILE = "training-file-unread"
# The keys that each data set's files must have, and how an image's path names its subject.
_SETS = {
    **dict.fromkeys(("disfa", "bp4d", "raf-au"), ("AUs",)),
    **dict.fromkeys(("fer2013", "affectnet", "raf-db"), ("labels",)),
    "faba": ("AUs", "labels", "description"),
    _BLEND: ("description",),
}
_SUBJECTS = {"disfa": r"SN\d{3}", "bp4d": r"(?<![A-Z])[FM]\d{3}(?!\d)"}


def layout(name: str) -> Layout:
    whose = "several sets or FEA-20K" if name == _BLEND else name
    description = f"the authors' *test*.jsonl, whose `dataset` or path names {whose}"
    return Layout(PACKAGING, description, partial(_read, name), takes_image_root=True)


def _sets_in(text: str) -> set[str]:
    plain = re.sub(r"[\W_]", "", text.lower())
    return {name for name in _SETS if name.replace("-", "") in plain}


def _sets_in_path(file: Path) -> set[str]:
    return _sets_in(file.stem) or _sets_in(file.absolute().parent.name)


def _sources(table: Table) -> list[str | None]:
    """The known data set that each row says it comes from."""
    cells = _optional(table, "dataset")
    known = {cell: min(_sets_in(cell or ""), default=None) for cell in set(cells)}
    return [known[cell] for cell in cells]


def _owners(table: Table) -> set[str]:
    """The data sets that the file may be of: by its rows, else by its path. Empty if unknown."""
    by_rows, by_path = set(filter(None, _sources(table))), _sets_in_path(table.path)
    return {_BLEND} if len(by_rows) > 1 else by_rows | (by_path & {_BLEND}) or by_path


def _has_word(file: Path, word: str) -> bool:
    return word in re.split(r"[^a-z]+", file.stem.lower())


def _test_table(name: str, place: Path) -> Table | None:
    if place.is_file():
        return _named_test_table(name, place) if place.suffix.lower() == ".jsonl" else None
    tables = [
        read_table(file)
        for file in files_in(place)
        if file.suffix.lower() == ".jsonl" and _has_word(file, "test")
        if (_sets_in_path(file) or {name}) & {name, _BLEND}
    ]
    tables = [t for t in tables if t.has("image") and name in _owners(t)]
    if len(tables) > 1:
        raise AmbiguousError(
            f"{place} holds several test files of {name} ({some(t.path.name for t in tables)}). "
            "Point --data at one of them."
        )
    return tables[0] if tables else None


def _named_test_table(name: str, file: Path) -> Table:
    if _has_word(file, "train") and not _has_word(file, "test"):
        raise DataError(f"{file} is a training file. Point --data at the test file beside it.")
    return _own_table(name, file)


def _own_table(name: str, file: Path) -> Table:
    table = read_table(file)
    if (owners := _owners(table)) and name not in owners:
        raise DataNotFoundError(
            f"{file} is a file of {some(sorted(owners))}, not of {name}, by its 'dataset' values "
            "or its path. Use that benchmark, custom/au or custom/reasoning."
        )
    return table


def _read(name: str, place: Path, options: DataOptions) -> Contents | None:
    test = _test_table(name, place)
    if test is None:
        return None
    tested = _contents(name, test, "test", options.image_root)
    trained = _training(name, test.path, options.image_root)
    return Contents(tested.records + trained.records, [*tested.notices, *trained.notices])


def _training_files(name: str, test: Path, usual: str) -> list[Path]:
    """Those beside `test` whose name begins with the usual one, or names the same data set."""
    return [
        file
        for file in files_in(test.parent)
        if file.suffix.lower() == ".jsonl" and file.name != test.name
        if file.stem.lower() == usual
        or (
            _has_word(file, "train")
            and not _has_word(file, "test")
            and (
                _sets_in(file.stem) == {name}
                or re.match(rf"(?i){re.escape(usual)}[-_.]", file.name)
            )
        )
    ]


def _training(name: str, test: Path, root: str | Path | None) -> Contents:
    """From the test file's namesake, else the file called `full`, else the only candidate."""
    usual = test.stem.lower().replace("test", "train")
    files = _training_files(name, test, usual)
    namesakes = [file for file in files if file.stem.lower() == usual]
    fitting = namesakes or [file for file in files if _has_word(file, "full")] or files
    remedy = f"To train on one of them, rename it {usual}.jsonl, in any letter case."
    if len(fitting) != 1:
        message = (
            f"Several training files go with {test}: {some((f.name for f in files), 10)}. {remedy}"
        )
        return Contents([], [Notice(NO_TRAINING_FILE, message, "note")] if files else [])
    [file] = fitting
    if root and given_root(root).resolve().name.lower() == test.stem.lower():
        root = given_root(root).resolve().parent  # It holds the test images alone.
    try:
        read = _valid_rows(name, read_table(file) if namesakes else _own_table(name, file), root)
    except InputError as error:
        if namesakes:
            raise
        return Contents([], [Notice(NO_TRAINING_FILE, str(error), "note")])
    if files == namesakes:
        return read
    message = f"The training file is {file}."
    if others := [other.name for other in files if other != file]:
        message += f" Not read: {some(others, 10)}. {remedy}"
    return Contents(read.records, [Notice("training-file", message, "note"), *read.notices])


def _valid_rows(name: str, table: Table, root: str | Path | None) -> Contents:
    marks = pl.Series(_optional(table, "is_valid"), dtype=pl.String)
    valid = table.keep(marks.str.to_lowercase().ne_missing("false"))
    read = _contents(name, valid, "train", root) if len(valid) else Contents([])
    if not (invalid := len(table) - len(valid)):
        return read
    message = f"Left out {counted(invalid, 'row')} of {table.path} with is_valid false."
    return Contents(read.records, [*read.notices, Notice("rows-skipped", message, "note")])


def _optional(table: Table, column: str) -> list[str | None]:
    return table.text(column).to_list() if table.has(column) else [None] * len(table)


def _first_labels(table: Table, required: bool) -> list[str | None]:
    if not table.has("labels"):
        return [None] * len(table)
    first = table.text("labels").str.split(",").list.first()
    labelled = first.is_not_null() | required
    firsts = Table(table.path, first.to_frame("labels"), table.rows, table.headers).keep(labelled)
    names = iter(gold_labels(firsts, "labels", {}, (*BASIC_SEVEN, "contempt")))
    return [next(names) if has_label else None for has_label in labelled]


def _units(table: Table, sources: list[str]) -> list[Units | None]:
    """An empty list means that no unit is present, but only in a data set that codes them."""
    if not table.has("aus"):
        return [None] * len(table)
    coded = {name for name, needs in _SETS.items() if "AUs" in needs}
    lists, given = map(cache(parse_units), unit_lists(table, "aus")), table.frame["aus"]
    return [
        Units(units) if units or (source in coded and cell is not None) else None
        for units, cell, source in zip(lists, given, sources, strict=True)
    ]


def _subject(source: str, image: str) -> str | None:
    match = re.search(_SUBJECTS[source], image) if source in _SUBJECTS else None
    return match[0] if match else None


def _contents(name: str, table: Table, split: str, given: str | Path | None) -> Contents:
    needs = _SETS[name]
    if absent := [key for key in ("image", *needs) if not table.has(key)]:
        raise DataError(
            f"{table.path} has no '{absent[0]}', which Facial-R1's files of {name} need. "
            f"{table.list_columns()}"
        )
    if "description" in needs and split == "test":
        table.filled("description")
    if "AUs" in needs:
        refuse_absent_lists(table, "aus")
    images = table.filled("image").str.replace_all("\\", "/", literal=True)
    ids = table.filled("id") if table.has("id") else images
    table.refuse_repeats(ids, "id", "Give each row its own.")
    sources = [source or name for source in _sources(table)]
    targets = map(
        Target,
        _first_labels(table, required=needs == ("labels",)),
        _units(table, sources),
        _optional(table, "description"),
    )
    root, notices = find_image_root(table.path, images.to_list(), given)
    if root is None and given and split == "test":
        raise none_at_given_root(table.path, images[0], given)
    root = root or table.path.parent
    prefix = "" if split == "test" else f"{split}/"  # Each file may count its ids from 0.
    records = []
    for sample_id, image, target, source, asked in zip(
        ids, images, targets, sources, _optional(table, "question"), strict=True
    ):
        inputs: dict[str, Source] = {"image": ImageFile(root / image)}
        if question := (asked or "").replace("<image>", "").strip():
            inputs["question"] = Text(question)
        group, metadata = _subject(source, image), {"dataset": source}
        records.append(
            Record(prefix + sample_id, target, inputs, split, group, path=image, metadata=metadata)
        )
    return Contents(records, notices)
