"""The user's own data: a manifest, a YOLO export, or class folders."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.core.options import DataOptions
from affectbench.datasets.face_annotations import five_points
from affectbench.datasets.manifest import manifest_records
from affectbench.datasets.manifest_search import read_manifests
from affectbench.datasets.own_folders import read_own_folders
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.datasets.yolo import read_yolo
from affectbench.kinds.action_units import ActionUnits
from affectbench.kinds.base import AnswerKind, GoldTable
from affectbench.kinds.catalog import as_kind
from affectbench.kinds.labels import Labels
from affectbench.kinds.text import Text
from affectbench.kinds.values import Values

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
