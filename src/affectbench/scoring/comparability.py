"""What must be shared before a score stands beside another method's."""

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


def other_rule(record: RunRecord, metric: str) -> str | None:
    """Why this run's options make the metric another one than a paper's."""
    if metric == "map" and record.scoring.ap not in (None, "step"):
        return "the form of average precision is not the benchmark's"
    if metric != "accuracy" and record.scoring.absent_classes == "zero":
        return "the rule for absent classes is not the benchmark's"
    return None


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
