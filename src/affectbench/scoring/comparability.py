"""Cross-domain runs compare methods only where source, backbone and selection rule are shared."""

from collections.abc import Iterator

from affectbench.store.record import RunRecord

NOT_TRAINED = "not trained here"


def conditions(record: RunRecord) -> dict[str, str]:
    """What two cross-domain runs must share, by name."""
    model, domains = record.model, record.protocol.domains
    trained = model.trained_here
    return {
        "source": (domains.source if domains else "none") if trained else NOT_TRAINED,
        "backbone": model.choices.get("backbone", "unnamed"),
        "selection rule": (model.selection or "last") if trained else "none",
    }


def unfair(first: RunRecord, second: RunRecord) -> Iterator[str]:
    """What a model met before the run counts as its source too, where both models state it."""
    if not (first.protocol.domains or second.protocol.domains):
        return
    mine, theirs = conditions(first), conditions(second)
    for name in mine:
        if mine[name] != theirs[name]:
            yield f"they differ in {name} ({mine[name]}; {theirs[name]})"
    before = [", ".join(sorted(record.model.trained_on)) for record in (first, second)]
    if all(before) and before[0] != before[1]:
        yield f"they differ in source (trained before on {before[0]}; on {before[1]})"
