"""What benchmarks declare today, derived for run folders that were written without it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from affectbench.store.record import RunRecord


def implied_kinds(classes: object, action_units: object, rouge: str | None) -> tuple[str, ...]:
    """The first release had three answer kinds, and a field for each that was empty without it."""
    asked = {"labels": classes != (), "action-units": action_units != (), "text": bool(rouge)}
    return tuple(name for name, is_asked in asked.items() if is_asked)


def with_declarations(record: RunRecord, stored: Collection[str]) -> RunRecord:
    """`stored` names the protocol's fields in run.json. The others follow from its name."""
    suite = record.protocol.benchmark.partition("/")[0]
    derived: dict[str, Any] = {"parser": suite if suite == "facial-r1" else None}
    protocol = record.protocol
    derived["kinds"] = implied_kinds(protocol.classes, protocol.action_units, protocol.rouge)
    lacking = {name: value for name, value in derived.items() if name not in stored}
    return replace(record, protocol=replace(record.protocol, **lacking))
