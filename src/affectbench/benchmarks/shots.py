"""Which training samples go into a prompt as examples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from affectbench.auditing.findings import decoded, pixel_digest
from affectbench.auditing.near_copies import near_copies, signature
from affectbench.benchmarks.prompts import Prompt
from affectbench.core.errors import DataError, SampleError
from affectbench.core.folds import Fold
from affectbench.core.hashing import seeded_order
from affectbench.core.records import Record, failure_of


def choose_shots(fold: Fold, prompt: Prompt, count: int, seed: int) -> list[Record]:
    """Readable samples with an answer. None is a test picture's copy or near copy."""
    signatures, digests = {}, set()
    for record, pixels in decoded(fold.test):
        if not isinstance(pixels, SampleError):
            signatures[record.id] = signature(pixels)
            digests.add(pixel_digest(pixels))

    def is_usable(record: Record) -> bool:
        if failure_of(record):
            return False
        pixels = record.inputs["image"].load()
        both = signatures | {"": signature(pixels)}
        return not (pixel_digest(pixels) in digests or near_copies([""], [*signatures], both))

    queues, chosen = _by_class(fold.train, prompt, seed), list[Record]()
    while queues and len(chosen) < count:
        queue = queues.pop(0)
        if found := next(filter(is_usable, queue), None):
            chosen.append(found)
            queues.append(queue)
    if len(chosen) < count:
        raise DataError(
            f"--shots {count} needs as many training samples that are no copies of test samples, "
            f"and fold {fold.name} has {len(chosen)}. Add a training split, or ask for fewer."
        )
    return chosen


def _by_class(records: Sequence[Record], prompt: Prompt, seed: int) -> list[Iterator[Record]]:
    """The classes and their samples, both in a seeded order.

    Without classes, each combination of action units counts as one.
    """
    by_id, classes = {record.id: record for record in records}, defaultdict(list)
    for name in seeded_order(by_id, seed, "shots"):
        if (reference := prompt.reference(by_id[name].target)).reply:
            classes[reference.label or " ".join(reference.units)].append(by_id[name])
    return [iter(classes[name]) for name in seeded_order(classes, seed, "shots")]
