"""What the audit needs to know about each image, from one pass of decoding."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from affectbench.core.errors import SampleError
from affectbench.core.folds import Fold
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.progress import track
from affectbench.core.records import Record, Source
from affectbench.core.samples import Pixels
from affectbench.store.cache import cached

# Raise it when the decoder can give other pixels for the same bytes.
_DECODER_VERSION = 2


def all_records(folds: Sequence[Fold]) -> list[Record]:
    parts = (
        part for fold in folds for part in (fold.test, fold.train, fold.validation, fold.adapt)
    )
    return list({record.id: record for part in parts for record in part}.values())


def _audited(record: Record) -> Source:
    """The picture; where the data has none, such as skeletons, its first input."""
    return record.inputs.get("image") or next(iter(record.inputs.values()))


def decoded(records: Sequence[Record]) -> Iterator[tuple[Record, Pixels | SampleError]]:
    for record in track(records, "Looking for copies"):
        try:
            yield record, _audited(record).load()
        except SampleError as error:
            yield record, error


def pixel_digest(pixels: Pixels) -> str:
    return digest_bytes(str(pixels.shape).encode() + pixels.tobytes())


def pixel_digests(records: Sequence[Record]) -> dict[str, str]:
    """Each readable image's digest, by id. Cached under the content of all the files."""

    def compute() -> list[str | None]:
        images = (image for _, image in decoded(records))
        return [pixel_digest(image) if isinstance(image, np.ndarray) else None for image in images]

    key = fingerprint(_DECODER_VERSION, [_audited(record).digest() for record in records])
    digests = cached("pixel-digests", key, compute)
    return {record.id: digest for record, digest in zip(records, digests, strict=True) if digest}


def copies(
    folds: Sequence[Fold], digests: Mapping[str, str], of: str, within: str
) -> dict[str, str]:
    """Each id of the part `of` whose pixels equal those of an id of the part `within`."""
    found = {}
    for fold in folds:
        originals = {digests[r.id]: r.id for r in getattr(fold, within) if r.id in digests}
        for record in getattr(fold, of):
            if original := originals.get(digests.get(record.id, "")):
                found[record.id] = original
    return found


def copy_groups(records: Sequence[Record], digests: Mapping[str, str]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        if record.id in digests:
            groups[digests[record.id]].append(record)
    return [group for group in groups.values() if len(group) > 1]
