"""What benchmarks declare today, derived for run folders and plug-ins of release 0.1.0.

That release read these facts from ids and sentences. No other code may do so.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from affectbench.store.record import Domains, RunRecord


def implied(benchmark_id: str, split: str = "") -> dict[str, Any]:
    """The declarations that an id and a split's wording stood for."""
    suite, overlap = benchmark_id.partition("/")[0], benchmark_id.endswith("-overlap")
    domains = re.fullmatch("source: (.*?); target: (.*)", split, re.DOTALL)
    return {
        "own_data": suite == "custom",
        "parser": suite if suite == "facial-r1" else None,
        "domains": domains and Domains(*domains.groups()),
        "subjects_overlap": overlap,
        "pairs_with": benchmark_id.removesuffix("overlap") + "loso" if overlap else None,
    }


def implied_kinds(classes: object, action_units: object, rouge: str | None) -> tuple[str, ...]:
    """The first release had three answer kinds, and a field for each that was empty without it."""
    asked = {"labels": classes != (), "action-units": action_units != (), "text": bool(rouge)}
    return tuple(name for name, is_asked in asked.items() if is_asked)


def with_declarations(record: RunRecord, stored: Collection[str]) -> RunRecord:
    """The record with the protocol's fields that are not among those `stored` in run.json."""
    protocol = record.protocol
    derived = implied(protocol.name.id, protocol.split)
    derived["kinds"] = implied_kinds(protocol.classes, protocol.action_units, protocol.rouge)
    lacking = {k: v for k, v in derived.items() if k in vars(protocol) and k not in stored}
    return replace(record, protocol=replace(protocol, **lacking))
