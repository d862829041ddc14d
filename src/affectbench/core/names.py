"""Names of benchmarks, and names from disks and users' files, made safe to store and to show."""

import re
from typing import NamedTuple

# Python keeps each byte of a file name that is not UTF-8 as one of these.
_SURROGATES = "\ud800-\udfff"
# The last two ranges break a line, or reorder the text around them.
_CONTROLS = f"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f{_SURROGATES}\u2028-\u202e\u2066-\u2069"
_UNSTORABLE = re.compile(f"[{_SURROGATES}]")
_UNSAFE_IN_TEXT = re.compile(f"[{_CONTROLS}]|\r(?!\n)")
_UNSAFE_IN_LINE = re.compile(f"[{_CONTROLS}\t\n\r]")

_LITTER = frozenset(
    {
        *("__macosx", "network trash folder", "temporary items", "lost+found"),
        *("thumbs.db", "desktop.ini", "$recycle.bin", "recycler", "system volume information"),
        # From the network drives of Synology and QNAP.
        *("@eadir", "@tmp", "@sharebin", "#recycle", "#snapshot"),
        *("@__thumb", "@recycle", "@recently-snapshot", "@transcode"),
    }
)

# They are pictures, and so are counted, as unreadable.
NO_DECODER = (".heic", ".heif", ".jxl")
IMAGE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif")
) | {".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".jpe", ".mpo", ".tga", *NO_DECODER}
VIDEO_SUFFIXES = frozenset(
    (".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
) | {".3g2", ".3gp", ".asf", ".dv", ".m2ts", ".m2v", ".mts", ".mxf", ".ogv", ".ts", ".vob"}


def _escaped(found: re.Match[str]) -> str:
    code = ord(found[0])
    code -= 0xDC00 if 0xDC80 <= code <= 0xDCFF else 0
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def storable(text: str) -> str:
    r"""Text that UTF-8 can hold: a file name's stray byte becomes an escape, as in `caf\xe9`."""
    return text if text.isascii() else _UNSTORABLE.sub(_escaped, text)


def printable(text: str) -> str:
    r"""As `storable`, with control characters as escapes too (`\x1b`). Lines and tabs stay."""
    return _UNSAFE_IN_TEXT.sub(_escaped, text)


def printable_line(text: str) -> str:
    """As `printable`, for text that must stay on its line."""
    return _UNSAFE_IN_LINE.sub(_escaped, text)


def is_litter(name: str) -> bool:
    """Whether an operating system, a network drive or an editor left this file or folder."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


class BenchmarkName(NamedTuple):
    """The parts of a name. One that is not given is empty."""

    id: str
    variant: str = ""
    version: str = ""

    @staticmethod
    def parse(text: str) -> "BenchmarkName":
        unversioned, _, version = text.partition("@")
        benchmark_id, _, variant = unversioned.partition(":")
        return BenchmarkName(benchmark_id, variant, version)

    @property
    def suite(self) -> str:
        return self.id.partition("/")[0]

    @property
    def unversioned(self) -> str:
        return f"{self.id}:{self.variant}" if self.variant else self.id

    def __str__(self) -> str:
        return f"{self.unversioned}@{self.version}" if self.version else self.unversioned
