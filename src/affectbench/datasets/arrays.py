"""The user's own data as arrays in memory: a manifest with pictures in place of paths."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.manifest import as_manifest, manifest_records
from affectbench.kinds.base import Kinds
from affectbench.media.images import ImageArray, to_rgb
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
    if isinstance(given, Image.Image):
        return ImageArray(to_rgb(given))
    pixels = np.asarray(given.detach().cpu().numpy() if hasattr(given, "detach") else given)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim == 3 and pixels.shape[2] not in (1, 3) and pixels.shape[0] in (1, 3):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise DataError(
            f"{NAME}, row {row}: the picture has the shape {pixels.shape}. Give height × width, "
            "with one or three channels before or after those. For files, give a manifest's path."
        )
    if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
        raise DataError(
            f"{NAME}, row {row}: the pixels are {pixels.dtype}, and must be whole numbers from 0 "
            "to 255, since the model's `input` scales them. If they are prepared already, call "
            "the model yourself and give its outputs to `score`."
        )
    return ImageArray(pixels.astype(np.uint8, copy=False))
