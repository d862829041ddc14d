"""The user's own data: a manifest, a YOLO export, or class folders."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core.emotions import as_code, canonical, is_emotion
from affectbench.core.errors import AmbiguousError, some
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.face_annotations import five_points
from affectbench.datasets.folders import (
    PERSON_CODE,
    SPLIT_WORDS,
    files_in,
    read_class_folders,
    split_folders,
    split_in,
    subfolders,
)
from affectbench.datasets.manifest import manifest_records
from affectbench.datasets.manifest_search import read_manifests
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.datasets.yolo import read_yolo
from affectbench.kinds.action_units import ActionUnits
from affectbench.kinds.base import AnswerKind, GoldTable
from affectbench.kinds.catalog import as_kind
from affectbench.kinds.labels import Labels
from affectbench.kinds.text import Text
from affectbench.kinds.values import Values
from affectbench.tables.reading import TABLE_SUFFIXES

_DEEPEST = 3


def _class_depth(parents: Sequence[Path], options: DataOptions) -> int:
    """The first level that --classes names, else the first of emotions, else the top one."""
    levels, declared = [], set(options.codes.values())
    for _ in range(_DEEPEST):
        parents = [folder for parent in parents for folder in subfolders(parent)]
        levels.append({canonical(folder.name) for folder in parents})
        if 2 * sum(map(is_emotion, levels[-1])) > len(levels[-1]) or declared & levels[-1]:
            return len(levels) - 1
    coded = (n and {*map(as_code, n)} <= options.codes.keys() for n in levels)
    return next((depth for depth, fits in enumerate(coded) if fits), 0)


def read_own_folders(place: Path, options: DataOptions) -> Contents | None:
    folders, splits = subfolders(place), [folder for _, folder in split_folders(place)]
    if len(folders) == 1 and not splits and not is_emotion(folders[0].name):
        return None  # A wrapper folder: the reader looks inside.
    depth = _class_depth(splits or [place], options)
    records, notices = read_class_folders(place, options.codes, videos=True, depth=depth)
    if not records:
        return None
    classes = {record.target.label or "" for record in records}
    for folder in (folder for folder in folders if splits and folder not in splits):
        if any(canonical(inner.name) in classes for inner in subfolders(folder)):
            raise AmbiguousError(
                f"{folder} holds classes too, and its name is no split's. Call it train, "
                "validation or test, or move it away."
            )
    if not (any(map(is_emotion, classes)) or classes <= set(options.codes.values())):
        if any(files_in(folder, TABLE_SUFFIXES) for folder in folders):
            return None  # Folders with their own tables are data sets: the reader looks inside.
        _refuse_as_classes(place, records, classes)
    above = range(bool(splits), bool(splits) + depth)
    return Contents(_with_other_levels(place, records, above, options), notices)


def _refuse_as_classes(place: Path, records: Sequence[Record], classes: set[str]) -> None:
    """Folders of people, or a tool's own, would read just as well as folders of classes."""
    words = {word for record in records for word in re.findall(r"[^\W\d_]+", record.id)}
    tables = [file.name for file in files_in(place, TABLE_SUFFIXES)]
    are_others = all(PERSON_CODE.fullmatch(name) or split_in(name) for name in classes)
    if len(classes) < 2 or are_others or tables or sum(map(is_emotion, words)) > 1:
        raise AmbiguousError(
            f"The folders of {place} ({some(sorted(classes), 3)}) may not be the classes. If they "
            "are, name them with --classes a,b,c. If not, point --data at a manifest with 'path' "
            f"and 'gold' columns{f', such as {tables[0]}' if tables else ''}."
        )


def _with_other_levels(
    place: Path, records: list[Record], above: range, options: DataOptions
) -> list[Record]:
    """`above` are the levels over the classes, whose folders would otherwise be pooled unseen."""
    paths = [record.id.split("/")[:-1] for record in records]
    for level in range(min(map(len, paths))):
        names = {path[level] for path in paths}
        pairs = zip(records, (path[level] for path in paths), strict=True)
        if level == above.stop or (level < above.start):
            continue
        if all(name.lower() in SPLIT_WORDS for name in names) and not records[0].split:
            records = [replace(r, split=SPLIT_WORDS[name.lower()]) for r, name in pairs]
        elif all(map(PERSON_CODE.fullmatch, names)) and not records[0].group:
            records = [replace(r, group=name.lower()) for r, name in pairs]
        elif level in above and len(names) > 1 and not (options.subjects or options.metadata):
            raise AmbiguousError(
                f"In {place}, each of {some(sorted(names), 3)} holds folders of classes. If they "
                f"are people, say so with --subjects '^{'[^/]+/' * level}([^/]+)/'. If they are "
                "data sets, name one with --data, and if they are the classes, with --classes."
            )
    return records


_LABELS = (Labels(),)


def _read_manifest(
    kinds: Sequence[AnswerKind[Any] | str],
    place: Path,
    options: DataOptions,
    read: Callable[[GoldTable], Contents] = manifest_records,
) -> Contents | None:
    return read_manifests(place, options, [*map(as_kind, kinds)], read)


def _with_landmarks(gold: GoldTable) -> Contents:
    contents, table = manifest_records(gold), gold.table
    records = contents.records
    for index, cell in enumerate(table.text("landmarks") if table.has("landmarks") else ()):
        record = records[index]
        try:
            given = {"landmarks": five_points(cell)} if cell else {}
        except ValueError as error:
            raise table.error(index, f"'landmarks' {error} Correct it or empty it.") from None
        metadata = {key: value for key, value in record.metadata.items() if key != "landmarks"}
        records[index] = replace(record, inputs={**record.inputs, **given}, metadata=metadata)
    return contents


READER = Reader(
    name="custom",
    title="your own data",
    obtain="Bring your own images or videos.",
    layouts=(
        Layout(
            "manifest",
            "a table with 'path' and 'gold' or 'label'",
            partial(_read_manifest, _LABELS),
            True,
            takes_image_root=True,
        ),
        Layout(
            "YOLO export", "images/ and labels/, for all or per split, and data.yaml", read_yolo
        ),
        Layout(
            "class folders",
            "<class>/*.jpg, or {train,validation,test}/<class>/*.jpg",
            read_own_folders,
            True,
        ),
    ),
    cropped=False,
)


def manifest_reader(name: str, gold: str, kinds: Sequence[AnswerKind[Any] | str]) -> Reader:
    """A reader of the user's manifest for these answer kinds. `gold` describes their columns."""
    read = partial(_read_manifest, kinds)
    layout = Layout("manifest", f"a table with 'path' and {gold}", read, takes_image_root=True)
    return replace(READER, name=name, layouts=(layout,))


AU_READER = manifest_reader(
    "custom-au", "a list of units as 'gold', or columns AU1, AU2, ...", [ActionUnits()]
)
REASONING_READER = manifest_reader(
    "custom-reasoning",
    "'reference'; optionally 'gold', 'aus', 'question'",
    [Labels(), ActionUnits(), Text()],
)
VALUES_READER = manifest_reader("custom-valence-arousal", "'valence' and 'arousal'", [Values()])

_WITH_LANDMARKS = Layout(
    "manifest",
    "a table with 'path', 'gold' and optionally 'landmarks'",
    partial(_read_manifest, _LABELS, read=_with_landmarks),
    takes_image_root=True,
)
SOURCE_READER, TARGET_READER = (
    replace(READER, name=name, title=f"your {name}", layouts=(_WITH_LANDMARKS, *READER.layouts[1:]))
    for name in ("source", "target")
)
