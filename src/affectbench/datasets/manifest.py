"""A manifest: one row per sample, with its path and gold label."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from affectbench.core.emotions import as_code
from affectbench.core.errors import counted
from affectbench.core.model import Text
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.options import DataOptions
from affectbench.core.records import CLIP, Record, Source
from affectbench.datasets.boxes import BOX_ROLES, box_columns, read_boxes
from affectbench.datasets.folders import given_root, split_in
from affectbench.datasets.gold import targets_of
from affectbench.datasets.reader import Contents
from affectbench.datasets.roles import FOOTAGE, find_roles, split_names
from affectbench.kinds.base import GoldTable, Kinds
from affectbench.kinds.labels import Labels
from affectbench.media.crops import Box, Cropped
from affectbench.media.images import ImageBytes, ImageFile
from affectbench.media.video import VideoFile
from affectbench.tables.candidates import choose
from affectbench.tables.formats import declared_names
from affectbench.tables.reading import read_table
from affectbench.tables.table import Roles, Table

GROUP_HEADERS = ("group", "subject", "subject_id")
# Kept as metadata under these names, whatever their headers.
DESCRIPTIONS = {
    "video": ("video", "video_id"),
    "track": ("track", "track_id"),
    "place": ("place", "place_type"),
    "time": ("time", "time_of_day"),
    "pairs": ("pairs", "anp", "anps"),
}
ROLES = {
    "path": ("path", "file", "filepath", "file_path", "filename", "file_name", "image"),
    "id": ("id",),
    "group": GROUP_HEADERS,
    "split": ("split",),
    "fold": ("fold",),
    **dict.fromkeys(BOX_ROLES, ()),
    "box": ("box",),
    "first_frame": ("first_frame", "start_frame"),
    "last_frame": ("last_frame", "end_frame"),
    "question": ("question",),
    **DESCRIPTIONS,
}
_LONGEST_HASH = 64


def manifest_roles(kinds: Kinds) -> dict[str, Sequence[str]]:
    gold = {role: headers for kind in kinds for role, headers in kind.gold_roles.items()}
    return {"path": ROLES["path"], **gold, **ROLES}


def read_for_roles(file: Path, roles: Roles, options: DataOptions) -> Table:
    """Its header is the row with most of the roles' usual headers, and those of `--column`."""
    usual = [header for headers in roles.values() for header in headers]
    return read_table(file, [*usual, *options.columns.values()], sheet=options.sheet)


def open_manifest(file: Path, options: DataOptions, kinds: Kinds) -> GoldTable:
    table = read_for_roles(file, manifest_roles(kinds), options)
    gold = as_manifest(table, options, kinds)
    if file.suffix.lower() == ".parquet" and "gold" in gold.columns and not options.codes:
        names = declared_names(file, table.headers[gold.columns["gold"]])
        if any(as_code(name) is None for name in names):
            return replace(gold, options=replace(options, classes=dict(enumerate(names))))
    return gold


def as_manifest(table: Table, options: DataOptions, kinds: Kinds) -> GoldTable:
    columns = table.assign(manifest_roles(kinds), own_columns(table, options))
    if columns.get("id") in ROLES["path"]:
        columns.setdefault("path", columns["id"])
    has_classes = any(isinstance(kind, Labels) for kind in kinds)
    wanted = ["path", "split", "fold", *["group"] * (not options.subjects_in_paths)]
    columns = find_roles(table, columns, options, [*wanted, *["gold"] * has_classes])
    return GoldTable(table, columns, kinds, options, is_manifest=True)


def own_columns(table: Table, options: DataOptions) -> dict[str, str]:
    """What `--column` maps, less a group that only the `--metadata` table has."""
    mapped = dict(options.columns)
    if options.metadata and "group" in mapped and not table.has(mapped["group"]):
        second = read_table(Path(options.metadata), mapped.values(), sheet=options.sheet)
        if second.has(mapped["group"]):
            del mapped["group"]
    return mapped


def stored_pictures(table: Table) -> list[str]:
    """The columns that hold encoded pictures, as in a Parquet file."""
    binary = (cells for cells in table.frame if cells.dtype == pl.Binary)
    return [cells.name for cells in binary if (cells.bin.size() > _LONGEST_HASH).any()]


def _pictures(gold: GoldTable, paths: pl.Series | None) -> Sequence[Source]:
    table, flag = gold.table, "--column path=HEADER"
    stored, named = stored_pictures(table), [gold.columns.get("path", "")]
    if key := choose(stored, where=table.path, role="the pictures", flag=flag, sure=named):
        cells = enumerate(table.frame[key])
        return [ImageBytes(data or b"", table.where(row)) for row, data in cells]
    if paths is None:
        raise table.lacks("path", "that names each file")
    return _sources(table, gold.columns, _files(table, paths, gold.options))


def manifest_records(gold: GoldTable, images: Sequence[Source] = ()) -> Contents:
    """`images` has each row's picture, where the table names no files."""
    table, columns = gold.table, gold.columns
    paths = None
    if "path" in columns:
        read = table.text if stored_pictures(table) else table.filled
        paths = (
            read(columns["path"]).str.replace_all("\\", "/", literal=True).str.strip_prefix("./")
        )
    sources = images or _pictures(gold, paths)
    targets = targets_of(gold.read())
    columns |= box_columns(table, columns, gold.options.columns)
    boxes = read_boxes(table, columns, sources)
    is_stored = isinstance(sources[0], ImageBytes)
    if paths is None or paths.has_nulls() or (is_stored and paths.is_duplicated().any()):
        paths = f"{table.path.stem}/" + pl.int_range(len(table), eager=True).cast(pl.String)
    if "id" in columns:
        ids = table.filled(columns["id"])
    else:
        ids = paths + pl.Series(map(_part_of_file, sources, boxes), dtype=pl.String)
    table.refuse_repeats(ids, "sample", "Keep one row for it, or give each row its own 'id'.")
    nothing = pl.Series([None] * len(table), dtype=pl.String)
    fields = pl.DataFrame(
        {
            "id": ids,
            "path": paths,
            "question": table.text(columns["question"]) if "question" in columns else nothing,
            "group": _groups(table, columns, paths),
            "split": split_names(table, columns["split"]) if "split" in columns else nothing,
            "fold": table.names(columns["fold"]) if "fold" in columns else nothing,
        }
    )
    if "fold" in columns and "split" not in columns:
        table.filled(columns["fold"])
    notices = [*table.read_as({**columns, **gold.also_read}), *gold.notices]
    # A column that was found under another header stays what --by and `names_people` look for.
    found = {r for r in ("group", "split", "fold") if columns.get(r) not in ROLES[r]}
    has_footage = "track" in columns or any(map(FOOTAGE.fullmatch, table.headers))
    found |= {*DESCRIPTIONS, *["group"] * has_footage}
    extra = table.others({key for role, key in columns.items() if role not in found})
    extra |= {r: table.names(columns[r]).to_list() for r in DESCRIPTIONS if r in columns}
    records = []
    for index, (sample_id, path, question, group, split, fold) in enumerate(fields.iter_rows()):
        image = sources[index]
        if box := boxes[index]:
            image = Cropped(image, box)
        inputs = {"image": image} | ({"question": Text(question)} if question else {})
        metadata = {key: cell for key, values in extra.items() if (cell := values[index])}
        records.append(
            Record(sample_id, targets[index], inputs, split, group, fold, path, metadata)
        )
    return Contents(records, notices)


def _groups(table: Table, columns: Mapping[str, str], paths: pl.Series) -> pl.Series:
    """Without people, what one video, photo or track shows must still stay on one side."""
    key = columns.get("group")
    if key and not FOOTAGE.fullmatch(key):
        return identifiers(table, key)
    for footage in (columns.get("video"), key, CLIP if table.has(CLIP) else None):
        if footage and (names := table.names(footage)).n_unique() > 1:
            return names
    if paths.is_duplicated().any():
        return paths
    return table.names(columns["track"]) if "track" in columns else paths.clear(len(paths))


def identifiers(table: Table, column: str) -> pl.Series:
    """Groups or folds: every row has one, and `S01` is `s01`."""
    cells = table.filled(column)
    table.refuse(
        cells.is_in(["NaN", "nan", "n/a", "N/A", "#N/A", "<NA>", "null", "NULL"]),
        lambda row: f"'{table.headers[column]}' holds the missing value {cells[row]}. Fill it in.",
    )
    return table.names(column)


def _sources(table: Table, columns: dict[str, str], files: list[Path]) -> list[Source]:
    firsts, lasts = (
        table.numbers(columns[role]) if role in columns else [None] * len(files)
        for role in ("first_frame", "last_frame")
    )
    sources: list[Source] = []
    for index, (file, first, last) in enumerate(zip(files, firsts, lasts, strict=True)):
        if file.suffix.lower() not in VIDEO_SUFFIXES:
            sources.append(ImageFile(file))
            continue
        ends = [first or 0, *([] if last is None else [last])]
        if not 0 <= ends[0] <= ends[-1] or any(end % 1 for end in ends):
            raise table.error(
                index, "the frame range is not two whole numbers, in order, counted from 0."
            )
        sources.append(VideoFile(file, *map(int, ends)))
    return sources


def _part_of_file(source: Source, box: Box | None) -> str:
    """What tells apart the rows of one file, where they have no id."""
    suffix = "#" + "-".join(map(str, box)) if box else ""
    if isinstance(source, VideoFile) and (source.first or source.last is not None):
        return f"{suffix}@{source.first}-{'' if source.last is None else source.last}"
    return suffix


def _on_disk(folder: Path, path: str) -> Path:
    """Tables are read with composed accents, and files from a Mac have decomposed ones."""
    if path.isascii() or (folder / path).exists():
        return folder / path
    return folder / unicodedata.normalize("NFD", path)


def _files(table: Table, paths: pl.Series, options: DataOptions) -> list[Path]:
    """A few absent files count as failures. If most are absent, the paths are wrong."""
    base = given_root(options.image_root) if options.image_root else table.path.parent
    # The pictures of test.csv or test_labels.csv often lie in test/, or in images/.
    words = [table.path.stem, *filter(split_in, re.split(r"[-_.]", table.path.stem)), "images"]
    tried = paths.gather_every(len(paths) // 20 + 1)
    roots = {str(folder): folder for folder in (base, *(base / word for word in words))}
    held = (
        n for n, r in roots.items() if 2 * sum(_on_disk(r, p).exists() for p in tried) > len(tried)
    )
    role, sure = f"where the paths of {table.path.name} start", [str(base)]
    root = roots[choose(held, where=base, role=role, flag="--image-root", sure=sure) or str(base)]
    files = [_on_disk(root, path) for path in paths]
    absent = pl.Series([not file.exists() for file in files])
    if 2 * int(absent.sum()) > len(table):
        index = absent.arg_true()[0]
        raise table.error(
            index,
            f"{files[index]} does not exist, like most of the "
            f"{counted(len(table), 'file')} listed. Paths start at the manifest's own folder: "
            "correct them, or name the folder where they start with --image-root.",
        )
    return files
