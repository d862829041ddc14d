"""EWalk and E-Gait: files of gaits, each with a file of labels under the same keys.

The labels are integer codes that no release explains. ELMD's raters' own answers can check them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from affectbench.core.emotions import canonical, class_name, resolve
from affectbench.core.errors import AmbiguousError, DataError, OptionError, counted, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import child, files_in, subfolders
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.preprocess.face_sources import Unavailable
from affectbench.suites.emersk.gait_files import HDF5_SUFFIXES, open_hdf5, read_gaits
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
            raise DataError(f"{where}: {error}") from None
        if labels[key] not in CLASSES:
            raise DataError(
                f"{where}: '{labels[key]}' is none of {', '.join(CLASSES)}. Correct it, or "
                "--classes."
            )
        coded |= class_name(cell, codes) != canonical(cell)
    if not coded:
        return labels, "class names", True
    named = ",".join(f"{code}={name}" for code, name in codes.items())
    if not own and codes != dict(enumerate(CLASSES)):
        raise OptionError(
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
        raise DataError(f"{where}: not one integer code. Store one under each gait's key.")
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
    for file in files_in(folder, [".csv"]):
        table = read_table(file)
        gait, answer, *_ = (*table.headers, None)
        if not gait or not answer or table.text(answer).is_null().all():
            raise DataError(f"{file} has no emotions in its second column. Restore it.")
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
    raise DataError(f"{message}. Name its codes with --classes {file.name}:a,b,c,d.")


_FILE = re.compile(r"(?i)(features|labels)[_-]?([\w-]*)(\.h5|\.hdf5|\.csv)?")
_SUBJECT = re.compile(r"(?i)(\d{3})_(?:angry|happy|neutral|sad)_|([a-z]+)_walk_(?:an|ha|nu|sa)_")
_RATERS = "labels_edin_locomotion"


@dataclass(frozen=True)
class _Part:
    """`name` is what follows `features` and `labels` in the file names, such as ELMD."""

    name: str
    gaits: Path | None = None
    labels: Path | None = None

    @property
    def generated(self) -> bool:
        return "CVAE" in self.name

    @property
    def file(self) -> Path:
        return self.gaits or self.labels or Path()

    def id(self, key: str) -> str:
        return f"{self.name}/{key}" if self.name else key


def _find_parts(place: Path) -> list[_Part]:
    """Given a file, only its own part. HDF5 wins over an export of the same name."""
    folder = place.parent if place.is_file() else place
    entries = [*subfolders(folder), *sorted(files_in(folder), key=lambda f: f.suffix != ".csv")]
    parts: dict[str, _Part] = {}
    for entry in (*entries, *([place] if place.is_file() else [])):
        if not (match := _FILE.fullmatch(entry.name)):
            continue
        kind, name, suffix = match[1].lower(), match[2].upper(), (match[3] or "").lower()
        part = parts.get(name, _Part(name))
        if kind == "labels" and suffix:
            parts[name] = replace(part, labels=entry)
        elif kind == "features" and (entry.is_dir() or suffix not in ("", ".csv")):
            parts[name] = replace(part, gaits=entry)
    return [p for _, p in sorted(parts.items()) if place in (folder, p.gaits, p.labels)]


def _read(exported: bool, place: Path, options: DataOptions) -> Contents | None:
    parts = _find_parts(place)
    # EWalk's own files may repeat E-Gait's gaits; generated gaits derive from the real ones.
    used = [p for p in parts if p.name == "EWALK"] or [p for p in parts if not p.generated] or parts
    if not used or any(part.file.is_dir() for part in used) != exported:
        return None
    names = [part.labels.name.lower() for part in used if part.labels and not part.generated]
    for name in options.codes_by_file.keys() - names:
        raise OptionError(
            f"--classes names {name}, and the codes at {place} are in: {some(names) or 'no file'}."
        )
    read = [_generated(part) if part.generated else _real(part, options) for part in used]
    notices = [notice for contents in read for notice in contents.notices]
    if others := [part.file.name for part in parts if part not in used]:
        message = f"Left out {some(others)}. To use one of these instead, point --data at it."
        notices.append(Notice("files-skipped", message, "note"))
    records = [record for contents in read for record in contents.records]
    if not records:
        raise DataError(f"{used[0].file} holds no labelled gait. Check that it is the right file.")
    return Contents(records, notices, "; ".join(contents.detail for contents in read))


def _real(part: _Part, options: DataOptions) -> Contents:
    gaits = read_gaits(part.gaits) if part.gaits else {}
    raters = child(part.file.parent, _RATERS) if part.name == "ELMD" else None
    rated = majorities(read_votes(raters)) if raters else {}
    if part.labels:
        labels, codes, named = read_labels(part.labels, options)
        labelled_by = f"{part.labels.name} with {codes}"
        notices = checked_against_raters(part.labels, labels, rated, options)
        if not (named or notices):
            raise AmbiguousError(
                f"Nothing shows what the codes of {part.labels} mean, and published loaders "
                f"disagree. Name them with --classes {part.labels.name}:a,b,c,d. The acted "
                f"emotions in E-Gait's labels.h5 suggest {','.join(CLASSES)}."
            )
    elif rated:
        labels, notices = {str(number): name for number, name in rated.items()}, []
        labelled_by = f"{part.file.name} with the raters' majority"
    else:
        wanted = re.sub("(?i)^features", "labels", part.file.stem)
        raise DataError(f"{part.file} has no labels. Put {wanted}.h5 or {wanted}.csv beside it.")
    if gaits:
        labels, pairing = _paired(part, gaits, labels)
        notices += pairing
    else:
        message = (
            f"{part.labels} has no gaits beside it: enough to score predictions, not to run a "
            "model."
        )
        notices.append(Notice("gaits-missing", message, "note"))
    absent = Unavailable("unreadable", f"no gaits beside {part.labels}")
    records = [
        Record(part.id(key), Target(name), {"gait": gaits.get(key, absent)}, group=_subject(key))
        for key, name in sorted(labels.items())
    ]
    return Contents(records, notices, labelled_by)


def _plain(key: str) -> str:
    """Keys end in `.csv`, and an export may add it once more."""
    return re.sub(r"(\.csv)+$", "", key.casefold())


def _paired(
    part: _Part, gaits: Collection[str], labels: dict[str, str]
) -> tuple[dict[str, str], list[Notice]]:
    """The labels under the gaits' keys."""
    by_name = {_plain(key): name for key, name in labels.items()}
    plain = {key: _plain(key) for key in gaits}
    if sorted(plain.values()) == sorted(map(_plain, labels)) and len(by_name) == len(labels):
        return {key: by_name[name] for key, name in plain.items()}, []
    if by_name.keys().isdisjoint(plain.values()) and len(gaits) == len(labels):
        message = f"{part.file.name} and its labels have no key in common, and were paired by"
        by_number = {number_in(key): name for key, name in labels.items()}
        if len(by_number) == len(labels) and by_number.keys() == set(map(number_in, gaits)):
            notice = Notice("paired-by-number", f"{message} the keys' last numbers.", "note")
            return {key: by_number[number_in(key)] for key in gaits}, [notice]
        if part.name == "ELMD" and part.labels:
            # Only here: its authors' loader pairs them in HDF5's order, which is by name.
            notice = Notice("paired-by-position", f"{message} position, as STEP does.", "note")
            in_order = [name for _, name in sorted(labels.items())]
            return dict(zip(sorted(gaits), in_order, strict=True)), [notice]
    unlabelled = [key for key, name in plain.items() if name not in by_name]
    spare = sorted(by_name.keys() - plain.values())
    raise DataError(
        f"{part.file} and its labels have different keys. Without a label: "
        f"{some(unlabelled, 3) or 'none'}. Without a gait: {some(spare, 3) or 'none'}. Use both "
        "files from one release, with each key once."
    )


def _subject(key: str) -> str | None:
    found = _SUBJECT.match(key)
    return (found[1] or found[2]).lower() if found else None


def _generated(part: _Part) -> Contents:
    """Labelled by their keys, as in 00003_Happy. Their label files use other codes."""
    gaits = read_gaits(part.gaits) if part.gaits else {}
    named = {key: canonical(_plain(key).rpartition("_")[2]) for key in gaits}
    records = [
        Record(part.id(key), Target(name), {"gait": gaits[key]})
        for key, name in named.items()
        if name in CLASSES
    ]
    notices = [Notice("synthetic-data", f"A network made the gaits of {part.file.name}.", "note")]
    if others := [key for key, name in named.items() if name not in CLASSES]:
        message = f"Left out {counted(len(others), 'gait')} of no named emotion: {some(others, 3)}."
        notices.append(Notice("not-annotated", message, "note"))
    return Contents(records, notices, f"{part.file.name} with the labels in its keys")


READER = Reader(
    name="ewalk",
    title="EWalk or E-Gait",
    obtain="E-Gait is linked from github.com/UttaranB127/STEP. No download of EWalk is known.",
    layouts=(
        Layout("HDF5", "features*.h5 with labels*.h5", partial(_read, False), True),
        Layout(
            "CSV export",
            "features*/<key>.csv with labels*.h5 or labels*.csv",
            partial(_read, True),
        ),
    ),
    cropped=False,
)
