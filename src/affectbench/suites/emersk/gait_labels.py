"""E-Gait's labels: integer codes that no release explains, and the raters' own answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import permutations
from pathlib import Path

import numpy as np

from affectbench.core.emotions import canonical, class_name, resolve
from affectbench.core.errors import InputError, counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.datasets.folders import files_in
from affectbench.suites.emersk.gait_files import HDF5_SUFFIXES, open_hdf5
from affectbench.tables.reading import read_table

# In the order of the codes of labels.h5, inferred from the acted emotions that its keys name.
CLASSES = ("happiness", "anger", "sadness", "neutral")
_ROLES = {"id": ("key", "id", "file", "name"), "gold": ("code", "label", "gold", "emotion")}
_LAST_NUMBER = re.compile(r"(\d+)\D*$")
_STRENGTH = re.compile(r"(?i)^(?:somewhat|extremely)\s+")
_FAR_BETTER = 0.1


def number_in(key: str) -> int | None:
    found = _LAST_NUMBER.search(key)
    return int(found[1]) if found else None


def read_labels(file: Path, options: DataOptions) -> tuple[dict[str, str], str, bool]:
    """The class of each key, the codes as the result names them, and whether those were given."""
    own = options.codes_by_file.get(file.name.lower())
    codes = own or options.codes or dict(enumerate(CLASSES))
    labels, coded = {}, False
    for key, (cell, where) in _cells(file, options).items():
        try:
            labels[key] = resolve(class_name(cell, codes), CLASSES)
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if labels[key] not in CLASSES:
            raise InputError(
                f"{where}: '{labels[key]}' is none of {', '.join(CLASSES)}. Correct it, or "
                "--classes."
            )
        coded |= class_name(cell, codes) != canonical(cell)
    if not coded:
        return labels, "class names", True
    named = ",".join(f"{code}={name}" for code, name in codes.items())
    if not own and codes != dict(enumerate(CLASSES)):
        raise InputError(
            f"--classes would also rename the codes of {file.name}. "
            f"--classes {file.name}:a,b,c,d names the codes of this file alone."
        )
    return labels, named, bool(own or options.codes)


def _cells(file: Path, options: DataOptions) -> dict[str, tuple[str, str]]:
    """Each key's label as text, and where it stands."""
    if file.suffix.lower() in HDF5_SUFFIXES:
        with open_hdf5(file) as stored:
            return {key: _stored(entry, f"{file}, key {key}") for key, entry in stored.items()}
    table = read_table(file, [*_ROLES["id"], *_ROLES["gold"], *options.columns.values()])
    columns = table.assign(_ROLES, options.columns)
    for role, purpose in (("id", "with each gait's key"), ("gold", "with its code or class")):
        if role not in columns:
            raise table.lacks(role, purpose)
    keys, cells = table.filled(columns["id"]), table.filled(columns["gold"])
    table.refuse_repeats(keys, "key", "Keep one row for it.")
    return {key: (cells[row], table.where(row)) for row, key in enumerate(keys)}


def _stored(entry: object, where: str) -> tuple[str, str]:
    value = np.asarray(entry)
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise InputError(f"{where}: not one integer code. Store one under each gait's key.")
    return str(value.item()), where


def read_votes(folder: Path) -> dict[int, Counter[str]]:
    """A file per rater. Its first column ends in the gait's number; the second is the emotion."""

    def emotion(cell: str) -> str:
        name = canonical(_STRENGTH.sub("", cell))
        if name not in CLASSES:
            raise ValueError(f"'{cell}' is none of {', '.join(CLASSES)}. Restore the file.")
        return name

    def gait_number(cell: str) -> str:
        if (number := number_in(cell)) is None:
            raise ValueError(f"'{cell}' does not end in a gait's number. Restore the file.")
        return str(number)

    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for file in (file for file in files_in(folder) if file.suffix.lower() == ".csv"):
        table = read_table(file)
        gait, answer, *_ = (*table.headers, None)
        if not gait or not answer or table.text(answer).is_null().all():
            raise InputError(f"{file} has no emotions in its second column. Restore it.")
        numbers = table.convert(table.filled(gait), gait_number)
        for number, name in zip(numbers, table.convert(table.text(answer), emotion), strict=True):
            votes[int(number)].update([name] if name else [])
    return votes


def majorities(votes: Mapping[int, Counter[str]]) -> dict[int, str]:
    """Ties go to the first of CLASSES."""
    return {n: max(CLASSES, key=given.__getitem__) for n, given in votes.items() if given}


def checked_against_raters(
    file: Path, labels: Mapping[str, str], rated: Mapping[int, str], options: DataOptions
) -> list[Notice]:
    """Would other names for the codes agree far better with the raters?"""
    numbers = {key: number_in(key) for key in labels}
    pairs = Counter(
        (labels[k], rated[n]) for k, n in numbers.items() if n is not None and n in rated
    )
    if not pairs:
        return []

    def agreement(order: tuple[str, ...]) -> float:
        return sum(pairs[pair] for pair in zip(CLASSES, order, strict=True)) / pairs.total()

    best = max(permutations(CLASSES), key=agreement)
    message = (
        f"{file.name} agrees with the raters' majority on {agreement(CLASSES):.0%} of "
        f"{counted(pairs.total(), 'gait')}"
    )
    if agreement(best) - agreement(CLASSES) >= _FAR_BETTER:
        moves = ", ".join(f"{a} as {b}" for a, b in zip(CLASSES, best, strict=True) if a != b)
        message += f", and on {agreement(best):.0%} when reading {moves}"
    elif agreement(CLASSES) >= 0.5:
        return [Notice("raters-agreement", f"{message}.", "note")]
    if file.name.lower() in options.codes_by_file:
        return [Notice("labels-unconfirmed", f"{message}.")]
    raise InputError(f"{message}. Name its codes with --classes {file.name}:a,b,c,d.")
