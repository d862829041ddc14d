"""Noticing that a video is cut off, as by a download that stopped. A decoder just ends there."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import UUID

from affectbench.core.errors import SampleError

# A header's duration is approximate: only a shortfall above both of these counts.
_SLACK_SECONDS, _SLACK_SHARE = 0.25, 0.1
_WMV_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_TRANSPORT_PACKETS, _LAST_PACKETS = (188, 192, 204), 3
_HDMV_UNIT, _PACK = 32 * 192, bytes.fromhex("000001ba")


def whole_frames(video: Any, path: Path) -> Iterator[Any]:
    """The first video stream's frames. SampleError follows them if the file shows a cut."""
    stream, size = video.streams.video[0], path.stat().st_size
    reached, packets, torn, damaged_at = 0.0, 0, False, -math.inf
    for packet in video.demux():
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((start + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        if packet.is_corrupt and _ends_the_file(packet, size):
            torn = True
        else:
            packets, frames = packets + bool(packet.size), packet.decode()
            if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                damaged_at = packets
            yield from frames
    if video.format.name in ("mpeg", "mpegts"):  # They state no length, so only their end tells.
        is_ragged = _is_ragged_program if video.format.name == "mpeg" else _is_ragged_transport
        torn |= is_ragged(path, size) or packets - damaged_at <= _LAST_PACKETS
    if torn or _promises_more(video, path, packets, reached):
        raise SampleError("unreadable", f"{path}: cut off after {reached:.1f} s")


def _ends_the_file(packet: Any, size: int) -> bool:
    """A packet's position may be that of its header, of some dozen bytes."""
    return packet.pos is not None and bool(packet.pos + packet.size + 64 >= size)


def _is_ragged_transport(path: Path, size: int) -> bool:
    """Whether it ends within a packet. Camcorders and discs (HDMV) write 32 of them at a time."""
    with path.open("rb") as file:
        start = file.read(_HDMV_UNIT)
    in_units = b"HDMV" in start and set(start[4::192]) == {0x47}
    return all(size % one for one in ((_HDMV_UNIT,) if in_units else _TRANSPORT_PACKETS))


def _is_ragged_program(path: Path, size: int) -> bool:
    """Whether a packet of its last pack states more bytes than are left."""
    with path.open("rb") as file:
        file.seek(max(0, size - 2**17))
        _, mark, pack = file.read().rpartition(_PACK)
    if not mark or len(pack) < 10:
        return False
    position = 10 + pack[9] % 8 if pack[0] >> 6 else 8  # MPEG-2's header, or MPEG-1's.
    while pack[position : position + 3] == _PACK[:3] and len(pack) >= position + 6:
        position += 6 + int.from_bytes(pack[position + 4 : position + 6])
    return position > len(pack)


def _promises_more(video: Any, path: Path, packets: int, reached: float) -> bool:
    stream, formats = video.streams.video[0], video.format.name.split(",")
    if "mp4" in formats:  # Neither count nor duration will do alone: an edit list changes both.
        return packets != stream.frames and is_unfinished_mp4(path)
    if "asf" in formats:  # FFmpeg drops its duration if the file is shorter than it should be.
        return _stated_wmv_size(path) * (1 - _SLACK_SHARE) > path.stat().st_size
    if "matroska" in formats and _stated_matroska_size(path) > path.stat().st_size:
        return True
    if "avi" in formats and stream.frames:  # FFmpeg shortens its duration to fit the file.
        promised = float(stream.frames * stream.time_base)
    elif {"matroska", "flv"}.intersection(formats):
        promised = (video.duration or 0) / 1e6
    else:
        return False
    return promised - reached > max(_SLACK_SECONDS, _SLACK_SHARE * promised)


def _stated_wmv_size(path: Path) -> int:
    """The file size in its header, or 0 for a broadcast, which has none."""
    with path.open("rb") as file:
        properties = file.read(2**16).partition(_WMV_FILE_PROPERTIES)[2]
    broadcast = int.from_bytes(properties[72:76], "little") & 1
    return 0 if broadcast else int.from_bytes(properties[24:32], "little")


def _stated_matroska_size(path: Path) -> int:
    """Where its segment ends, or 0 for a live recording, which doesn't say."""
    with path.open("rb") as file:
        before, mark, rest = file.read(2**12).partition(_MATROSKA_SEGMENT)
    width = 9 - int.from_bytes(rest[:1]).bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(rest[:width]) & unknown
    return len(before + mark) + width + length if mark and length != unknown else 0


def is_unfinished_mp4(path: Path) -> bool:
    """Whether it starts as an MP4 file, and ends within its frames or its index, or without one."""
    size, position, indexed = path.stat().st_size, 0, False
    with path.open("rb") as file:
        while position + 8 <= size:
            file.seek(position)
            header = file.read(16)
            length, kind = int.from_bytes(header[:4]), header[4:8]
            if not position and kind != b"ftyp":
                return False
            # A box's length is 1 where a longer number follows, and 0 for "up to the end".
            length = int.from_bytes(header[8:]) if length == 1 else length
            position += length if length >= 8 else size - position
            if position > size and kind in (b"mdat", b"moof", b"moov"):
                return True
            indexed |= kind == b"moov"
    return position > 0 and not indexed
