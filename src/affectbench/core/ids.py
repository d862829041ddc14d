"""Matching the ids that people write to the ids of a data set."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from affectbench.core.hashing import opaque_key
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.core.records import Record

_ALIGNED = "_aligned"


def loose(name: str) -> str:
    """A name without what a spreadsheet or file system may change: case, slashes, zeros."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").casefold().removeprefix("./")
    number = name.removesuffix(".0")
    return number.lstrip("0") or "0" if number.isdigit() else name


def _tails(path: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _stem(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return loose(stem) if dot and "/" not in suffix else path


def _frame_stem(path: str) -> str:
    """`a#3` for a video's frame `a.mp4#3`."""
    video, mark, frame = path.rpartition("#")
    return _stem(video) + mark + frame if mark else path


class IdIndex:
    """Finds records by id, exported key, path with more or fewer folders, file name or stem."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._exact = {record.id for record in records}

    def find(self, written: str) -> list[str]:
        """The ids that `written` may mean: none, one, or several if it is ambiguous."""
        if written in self._exact:
            return [written]
        name = loose(written.rstrip("/\\"))
        tails = _tails(name)
        if key := self._keys.get(_stem(tails[-1])):
            return [key]
        # One must end with the other: `sad/1.jpg` is not `happy/1.jpg`, whatever the file name.
        found = self._whole.get(name) or self._shortened.get(name)
        ends = map(loose, tails)
        found = found or next((self._whole[end] for end in ends if end in self._whole), [])
        if found or PurePosixPath(name).suffix not in VIDEO_SUFFIXES:
            # An aligned crop goes by the name of its photo, and the reverse.
            stem, dot, suffix = name.partition(".")
            twin = stem.removesuffix(_ALIGNED) if stem.endswith(_ALIGNED) else stem + _ALIGNED
            return found or self._shortened.get(twin + dot + suffix, [])
        return self._whole.get(_stem(tails[-1]), [])  # A clip's id may lack its video's suffix.

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {opaque_key(sample_id): sample_id for sample_id in self._exact}

    def _spellings(self) -> Iterator[tuple[str, set[str]]]:
        for record in self._records:
            yield record.id, {loose(record.id), loose(record.path or record.id)}

    @cached_property
    def _whole(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for sample_id, names in self._spellings():
            for name in names:
                index[name].append(sample_id)
        return dict(index)

    @cached_property
    def _shortened(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for sample_id, names in self._spellings():
            tails = {tail for name in names for tail in _tails(name)}
            for short in tails | {_stem(tail) for tail in tails} | {*map(_frame_stem, tails)}:
                index[short].append(sample_id)
        return dict(index)


def unpadded(name: str) -> str:
    """Without what spreadsheets change: letter case, leading zeros and a final `.0`."""
    return re.sub(r"(?<!\d)0+(?=\d)|\.0$", "", unicodedata.normalize("NFKC", name).casefold())


def subject_key(subject: str | None) -> str:
    """The same for `sub01`, `s1` and `1`."""
    return unpadded(re.sub(r"(?i)^(?:subject|sub|s)[ _-]?(?=\d+$)", "", subject or ""))
