"""Bytes to upright RGB pixels. Every image in the harness passes through `decode_image`."""

import io
import re
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import PIL.ImageFile
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from affectbench.core.errors import SampleError
from affectbench.core.hashing import digest_bytes
from affectbench.core.limits import IMAGE_PIXELS
from affectbench.core.names import NO_DECODER
from affectbench.core.parallel import WORKING_MEMORY
from affectbench.core.registry import CORE, require
from affectbench.core.samples import Pixels
from affectbench.media.presence import Presence

TRANSPARENCY_BACKGROUND = "white"
_DECODING_BYTES_PER_PIXEL = 14
_BITS, _PHOTOMETRIC, _PLANES = 258, 262, 284  # TIFF tags.
_DIGITS_AND_SPACES = re.compile(r"[0-9+\s]*")
# Pillow warns below our limit, which is the one that counts.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_image(data: bytes, name: str) -> Pixels:
    """EXIF orientation is applied, transparency is laid over white, 16 bits are scaled to 8."""
    # Much training code switches this on when imported, and half an image would pass as a whole.
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False
    # Left to `open`, a thread can miss a format that another thread is just registering.
    Image.preinit()
    Image.init()
    try:
        image = Image.open(io.BytesIO(data))
        if image.width * image.height > IMAGE_PIXELS:
            raise Image.DecompressionBombError
        with WORKING_MEMORY.taking(_DECODING_BYTES_PER_PIXEL * image.width * image.height):
            deep_colour = re.search(r"RGB.?;16[BLN]|jpeg2k", str(image.tile))
            tags = getattr(image, "tag_v2", {})
            if max(tags.get(_BITS, [8])) > 8 and (
                tags.get(_PHOTOMETRIC) == 0 or (tags.get(_PLANES) == 2 and image.mode[0] != "I")
            ):
                raise ValueError("a 16-bit TIFF that is inverted or in planes. Convert it to PNG")
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            pixels = to_rgb(image)
            is_dark = deep_colour and image.mode.startswith("RGB") and pixels.max() < 64
            return _deep_colour(data) if is_dark else pixels
    except UnidentifiedImageError:
        remedy = ". Convert it to JPEG or PNG" * name.lower().endswith(NO_DECODER)
        raise SampleError("unreadable", f"{name}: not an image in a known format{remedy}") from None
    except Image.DecompressionBombError:
        raise SampleError(
            "unreadable", f"{name}: over the limit of {IMAGE_PIXELS:,} pixels"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # On damaged files, Pillow's decoders raise errors of many types.
        raise SampleError("unreadable", f"{name}: {error}") from None


def to_rgb(image: Image.Image) -> Pixels:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        raise ValueError("floating-point, signed and 32-bit pixels have no fixed range")
    if image.mode.startswith("I"):
        # Pillow's own conversion clips at 255, which turns a 16-bit photo white.
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        background = Image.new("RGBA", image.size, TRANSPARENCY_BACKGROUND)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def opencv() -> Any:
    """Imported when first needed, as that is slow, and by one thread at a time."""
    require(CORE, "cv2")
    return sys.modules["cv2"]


def _deep_colour(data: bytes) -> Pixels:
    """Pillow keeps only the upper byte of each colour."""
    cv2 = opencv()
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    return _eight_bits(np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flags))[..., ::-1])


def _eight_bits(values: NDArray[Any]) -> Pixels:
    """Cameras store 8 to 14 bits in files of 16, and only the brightest pixel shows how many."""
    was_widened = not (values % np.uint16(257)).any()
    bits = 16 if was_widened else max(8, int(values.max()).bit_length())
    return np.ascontiguousarray(values >> (bits + bits % 2 - 8), np.uint8)


def encode_png(pixels: Pixels) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: Path | str
    presence: Presence = field(default_factory=Presence, compare=False, repr=False)

    def _bytes(self) -> bytes:
        try:
            # Unbuffered: on a 48 px face, a buffer's system calls are a fair share of the time.
            with io.FileIO(self.path) as file:
                data = file.readall()
        except OSError as error:
            raise self.presence.failed(self.path, error) from None
        self.presence.found(self.path, len(data))
        return data

    def load(self) -> Pixels:
        return decode_image(self._bytes(), str(self.path))

    def digest(self) -> str:
        try:
            return digest_bytes(self._bytes())
        except SampleError:
            return "unreadable"


@dataclass(frozen=True, slots=True)
class ImageBytes:
    """An encoded image inside another file. `name` says where."""

    data: bytes
    name: str

    def load(self) -> Pixels:
        return decode_image(self.data, self.name)

    def digest(self) -> str:
        return digest_bytes(self.data)


@dataclass(frozen=True, slots=True)
class PixelText:
    """A grey square written as space-separated numbers, row by row."""

    text: str
    side: int
    name: str

    def load(self) -> Pixels:
        try:
            values = np.fromstring(self.text, dtype=np.int64, sep=" ")
            # Before 2.3, NumPy stops quietly at the first letter or point.
            whole = values.size == self.side**2 and _DIGITS_AND_SPACES.fullmatch(self.text)
            if whole and values.min() >= 0 and values.max() <= 255:
                return values.astype(np.uint8).reshape(self.side, self.side, 1).repeat(3, axis=2)
        except ValueError:
            pass
        raise SampleError("unreadable", f"{self.name}: not {self.side**2:,} numbers from 0 to 255")

    def digest(self) -> str:
        return digest_bytes(self.text.encode())


@dataclass(frozen=True, slots=True, eq=False)
class ImageArray:
    """Pixels that the user holds in memory: height × width × 1 or 3."""

    pixels: Pixels

    @classmethod
    def of(cls, given: Any) -> "ImageArray":
        """Of a PIL image, an array or a tensor. A ValueError says what is wrong with it."""
        if isinstance(given, Image.Image):
            return cls(to_rgb(given))
        pixels = np.asarray(given.detach().cpu().numpy() if hasattr(given, "detach") else given)
        pixels = pixels[..., None] if pixels.ndim == 2 else pixels
        if pixels.ndim == 3 and pixels.shape[2] not in (1, 3) and pixels.shape[0] in (1, 3):
            pixels = pixels.transpose(1, 2, 0)
        if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
            raise ValueError(
                f"the picture has the shape {pixels.shape}. Give height × width, with one or "
                "three channels before or after those."
            )
        whole = pixels.dtype.kind in "iu"
        if pixels.dtype != np.uint8 and not (whole and 0 <= pixels.min() <= pixels.max() <= 255):
            raise ValueError(
                f"the pixels are {pixels.dtype}, and must be whole numbers from 0 to 255, since "
                "the model's `input` scales them."
            )
        return cls(pixels.astype(np.uint8, copy=False))

    def load(self) -> Pixels:
        return np.array(np.broadcast_to(self.pixels, (*self.pixels.shape[:2], 3)), order="C")

    def digest(self) -> str:
        return digest_bytes(str(self.pixels.shape).encode() + self.pixels.tobytes())
