"""The boxes of a manifest, under the headers that labelling tools give them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import polars as pl

from affectbench.core.errors import AmbiguousError, SampleError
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
    CORNERS: (
        "left top right bottom",
        "x0 y0 x1 y1",
        "x1 y1 x2 y2",
        "xmin ymin xmax ymax",
        "minx miny maxx maxy",
        "startx starty endx endy",
        "xstart ystart xend yend",
    ),
    SIZES: [
        f"{corner} {size}"
        for corner in ("left top", "x y", "xmin ymin", "minx miny", "x1 y1")
        for size in ("w h", "width height")
    ],
}
_PREFIX = r"(?:face|b?box|bb|bounding|rect|roi|head|crop|body|person)*"
_NO_BOXES = f"If the pictures are to be read whole, give --column box={NO_COLUMN}."
_FOUR_NUMBERS = re.compile(r"[\s(\[{]*" + r"[\s,;]+".join([r"(-?\d+\.?\d*)"] * 4) + r"[\s)\]}]*")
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
    for name, key in plain.items():
        in_one_cell = re.fullmatch(f"{_PREFIX}(?:b?box|rect)", name) or _holds_boxes(table, key)
        if in_one_cell or re.fullmatch(
            f"{_PREFIX}(?:cx|xcent(?:er|re)|cent(?:er|re)x|minx|startx)", name
        ):
            header = table.headers[key]
            as_it_is = f"If it is left, top, right, bottom in pixels, give --column box={header}. "
            raise AmbiguousError(
                f"{table.path}: '{header}' belongs to a box, and tools differ in its form. "
                f"{as_it_is * bool(in_one_cell)}For any form, write the columns left, top, width "
                f"and height in pixels. {_NO_BOXES}"
            )
    return {}


def _holds_boxes(table: Table, key: str) -> bool:
    """Four numbers in each cell, which are too large to be a list of action units or scores."""
    cells = table.frame[key].head(_PICTURES_TRIED).drop_nulls()
    if cells.dtype != pl.String and not cells.dtype.is_nested():
        return False
    texts = [re.sub(r"['\"]\w+['\"]:", "", str(cell)) for cell in cells.to_list()]
    found = [_FOUR_NUMBERS.fullmatch(text) for text in texts]
    return bool(found) and all(one and max(map(float, one.groups())) > 45 for one in found)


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
