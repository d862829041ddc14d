"""Sizes past which input is refused, far above real use. docs/reference/formats.md lists them."""

TABLE_BYTES = 2**30
TABLE_CELLS = 200_000_000
SHEET_CELLS = 25_000_000
LINE_BYTES = 2**24
CELL_CHARACTERS = 1_000_000
JSON_DEPTH = 32
IMAGE_PIXELS = 120_000_000
CLIP_FRAMES = 1_000_000
CLASSES = 1_000
