"""The user's own data: a manifest, or class folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from affectbench.core.emotions import is_emotion
from affectbench.core.errors import InputError, some
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.folders import files_in, read_class_folders, split_folders, subfolders
from affectbench.datasets.manifest import PREDICTION_HEADERS, ROLES, open_manifest, read_manifest
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.reading import TABLE_SUFFIXES


def _is_manifest(file: Path, options: DataOptions) -> bool:
    """It has paths and gold, and is not the predictions or the metadata that lie beside them."""
    if options.metadata and file.resolve() == Path(options.metadata).resolve():
        return False
    try:
        table = open_manifest(file, replace(options, columns={}))[0]
    except InputError:
        return False

    def has(role: str, usual: Sequence[str]) -> bool:
        return any(map(table.has, (options.columns.get(role, ""), *usual)))

    complete = has("path", ROLES["path"]) and has("gold", ROLES["gold"])
    return complete and not has("prediction", PREDICTION_HEADERS)


def _tables_in(place: Path) -> list[Path]:
    return [file for file in files_in(place) if file.suffix.lower() in TABLE_SUFFIXES]


def _read_manifest(place: Path, options: DataOptions) -> Contents | None:
    """A manifest wins over the folders beside it, which may be subjects rather than classes."""
    if place.is_file():
        return Contents(read_manifest(place, options))
    tables = _tables_in(place)
    manifests = [file for file in tables if file.stem.lower() in ("manifest", "index")]
    manifests = manifests or [file for file in tables if _is_manifest(file, options)]
    if len(manifests) > 1:
        raise InputError(
            f"{place} holds several manifests ({some(file.name for file in manifests)}). Point "
            "--data at one of them; a 'split' column can keep training and test rows in one file."
        )
    return Contents(read_manifest(manifests[0], options)) if manifests else None


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    folders = subfolders(place)
    if len(folders) == 1 and not split_folders(place) and not is_emotion(folders[0].name):
        return None  # A wrapper folder: the reader looks inside.
    records, notices = read_class_folders(place, options.codes, videos=True)
    return Contents(records, [*notices, *_doubts(place, records)]) if records else None


def _doubts(place: Path, records: list[Record]) -> list[Notice]:
    """Folders of subjects read just as well as folders of classes."""
    classes = sorted({record.target.label or "" for record in records})
    deeper = any(is_emotion(name) for record in records for name in record.id.split("/")[:-1])
    if any(map(is_emotion, classes)) or not (deeper or _tables_in(place)):
        return []
    message = (
        f"The folders of {place} ({some(classes, 3)}) were taken as the classes. If they are not, "
        "point --data at a manifest with 'path' and 'gold' columns."
    )
    return [Notice("classes-from-folders", message)]


READER = Reader(
    name="custom",
    title="your own data",
    obtain="Bring your own images or videos.",
    layouts=(
        Layout("manifest", "a table with 'path' and 'gold' or 'label'", _read_manifest, True),
        Layout(
            "class folders",
            "<class>/*.jpg, or {train,validation,test}/<class>/*.jpg",
            _read_folders,
            True,
        ),
    ),
    cropped=False,
)
