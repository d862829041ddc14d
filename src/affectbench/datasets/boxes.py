"""The boxes of a manifest, under the headers that labelling tools give them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from affectbench.core.errors import InputError, SampleError
from affectbench.core.records import Source
from affectbench.media.crops import Box, crop
from affectbench.media.images import ImageFile
from affectbench.tables.candidates import choose
from affectbench.tables.table import NO_COLUMN, Table

CORNERS = ("left", "top", "right", "bottom")
SIZES = ("left", "top", "width", "height")
BOX_ROLES = ("box", *CORNERS, "width", "height")
# Corners come first, since a width beside them is the picture's.
_SPELLINGS = {
    CORNERS: ("left top right bottom", "x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax"),
    SIZES: [
        f"{corner} {size}"
        for corner in ("left top", "x y", "xmin ymin", "x1 y1")
        for size in ("w h", "width height")
    ],
}
_PREFIX = r"(?:face|b?box|bb|bounding|rect|roi|head|crop|body|person)*"
_NO_BOXES = f"If the pictures are to be read whole, give --column box={NO_COLUMN}."
_PICTURES_TRIED = 5


def box_columns(
    table: Table, columns: Mapping[str, str], named: Mapping[str, str]
) -> dict[str, str]:
    """The column of each role of the box. `named` is what --column says."""
    given = {role: key for role, key in columns.items() if role in BOX_ROLES}
    if "box" in {*named, *given} or any(set(roles) <= given.keys() for roles in _SPELLINGS):
        return given
    plain = {key.replace("_", ""): key for key in table.headers}
    found: dict[str, dict[str, str]] = {}
    for roles, spellings in _SPELLINGS.items():
        for words in map(str.split, spellings):
            for name in (name for name in plain if re.fullmatch(_PREFIX + words[0], name)):
                prefix = name.removesuffix(words[0])
                keys = [plain.get(prefix + word, "") for word in words]
                is_landmark = f"{prefix}x3" in plain
                if all(keys) and not is_landmark and given.get("left", keys[0]) == keys[0]:
                    box = dict(zip(roles, keys, strict=True))
                    found.setdefault(table.headers[keys[0]], box | given)
    flag = "--column left=HEADER"
    if left := choose(found, where=table.path, role="the box's left edge", flag=flag):
        return found[left]
    if given or {"left", "top"} <= plain.keys():
        absent = (role for role in CORNERS if role not in {*given, *plain})
        raise table.lacks(next(absent, "box"), "to complete the box")
    unread = (
        key
        for name, key in plain.items()
        if re.fullmatch(f"{_PREFIX}(?:b?box|rect|cx|xcenter)", name)
    )
    for key in unread:
        raise InputError(
            f"{table.path}: '{table.headers[key]}' is a box, and tools differ in its form. If it "
            f"is left, top, right, bottom in pixels, give --column box={table.headers[key]}. "
            f"Otherwise write the columns left, top, width and height. {_NO_BOXES}"
        )
    return {}


def read_boxes(
    table: Table, columns: Mapping[str, str], sources: Sequence[Source]
) -> list[Box | None]:
    if "box" in columns:
        cells = table.text(columns["box"])
        rows = [[float(n) for n in re.findall(r"-?\d+\.?\d*", cell or "")] for cell in cells]
    elif "left" in columns:
        roles = CORNERS if "right" in columns else SIZES
        edges = zip(*(table.numbers(columns[role]) for role in roles), strict=True)
        rows = [[edge for edge in row if edge is not None] for row in edges]
        for row in (row for row in rows if roles == SIZES and len(row) == 4):
            row[2:] = row[0] + row[2], row[1] + row[3]
    else:
        return [None] * len(table)
    boxes: list[Box | None] = []
    for index, row in enumerate(rows):
        if row and (len(row) != 4 or row[2] - row[0] < 2 or row[3] - row[1] < 2):
            raise table.error(
                index, f"the box is not four edges or sizes in pixels. Correct it. {_NO_BOXES}"
            )
        boxes.append((round(row[0]), round(row[1]), round(row[2]), round(row[3])) if row else None)
    tried = range(0, len(boxes), len(boxes) // _PICTURES_TRIED + 1)
    outside = [row for row in tried if _is_outside(sources[row], boxes[row])]
    if 2 * len(outside) > len(tried):
        raise table.error(
            outside[0],
            f"the box lies mostly outside its picture, which may be cropped already. {_NO_BOXES}",
        )
    return boxes


def _is_outside(source: Source, box: Box | None) -> bool:
    with suppress(SampleError):
        if box and isinstance(source, ImageFile):
            height, width, _ = crop(source.load(), box).shape
            return bool(2 * height * width < (box[2] - box[0]) * (box[3] - box[1]))
    return False
