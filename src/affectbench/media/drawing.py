"""Boxes, captions and heat maps drawn over a picture."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from affectbench.core.samples import Pixels
from affectbench.media.crops import Box

HEAT_OPACITY = 0.4
_SMALLEST_CANVAS = 240
_ACCENT = (80, 220, 120)
# Blue through green to red.
_HEAT_COLOURS = np.array([(0, 0, 160), (0, 200, 255), (80, 255, 80), (255, 220, 0), (230, 0, 0)])


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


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

    def heat(self, box: Box, heat: NDArray[Any]) -> None:
        left, top, right, bottom = area = self._scaled(box)
        share = Image.fromarray((heat / max(float(heat.max()), 1e-12)).astype(np.float32))
        level = np.asarray(share.resize((right - left, bottom - top), Image.Resampling.BILINEAR))
        stops = np.linspace(0, 1, len(_HEAT_COLOURS))
        colours = np.stack(
            [np.interp(level, stops, channel) for channel in _HEAT_COLOURS.T], axis=2
        )
        overlay = Image.fromarray(colours.astype(np.uint8))
        self._image.paste(Image.blend(self._image.crop(area), overlay, HEAT_OPACITY), area)

    def face(self, box: Box, label: str, scores: Mapping[str, float]) -> None:
        left, top, right, bottom = area = self._scaled(box)
        self._pen.rectangle(area, outline=_ACCENT, width=max(2, self._line // 8))
        self._text(
            left, top - self._line if top >= self._line else bottom - self._line, label, _ACCENT
        )
        lines = {name: f"{score:.2f} {name}" for name, score in scores.items()}
        room = max((self._width(line) for line in lines.values()), default=0)
        across = right + 4 if right + room + 4 <= self._image.width else max(0, left - room - 4)
        for row, (name, line) in enumerate(lines.items()):
            self._text(
                across, top + row * self._line, line, _ACCENT if name == label else "white", room
            )

    def note(self, text: str) -> None:
        self._text(0, 0, text, "white")

    def _scaled(self, box: Box) -> Box:
        left, top, right, bottom = (edge * self._zoom for edge in box)
        return left, top, right, bottom

    def _width(self, text: str) -> int:
        return int(_font(self._line - 2).getlength(text)) + 6

    def _text(self, left: int, top: int, text: str, colour: Any, width: int = 0) -> None:
        ground = (left, top, left + (width or self._width(text)), top + self._line - 1)
        self._pen.rectangle(ground, (0, 0, 0, 170))
        self._pen.text((left + 3, top), text, colour, _font(self._line - 2))
