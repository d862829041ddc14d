"""The user's own data: a manifest, or class folders."""

from pathlib import Path

from affectbench.core.emotions import is_emotion
from affectbench.core.errors import InputError, some
from affectbench.core.options import DataOptions
from affectbench.datasets.folders import files_in, read_class_folders, split_folders, subfolders
from affectbench.datasets.manifest import open_manifest, read_manifest
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.reading import TABLE_SUFFIXES


def _is_manifest(file: Path, options: DataOptions) -> bool:
    if file.stem.lower() in ("manifest", "index"):
        return True
    try:
        return {"path", "gold"} <= open_manifest(file, options)[1].keys()
    except InputError:
        return False


def _read_manifest(place: Path, options: DataOptions) -> Contents | None:
    """A manifest wins over the folders beside it, which may be subjects rather than classes."""
    if place.is_file():
        return Contents(read_manifest(place, options))
    tables = [file for file in files_in(place) if file.suffix.lower() in TABLE_SUFFIXES]
    manifests = [file for file in tables if _is_manifest(file, options)]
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
    records, notices = read_class_folders(place, options.codes)
    return Contents(records, notices) if records else None


READER = Reader(
    name="custom",
    title="your own data",
    obtain="Bring your own images.",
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
