"""Pictures that are the same but for encoding, size, brightness or a flip, and their groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import SampleError, counted, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.progress import track
from affectbench.core.records import Record, Source
from affectbench.core.samples import Pixels
from affectbench.media.video import VideoFile
from affectbench.store.cache import cached_arrays

# docs/guides/audit.md gives what this threshold finds and misses.
LEAST_SIMILARITY = 0.9

_FREQUENCIES = 16
_ENOUGH_PIXELS_PER_SIDE = 128
_PICTURES_TO_TRUST_THE_MEAN = 10
_TILE, _BOUND_TERMS = 1024, 63
_LEAST_BOUND = LEAST_SIMILARITY - 1e-4  # Rounding must not hide a pair.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_FREQUENCY = np.arange(_FREQUENCIES)
# All faces share their coarse shape, so fine detail must weigh as much. The mean weighs nothing.
_WEIGHTS = np.hypot(*np.meshgrid(_FREQUENCY, _FREQUENCY)).astype(np.float32)
# A mirror flip only negates the odd horizontal frequencies.
_ODD = np.tile(_FREQUENCY % 2 == 1, _FREQUENCIES)

Signature = NDArray[np.float32]


@lru_cache(maxsize=512)
def _cosines(side: int) -> Signature:
    """The cosine transform's lowest rows, which mean the same at any size of the picture."""
    rows = np.cos(np.pi * np.outer(_FREQUENCY, np.arange(side) + 0.5) / side)
    return np.asarray(rows * (side > _FREQUENCY)[:, None], np.float32)


def signature(pixels: Pixels) -> Signature:
    """A unit vector of weighted cosine-transform coefficients; zeros for a flat image."""
    step = max(1, min(pixels.shape[:2]) // _ENOUGH_PIXELS_PER_SIDE)
    kept = pixels[step // 2 :: step, step // 2 :: step]
    height, width, _ = kept.shape
    colours = kept.reshape(-1, 3).astype(np.float32)
    gray = (colours @ _LUMA).reshape(height, width)
    centred = np.rint(gray - gray[0, 0])
    vector: Signature = (_cosines(height) @ centred @ _cosines(width).T * _WEIGHTS).ravel()
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-6))


def _without_the_usual(signatures: Signature, usual: Signature) -> Signature:
    """In a studio set, the shared backdrop and framing would make different people look alike."""
    rest = (signatures - usual) * signatures.any(axis=1, keepdims=True)
    return np.asarray(rest / np.maximum(np.linalg.norm(rest, axis=1, keepdims=True), 1e-6))


def _similarities(queries: Signature, known: Signature) -> Signature:
    """The cosine of each query with each original, as it is or mirrored, whichever is higher."""
    even, odd = (queries[:, part] @ known[:, part].T for part in (~_ODD, _ODD))
    return np.asarray(even + np.abs(odd))


def _bounding(signatures: Signature, terms: NDArray[np.intp]) -> Signature:
    """Short vectors whose product is never below the similarity, so most pairs need no more.

    They hold some mirror-symmetric terms, and the length of all the others (Cauchy-Schwarz).
    """
    kept = signatures[:, terms[~_ODD[terms]]]
    rest = np.einsum("ij,ij->i", signatures, signatures) - np.einsum("ij,ij->i", kept, kept)
    return np.column_stack([kept, np.sqrt(rest.clip(0))])


def similar_tiles(
    queries: Signature, known: Signature
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Signature]]:
    """Rows of both and their similarities, in tiles that leave out no near copy."""
    # Only the mirror-symmetric part, and less of it where there are few pictures to average.
    usual = known.sum(axis=0) / (len(known) + _PICTURES_TO_TRUST_THE_MEAN) * ~_ODD
    known = _without_the_usual(known, usual)
    queries = _without_the_usual(queries, usual)
    telling = np.argsort(-np.einsum("ij,ij->j", known, known) * ~_ODD)[:_BOUND_TERMS]
    query_bounds, known_bounds = _bounding(queries, telling), _bounding(known, telling)
    for top, left in product(range(0, len(queries), _TILE), range(0, len(known), _TILE)):
        bounds = query_bounds[top : top + _TILE] @ known_bounds[left : left + _TILE].T
        rows = np.flatnonzero(bounds.max(axis=1) >= _LEAST_BOUND)
        if len(rows):
            columns = left + np.flatnonzero(bounds[rows].max(axis=0) >= _LEAST_BOUND)
            yield top + rows, columns, _similarities(queries[top + rows], known[columns])


def near_copies(
    ids: Sequence[str], originals: Sequence[str], signatures: Mapping[str, Signature]
) -> dict[str, str]:
    """For each id, the most similar original, if it is similar enough."""
    if not (ids and originals):
        return {}
    best, nearest = np.zeros(len(ids)), np.zeros(len(ids), int)
    stacks = (np.stack([signatures[name] for name in names]) for names in (ids, originals))
    for rows, columns, exact in similar_tiles(*stacks):
        better = exact.max(axis=1) > best[rows]
        best[rows[better]] = exact[better].max(axis=1)
        nearest[rows[better]] = columns[exact[better].argmax(axis=1)]
    copies: list[int] = np.flatnonzero(best >= LEAST_SIMILARITY).tolist()
    return {ids[row]: originals[nearest[row]] for row in copies}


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
