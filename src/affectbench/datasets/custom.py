"""The user's own data: a manifest, or class folders."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from affectbench.core.emotions import is_emotion
from affectbench.core.errors import InputError, some
from affectbench.core.kinds import Kinds, find_kinds
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.face_annotations import five_points
from affectbench.datasets.folders import files_in, read_class_folders, split_folders, subfolders
from affectbench.datasets.manifest import PREDICTION_HEADERS, open_manifest, read_manifest
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.formats import SeveralSheetsError
from affectbench.tables.reading import TABLE_SUFFIXES
from affectbench.tables.table import column_key

_LABELS = ("labels",)


def _is_manifest(file: Path, options: DataOptions, kinds: Kinds) -> bool:
    """It has paths and gold, and is not the predictions or the metadata that lie beside them."""
    if options.metadata and file.resolve() == Path(options.metadata).resolve():
        return False
    try:
        gold = open_manifest(file, replace(options, columns={}), kinds)
    except SeveralSheetsError:
        raise
    except InputError:
        return False
    named = {role: column_key(h) for role, h in options.columns.items() if gold.table.has(h)}
    gold.columns.update(named)
    answered = any(map(gold.table.has, (*PREDICTION_HEADERS, "answer")))
    answered = answered or bool(named.keys() & {"prediction", "answer"})
    has_gold = any(kind.has_gold(gold) for kind in kinds)
    return "path" in gold.columns and has_gold and not answered


def _tables_in(place: Path) -> list[Path]:
    return [file for file in files_in(place) if file.suffix.lower() in TABLE_SUFFIXES]


def _find_manifest(kinds: Kinds, place: Path, options: DataOptions) -> Path | None:
    """A manifest wins over the folders beside it, which may be subjects rather than classes."""
    if place.is_file():
        return place
    tables = _tables_in(place)
    manifests = [file for file in tables if file.stem.lower() in ("manifest", "index")]
    manifests = manifests or [file for file in tables if _is_manifest(file, options, kinds)]
    if len(manifests) > 1:
        raise InputError(
            f"{place} holds several manifests ({some(file.name for file in manifests)}). Point "
            "--data at one of them; a 'split' column can keep training and test rows in one file."
        )
    return manifests[0] if manifests else None


def _read_manifest(names: tuple[str, ...], place: Path, options: DataOptions) -> Contents | None:
    kinds = find_kinds(names)
    file = _find_manifest(kinds, place, options)
    return read_manifest(file, options, kinds) if file else None


def _read_with_landmarks(place: Path, options: DataOptions) -> Contents | None:
    file = _find_manifest(find_kinds(_LABELS), place, options)
    if file is None:
        return None
    contents = read_manifest(file, options, find_kinds(_LABELS))
    records, table = contents.records, open_manifest(file, options, find_kinds(_LABELS)).table
    for index, cell in enumerate(table.text("landmarks") if table.has("landmarks") else ()):
        record = records[index]
        try:
            given = {"landmarks": five_points(cell)} if cell else {}
        except ValueError as error:
            raise table.error(index, f"'landmarks' {error} Correct it or empty it.") from None
        metadata = {key: value for key, value in record.metadata.items() if key != "landmarks"}
        records[index] = replace(record, inputs={**record.inputs, **given}, metadata=metadata)
    return contents


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    folders = subfolders(place)
    if len(folders) == 1 and not split_folders(place) and not is_emotion(folders[0].name):
        return None  # A wrapper folder: the reader looks inside.
    records, notices = read_class_folders(place, options.codes, videos=True)
    return Contents(records, [*notices, *_subjects_as_classes(place, records)]) if records else None


def _subjects_as_classes(place: Path, records: list[Record]) -> list[Notice]:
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
        Layout(
            "manifest",
            "a table with 'path' and 'gold' or 'label'",
            partial(_read_manifest, _LABELS),
            True,
            takes_image_root=True,
        ),
        Layout(
            "class folders",
            "<class>/*.jpg, or {train,validation,test}/<class>/*.jpg",
            _read_folders,
            True,
        ),
    ),
    cropped=False,
)


def manifest_reader(name: str, gold: str, kinds: tuple[str, ...]) -> Reader:
    """A reader of the user's manifest for these answer kinds. `gold` describes their columns."""
    read = partial(_read_manifest, kinds)
    layout = Layout("manifest", f"a table with 'path' and {gold}", read, takes_image_root=True)
    return replace(READER, name=name, layouts=(layout,))


AU_READER = manifest_reader(
    "custom-au", "a list of units as 'gold', or columns AU1, AU2, ...", ("action-units",)
)
REASONING_READER = manifest_reader(
    "custom-reasoning",
    "'reference'; optionally 'gold', 'aus', 'question'",
    ("labels", "action-units", "text"),
)

_WITH_LANDMARKS = Layout(
    "manifest",
    "a table with 'path', 'gold' and optionally 'landmarks'",
    _read_with_landmarks,
    takes_image_root=True,
)
SOURCE_READER, TARGET_READER = (
    replace(READER, name=name, title=f"your {name}", layouts=(_WITH_LANDMARKS, READER.layouts[1]))
    for name in ("source", "target")
)
