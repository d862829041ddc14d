"""The full audit of a benchmark's folds, and the quick one that every run makes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from affectbench.auditing.near_copies import Signature, near_copies, signature
from affectbench.core.errors import SampleError, counted, some
from affectbench.core.folds import Fold
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.notices import Notice
from affectbench.core.plain import WithJson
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


MOST_TRAINING_IMAGES_IN_A_RUN = 100_000


@dataclass(frozen=True)
class Finding:
    """`pairs` maps an id to the id that it copies; `sets` lists ids that belong together."""

    code: str
    count: int
    message: str
    ids: list[str] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)
    sets: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Audit(WithJson):
    """A suite's audit has only `parts`."""

    benchmark: str
    images: int
    findings: list[Finding] = field(default_factory=list)
    parts: list["Audit"] = field(default_factory=list)


def find_problems(folds: Sequence[Fold]) -> list[Finding]:
    records = all_records(folds)
    digests, signatures, unreadable, blank = {}, {}, {}, []
    for record, image in decoded(records):
        if isinstance(image, SampleError):
            unreadable[record.id] = str(image)
            continue
        is_array = isinstance(image, np.ndarray)  # Other inputs are too large to decode whole.
        digests[record.id] = pixel_digest(image) if is_array else _audited(record).digest()
        if "image" not in record.inputs:
            continue
        signatures[record.id] = signature(image)
        if not signatures[record.id].any() and (image == image[0, 0]).all():
            blank.append(record.id)
    conflicts = [
        [record.id for record in group]
        for group in copy_groups(records, digests)
        if len({record.target.label for record in group}) > 1
    ]
    findings = [
        *_copy_findings(folds, digests, signatures),
        Finding(
            "conflicting-labels",
            len(conflicts),
            f"{counted(len(conflicts), 'set')} of identical images with different labels.",
            [sample_id for ids in conflicts for sample_id in ids],
            sets=conflicts,
        ),
        group_overlap(folds),
        Finding("blank", len(blank), f"{counted(len(blank), 'image')} of one flat colour.", blank),
        Finding(
            "unreadable",
            len(unreadable),
            f"{counted(len(unreadable), 'unreadable file')}: {some(unreadable.values(), 3)}.",
            list(unreadable),
        ),
    ]
    return [finding for finding in findings if finding.count]


def _copy_findings(
    folds: Sequence[Fold], digests: Mapping[str, str], signatures: Mapping[str, Signature]
) -> Iterator[Finding]:
    def finding(code: str, part: str, what: str, pairs: dict[str, str]) -> Finding:
        message = f"{counted(len(pairs), f'{part} image')} with {what}."
        return Finding(code, len(pairs), message, list(pairs), pairs)

    exact = {
        (of, within): copies(folds, digests, of, within)
        for of, within in (("test", "train"), ("test", "validation"), ("validation", "train"))
    }
    for (of, within), pairs in exact.items():
        yield finding(f"{of}-copies-{within}", of, f"an exact copy in the {within} split", pairs)
    near: dict[str, str] = {}
    for fold in folds:
        test, train = ([r.id for r in p if r.id in signatures] for p in (fold.test, fold.train))
        near |= near_copies([i for i in test if i not in exact["test", "train"]], train, signatures)
    what = "a near copy (re-encoded, resized or mirrored) in the train split"
    yield finding("test-near-copies-train", "test", what, near)


def group_overlap(folds: Sequence[Fold]) -> Finding:
    shared: set[str] = set()
    ids = []
    for fold in folds:
        tested = {record.id for record in fold.test}
        validation = fold.validation if tested.isdisjoint(r.id for r in fold.validation) else ()
        seen = {record.group for record in (*fold.train, *validation) if record.group}
        overlapping = [record for record in fold.test if record.group in seen]
        shared.update(record.group for record in overlapping if record.group)
        ids += [record.id for record in overlapping]
    message = (
        f"{counted(len(shared), 'group')} on both sides of a split ({some(sorted(shared))}): the "
        "score does not show how a model does on new people."
    )
    return Finding("group-overlap", len(shared), message, ids)


def check_run(
    folds: Sequence[Fold], skipped_by: str | None
) -> tuple[dict[str, str] | None, list[Notice]]:
    """Exact copies of training images, or None with a note on why nobody looked."""
    overlap = group_overlap(folds)
    notices = [Notice(overlap.code, overlap.message)] if overlap.count else []
    largest = max(len(fold.train) for fold in folds)
    if skipped_by:
        reason = f"because of {skipped_by}"
    elif not largest:
        reason = "as no training split was read"
    elif largest > MOST_TRAINING_IMAGES_IN_A_RUN:
        reason = (
            f"as there are over {MOST_TRAINING_IMAGES_IN_A_RUN:,} of those; `affectbench audit` "
            "does it"
        )
    else:
        used = all_records([Fold(fold.name, fold.test, fold.train) for fold in folds])
        return copies(folds, pixel_digests(used), "test", "train"), notices
    message = f"Test images were not checked against training images, {reason}."
    return None, [*notices, Notice("audit-skipped", message, "note")]
