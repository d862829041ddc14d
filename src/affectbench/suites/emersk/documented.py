"""Our own two layouts, for data sets whose release has no layout that we know."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets import custom
from affectbench.datasets.reader import Contents, Layout

# From a record to its group, or None where nothing names one.
GroupOf = Callable[[Record], str | None]


def below_class(record: Record) -> list[str]:
    """The folders and the file name that follow the class folder."""
    return record.id.split("/")[2 if record.split else 1 :]


def documented_layouts(columns: str, folders: str, group_of: GroupOf) -> tuple[Layout, Layout]:
    """`group_of` serves class folders. A manifest names its groups."""
    manifest, _, class_folders = custom.READER.layouts
    return (
        Layout(
            "manifest",
            f"our own layout: a table with {columns}",
            manifest.read,
            takes_image_root=True,
        ),
        Layout(
            "class folders",
            f"our own layout: {folders}",
            partial(_with_groups, class_folders, group_of),
        ),
    )


def _with_groups(
    layout: Layout, group_of: GroupOf, place: Path, options: DataOptions
) -> Contents | None:
    if not (contents := layout.read(place, options)):
        return None
    return replace(contents, records=[replace(r, group=group_of(r)) for r in contents.records])
