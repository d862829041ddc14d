"""Boxes, captions and heat maps drawn over a picture."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from affectbench.core.samples import Pixels
from affectbench.media.crops import Box

HEAT_OPACITY = 0.4
_SMALLEST_CANVAS, _SMALLEST_LINE = 240, 12
_Lines = Sequence[tuple[str, Any]]  # Each with its colour.
_ACCENT = (80, 220, 120)
# Blue through green to red.
_HEAT_COLOURS = np.array([(0, 0, 160), (0, 200, 255), (80, 255, 80), (255, 220, 0), (230, 0, 0)])


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _width(text: str, line: int) -> int:
    return int(_font(line - 2).getlength(text)) + 6


@dataclass(frozen=True)
class Labelled:
    """A box with its caption, and a panel of `scores` in which `chosen` stands out."""

    box: Box
    caption: str
    scores: Mapping[str, float]
    chosen: str | None


def _placed(
    faces: Sequence[Labelled], boxes: Sequence[Box], size: tuple[int, int], line: int
) -> list[tuple[Box | None, _Lines]]:
    """Captions and then panels, each with its area, or None if there is no room for it."""
    texts: list[tuple[Box | None, _Lines]] = []
    for is_caption, (face, box) in product((True, False), zip(faces, boxes, strict=True)):
        caption = [(face.caption, _ACCENT)] if face.caption else []
        panel = [
            (f"{score:.2f} {name}", _ACCENT if name == face.chosen else "white")
            for name, score in face.scores.items()
        ]
        if lines := caption if is_caption else panel:
            taken = [area for area, _ in texts if area]
            areas = _areas(box, boxes, lines, size, line, is_caption=is_caption)
            texts.append((next((a for a in areas if not _overlaps(a, taken)), None), lines))
    return texts


def _areas(
    box: Box, boxes: Sequence[Box], lines: _Lines, size: Sequence[int], line: int, is_caption: bool
) -> Iterator[Box]:
    """Where the lines may go, the best first: inside the picture, and clear of other faces."""
    left, top, right, bottom = box
    width, height = max(_width(words, line) for words, _ in lines), len(lines) * line
    above, below = (left, top - height), (left, bottom)
    beside = [(right + 4, top), (left - width - 4, top)]
    outside = [above, below] if is_caption else [*beside, below, (left, above[1] - line)]
    tries = [(corner, boxes) for corner in outside]
    if is_caption:
        tries.append(((left, bottom - height), []))
    elif len(boxes) == 1:  # A lone face may fill the picture.
        tries += [(corner, []) for corner in (*reversed(beside), (right - width, top))]
    for (x, y), avoided in tries:
        x, y = min(max(x, 0), size[0] - width), min(max(y, 0), size[1] - height)
        if min(x, y) >= 0 and not _overlaps(area := (x, y, x + width, y + height), avoided):
            yield area


def _overlaps(a: Box, others: Sequence[Box]) -> bool:
    return any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for b in others)


class Canvas:
    """A small picture is enlarged and widened, so that there is room for text."""

    def __init__(self, pixels: Pixels) -> None:
        self._zoom = -(-_SMALLEST_CANVAS // max(pixels.shape[:2]))
        self._image = Image.fromarray(pixels)
        if self._zoom > 1:
            width, height = (side * self._zoom for side in self._image.size)
            enlarged = self._image.resize((width, height))
            self._image = enlarged.crop((0, 0, width + _SMALLEST_CANVAS * 2 // 3, height))
        self._pen = ImageDraw.Draw(self._image, "RGBA")
        self._line = max(14, self._image.height // 26)

    @property
    def pixels(self) -> Pixels:
        return np.asarray(self._image)

    def heat(self, box: Box, heat: NDArray[Any], angle: float = 0.0) -> None:
        """`angle` turns the box clockwise about its centre, in radians."""
        left, top, right, bottom = self._scaled(box)
        share = Image.fromarray((heat / max(float(heat.max()), 1e-12)).astype(np.float32))
        level = np.asarray(share.resize((right - left, bottom - top), Image.Resampling.BILINEAR))
        stops = np.linspace(0, 1, len(_HEAT_COLOURS))
        channels = [np.interp(level, stops, channel) for channel in _HEAT_COLOURS.T]
        opacity = np.full_like(level, round(255 * HEAT_OPACITY))
        overlay = Image.fromarray(np.dstack([*channels, opacity]).astype(np.uint8))
        overlay = overlay.rotate(-np.degrees(angle), expand=True)
        corner = (left + right - overlay.width) // 2, (top + bottom - overlay.height) // 2
        self._image.paste(overlay, corner, overlay)

    def faces(self, faces: Sequence[Labelled]) -> None:
        """Text shrinks until all of it has a place. In a crowd, the smaller faces lose theirs."""
        faces = sorted(faces, key=lambda face: face.box[0] - face.box[2])
        boxes = [self._scaled(face.box) for face in faces]
        for line in np.geomspace(self._line, max(_SMALLEST_LINE, self._line // 3), 5).round():
            texts = _placed(faces, boxes, self._image.size, int(line))
            if all(area for area, _ in texts):
                break
        for box in boxes:
            self._pen.rectangle(box, outline=_ACCENT, width=max(2, int(line) // 8))
        for area, lines in texts:
            if area:
                self._write(area, lines, int(line))

    def note(self, text: str) -> None:
        self._write((0, 0, _width(text, self._line), self._line), [(text, "white")], self._line)

    def _scaled(self, box: Box) -> Box:
        left, top, right, bottom = (edge * self._zoom for edge in box)
        return left, top, right, bottom

    def _write(self, area: Box, lines: _Lines, line: int) -> None:
        left, top, right, bottom = area
        self._pen.rectangle((left, top, right - 1, bottom - 1), (0, 0, 0, 170))
        for row, (words, colour) in enumerate(lines):
            self._pen.text((left + 3, top + row * line), words, colour, _font(line - 2))
