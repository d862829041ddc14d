"""Face boxes and five landmarks, written as plain numbers in a cell or a small file."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from affectbench.core.errors import DataError, NotFoundError, SampleError
from affectbench.core.records import Record, Source
from affectbench.media.crops import Box, Cropped, FivePoints, Scene
from affectbench.media.images import ImageFile
from affectbench.tables.formats import read_text
from affectbench.tables.table import Table

_SEPARATORS = re.compile(r"[\s,;()\[\]]+")
# CK+'s frames are 640 px wide and SFEW's 720; their face crops are far smaller.
_NARROWEST_FRAME = 600


def _numbers(text: str) -> list[float]:
    """Empty unless all are finite numbers."""
    try:
        values = [float(word) for word in _SEPARATORS.split(text) if word]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def five_points(text: str, *, more: bool = False) -> FivePoints:
    """With `more`, other numbers may follow. The ValueError continues the name of the cell."""
    values = _numbers(text)[: 10 if more else None]
    if len(values) != 10 or max(values) <= 1:
        raise ValueError(
            "is not ten numbers in pixels: x and y of both eyes, the nose and both mouth corners."
        )
    return FivePoints(tuple(values))


def as_box(edges: Sequence[float]) -> Box | None:
    """From left, top, right and bottom. None if they enclose nothing."""
    if len(edges) != 4 or edges[2] - edges[0] < 2 or edges[3] - edges[1] < 2:
        return None
    return int(edges[0]), int(edges[1]), int(edges[2]), int(edges[3])


def _text(file: Path) -> str:
    return read_text(file) if file.is_file() else ""


def numbers_in(file: Path) -> list[float]:
    return _numbers(_text(file))


def box_in(file: Path) -> Box | None:
    """None where the file is absent or empty."""
    if not (text := _text(file).strip()):
        return None
    if box := as_box(_numbers(text)):
        return box
    raise DataError(f"{file} is not left, top, right, bottom in pixels. Restore or remove it.")


def points_in(file: Path, *, more: bool = False) -> FivePoints | None:
    """None where the file is absent or empty."""
    try:
        return five_points(text, more=more) if (text := _text(file).strip()) else None
    except ValueError as error:
        raise DataError(f"{file} {error} Restore or remove it.") from None


def face_in(photo: Path, box: Box | None, points: FivePoints | None = None) -> dict[str, Source]:
    """A record's inputs, for a face in a whole photo."""
    image: Source = Cropped(ImageFile(photo), box) if box else Scene(ImageFile(photo))
    return {"image": image, "landmarks": points} if points else {"image": image}


def first_size(pictures: Iterable[Source]) -> tuple[int, ...] | None:
    """The height and width of the first that can be read."""
    for picture in pictures:
        with suppress(SampleError):
            return tuple(picture.load().shape[:2])
    return None


def frames_as_scenes(records: list[Record]) -> list[Record]:
    """Class folders hold whole frames in some copies, and face crops in others."""
    size = first_size(record.inputs["image"] for record in records)
    if not size or size[1] < _NARROWEST_FRAME:
        return records
    return [replace(r, inputs={**r.inputs, "image": Scene(r.inputs["image"])}) for r in records]


def refuse_absent_images(table: Table, files: Iterable[Path], folder: Path) -> None:
    if not any(file.is_file() for file in files):
        raise NotFoundError(
            f"None of the images that {table.path} lists is in {folder}. Unpack them."
        )


def listed_boxes(table: Table) -> list[Box]:
    """A box that encloses nothing stays, and counts as a missed face."""
    edges = ("left", "top", "right", "bottom")
    for edge in edges:
        table.filled(edge)
    rows = zip(*(table.numbers(edge) for edge in edges), strict=True)
    boxes = [(int(left), int(top), int(right), int(bottom)) for left, top, right, bottom in rows]
    empty = [index for index, box in enumerate(boxes) if not as_box(box)]
    if 2 * len(empty) > len(boxes):
        order = ", ".join(name for name in table.headers if name in edges)
        raise table.error(empty[0], f"like most, this box is not {order} in pixels. Correct them.")
    return boxes
