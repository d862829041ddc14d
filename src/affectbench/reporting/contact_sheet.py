"""What models will see, as one picture: a row of frames per clip, or a grid of stills."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from affectbench.core.errors import SampleError
from affectbench.core.names import printable_line
from affectbench.core.perturbing import Perturbation
from affectbench.core.records import Record
from affectbench.core.samples import Pixels
from affectbench.preprocess.clips import ClipInput
from affectbench.preprocess.perturbations import perturbed

_TILE, _GAP, _LINE = 112, 4, 15
_STILLS_IN_A_ROW = 10
_PLAIN, _APEX, _FALLBACK, _FAILURE = "black", "#00b050", "#c05a00", "#d00000"


@dataclass(frozen=True)
class Shown:
    """One sample on the sheet. `frames` and `apex` are frame numbers, for a clip."""

    id: str
    label: str | None
    frames: tuple[int, ...] = ()
    apex: int | None = None
    fallbacks: list[str] = field(default_factory=list)
    failure: str | None = None
    detail: str | None = None
    perturbation: str | None = None


Entry = tuple[Shown, list[Image.Image]]


def is_clip(record: Record) -> bool:
    return isinstance(record.inputs.get("clip"), ClipInput)


def entry_of(record: Record, perturbation: Perturbation | None = None) -> Entry:
    name = "clip" if is_clip(record) else "image"
    source, mark = record.inputs[name], str(perturbation or "") or None
    shown = partial(Shown, record.id, record.target.label, perturbation=mark)
    try:
        loaded = perturbed(record, perturbation).inputs[name].load()
    except SampleError as error:
        return shown(failure=error.kind, detail=str(error)), []
    kinds = [fallback.kind for fallback in getattr(source, "fallbacks", tuple)()]
    if not isinstance(source, ClipInput):
        return shown(fallbacks=kinds), [_tile(loaded)]
    choice = source.prepared.choice()
    apex = choice.apex if source.prepared.form.apex else None
    return shown(choice.frames, apex, kinds), list(map(_tile, loaded))


def _tile(pixels: Pixels) -> Image.Image:
    return ImageOps.pad(Image.fromarray(pixels), (_TILE, _TILE), color="white")


def draw_sheet(entries: Sequence[Entry], *, clips: bool, in_a_row: int | None = None) -> Pixels:
    frames = max(len(tiles) for _, tiles in entries) or _STILLS_IN_A_ROW
    cells = [_clip_row(*entry, frames) if clips else _still(*entry) for entry in entries]
    across = 1 if clips else min(in_a_row or _STILLS_IN_A_ROW, len(cells))
    width, height = cells[0].size
    down = -(-len(cells) // across)
    sheet = Image.new("RGB", (_GAP + across * width, _GAP + down * height), "white")
    for index, cell in enumerate(cells):
        sheet.paste(cell, (_GAP + index % across * width, _GAP + index // across * height))
    return np.asarray(sheet)


def _cell(tiles: Sequence[Image.Image], places: int, lines: int) -> Image.Image:
    """The tiles below one line of text. Grey stands where one is lost."""
    cell = Image.new("RGB", (places * (_TILE + _GAP), _TILE + lines * _LINE + _GAP), "white")
    for place, tile in enumerate(tiles or [Image.new("RGB", (_TILE, _TILE), "silver")] * places):
        cell.paste(tile, (place * (_TILE + _GAP), _LINE))
    return cell


def _write(cell: Image.Image, left: int, top: int, text: str, colour: str) -> None:
    font = ImageFont.load_default(_LINE - 3)
    ImageDraw.Draw(cell).text((left, top), printable_line(text), colour, font)


def _marks(shown: Shown) -> tuple[str, str]:
    """What went wrong, and its colour."""
    if shown.failure:
        return shown.failure, _FAILURE
    return ", ".join(shown.fallbacks), _FALLBACK if shown.fallbacks else _PLAIN


def _clip_row(shown: Shown, tiles: Sequence[Image.Image], frames: int) -> Image.Image:
    cell, (marks, colour) = _cell(tiles, frames, 2), _marks(shown)
    title = (shown.id, shown.label, shown.perturbation, marks, shown.detail)
    _write(cell, 0, 0, "   ".join(filter(None, title)), colour)
    for place, number in enumerate(shown.frames):
        left, is_apex = place * (_TILE + _GAP), number == shown.apex
        _write(cell, left, _LINE + _TILE, f"{number}{' apex' if is_apex else ''}", _PLAIN)
        if is_apex:
            edges = (left, _LINE, left + _TILE - 1, _LINE + _TILE - 1)
            ImageDraw.Draw(cell).rectangle(edges, outline=_APEX, width=3)
    return cell


def _still(shown: Shown, tiles: Sequence[Image.Image]) -> Image.Image:
    cell, (marks, colour) = _cell(tiles, 1, 3), _marks(shown)
    _write(cell, 0, 0, shown.perturbation or shown.label or "", _PLAIN)
    _write(cell, 0, _LINE + _TILE, shown.id[-16:], _PLAIN)
    _write(cell, 0, 2 * _LINE + _TILE, marks, colour)
    return cell
