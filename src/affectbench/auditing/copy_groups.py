"""Joining copies and near copies into one group, so that no split of ours parts them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from affectbench.auditing.near_copies import LEAST_SIMILARITY, Signature, signature, similar_tiles
from affectbench.core.errors import SampleError, counted, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.progress import track
from affectbench.core.records import Record, Source
from affectbench.media.video import VideoFile
from affectbench.store.cache import cached_arrays

# Where the data says that two pictures show different people, it takes more to overrule that.
_LEAST_ACROSS_PEOPLE = 0.97
# Raise it when a picture's signature can change.
_VERSION = 1


def _is_video(source: Source) -> bool:
    return isinstance(getattr(source, "source", source), VideoFile)


def _signatures(pictures: Sequence[Source]) -> Signature:
    """Zeros for a picture that is flat or unreadable, which is a copy of nothing."""

    def compute() -> dict[str, Signature]:
        found = np.stack([signature(np.zeros((1, 1, 3), np.uint8))] * len(pictures))
        for row, picture in enumerate(track(pictures, "Looking for copies")):
            with suppress(SampleError):
                found[row] = signature(picture.load())
        return {"signatures": found}

    key = fingerprint(_VERSION, [picture.digest() for picture in pictures])
    return cached_arrays("signatures", key, compute)["signatures"]


def _joined(sets: NDArray[np.intp], first: NDArray[np.intp], second: NDArray[np.intp]) -> None:
    """Give the rows `first` the same number in `sets` as their rows in `second`."""
    from scipy.sparse import coo_array, csgraph

    if (apart := sets[first] != sets[second]).any():
        ends = sets[first[apart]], sets[second[apart]]
        links = coo_array((apart[apart], ends), (len(sets), len(sets)))
        sets[:] = csgraph.connected_components(links, directed=False)[1][sets]


def with_copies_joined(records: list[Record], *, people: bool) -> tuple[list[Record], list[Notice]]:
    """Groups that share a picture take the first of their names. Videos must be equal files."""
    pictured = sorted((r for r in records if "image" in r.inputs), key=lambda record: record.id)
    units, sources = [r.group or r.id for r in pictured], [r.inputs["image"] for r in pictured]
    sets = np.unique(units, return_inverse=True)[1]
    if any(map(_is_video, sources)):
        digests = [source.digest() for source in sources]
        _, firsts, same = np.unique(digests, return_index=True, return_inverse=True)
        rows = np.flatnonzero(np.array(digests) != "unreadable")
        _joined(sets, rows, firsts[same][rows])
    elif sources:
        signatures = _signatures(sources)
        for rows, columns, similarities in similar_tiles(signatures, signatures):
            down, across = np.nonzero(
                similarities >= (_LEAST_ACROSS_PEOPLE if people else LEAST_SIMILARITY)
            )
            _joined(sets, rows[down], columns[across])
    members = defaultdict(set)
    for unit, number in zip(units, sets.tolist(), strict=True):
        members[number].add(unit)
    joined = sorted(sorted(names) for names in members.values() if len(names) > 1)
    if not joined:
        return records, []
    group_of = {unit: names[0] for names in joined for unit in names}
    message = (
        f"Copies and near copies share a fold, and count as one in intervals: "
        f"{counted(len(joined), 'set')}, such as {some(joined[0], 3)}."
    )
    grouped = [replace(r, group=group_of.get(r.group or r.id, r.group)) for r in records]
    return grouped, [Notice("copies-joined", message, "note")]
