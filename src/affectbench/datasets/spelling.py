"""Warnings about names that are probably one name, spelled in two ways."""

import re
from collections import defaultdict
from collections.abc import Iterable

from affectbench.core.errors import some
from affectbench.core.notices import Notice

_NUMBERS_AND_WORDS = re.compile(r"0*(\d+)(?:\.0+$)?|([^\W\d_]+)")


def alike_names(role: str, names: Iterable[str | None]) -> list[Notice]:
    """Groups or folds that differ only in leading zeros or punctuation, as `01` and `1` do."""
    alike = defaultdict(list)
    for name in sorted({name for name in names if name}):
        alike[tuple(_NUMBERS_AND_WORDS.findall(name.casefold()))].append(f"'{name}'")
    pairs = [" and ".join(names) for names in alike.values() if len(names) > 1]
    message = (
        f"These count as different {role}s: {some(pairs, 3)}. If they are one {role}, give them "
        "one spelling."
    )
    return [Notice(f"alike-{role}s", message)] if pairs else []
