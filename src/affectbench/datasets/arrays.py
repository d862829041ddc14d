"""The user's own data as arrays in memory: a manifest with pictures in place of paths."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.manifest import as_manifest, manifest_records
from affectbench.kinds.base import Kinds
from affectbench.media.images import ImageArray
from affectbench.tables.in_memory import Columns, table_of

NAME = "the arrays"


@dataclass(frozen=True, eq=False)
class Arrays:
    """`columns` holds the pictures under `image`. `classes` names integer labels, if given."""

    columns: Columns
    kinds: Kinds
    classes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return NAME

    def read(self, name: str, options: DataOptions) -> Dataset:
        given = self.columns["image"]
        if isinstance(given, str) or not hasattr(given, "__len__"):
            raise DataError(f"{NAME}: 'image' must be an array or a list, with a picture per row.")
        images = [_picture(one, row) for row, one in enumerate(given)]
        options = replace(options, classes=options.classes or self.classes or None)
        columns = self.columns | {"image": range(len(images))}
        table = table_of(Path(NAME), columns, list(options.codes.values()))
        contents = manifest_records(as_manifest(table, options, self.kinds), images)
        return Dataset(name, NAME, "arrays", contents.records, False, tuple(contents.notices))


def _picture(given: Any, row: int) -> ImageArray:
    try:
        return ImageArray.of(given)
    except ValueError as error:
        raise DataError(
            f"{NAME}, row {row}: {error} For files, give a manifest's path. For inputs that are "
            "prepared already, call the model yourself and give its outputs to `score`."
        ) from None
