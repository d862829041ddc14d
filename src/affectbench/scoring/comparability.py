"""Cross-domain runs compare methods only where source, backbone and selection rule are shared."""

from collections.abc import Iterator

from affectbench.core.domains import source_of
from affectbench.store.record import RunRecord

NOT_TRAINED = "not trained here"


def is_cross_domain(record: RunRecord) -> bool:
    return source_of(record.protocol.split) is not None


def conditions(record: RunRecord) -> dict[str, str]:
    model = record.model
    trained = model.trained_here
    return {
        "source": (source_of(record.protocol.split) or "none") if trained else NOT_TRAINED,
        "backbone": model.choices.get("backbone", "unnamed"),
        "selection rule": (model.selection or "last") if trained else "none",
    }


def unfair(first: RunRecord, second: RunRecord) -> Iterator[str]:
    """What a model met before the run counts as its source too, where both models state it."""
    if not (is_cross_domain(first) or is_cross_domain(second)):
        return
    mine, theirs = conditions(first), conditions(second)
    for name in mine:
        if mine[name] != theirs[name]:
            yield f"they differ in {name} ({mine[name]}; {theirs[name]})"
    before = [", ".join(sorted(record.model.trained_on)) for record in (first, second)]
    if all(before) and before[0] != before[1]:
        yield f"they differ in source (trained before on {before[0]}; on {before[1]})"
