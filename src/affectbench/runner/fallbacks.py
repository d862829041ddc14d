"""The tally of stand-ins: a guessed apex, a neighbouring frame, mean landmarks, a lost stream."""

from collections import defaultdict
from collections.abc import Sequence

from affectbench.core.errors import counted, some
from affectbench.core.notices import Notice
from affectbench.core.progress import track
from affectbench.core.records import Fallback, Record


def find_fallbacks(records: Sequence[Record]) -> dict[Fallback, list[str]]:
    """The ids that each fallback applies to."""
    found = defaultdict(list)
    for record in track(records, "Counting fallbacks"):
        asked = [s.fallbacks() for s in record.inputs.values() if hasattr(s, "fallbacks")]
        for fallback in dict.fromkeys(one for several in asked for one in several):
            found[fallback].append(record.id)
    return found


def fallback_notices(found: dict[Fallback, list[str]], part: str) -> list[Notice]:
    return [
        Notice(
            "fallback",
            f"In {counted(len(ids), f'{part} sample')} {fallback.meaning}: {some(ids, 3)}.",
        )
        for fallback, ids in found.items()
    ]
