"""The one rule for what plays a role in a user's files: a column, a sheet, a file or a folder."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from affectbench.core.errors import AmbiguousError, some


class TieError(AmbiguousError):
    """Several things could play one role, and only the user knows which does."""


def choose(
    candidates: Iterable[str],
    *,
    where: Path | str,
    role: str,
    flag: str,
    sure: Collection[str] = (),
    same: Callable[[str, str], bool] = lambda first, second: False,
) -> str | None:
    """The only candidate, or of several the only one whose name is in `sure`. A tie is refused.

    The caller finds the candidates by their content, the likeliest first, unless the user gave
    `flag`. Two for which `same` holds give the same result, and count as the first of them.
    """
    found = list(dict.fromkeys(candidates))
    distinct: list[str] = []
    for name in [name for name in found if name in sure] or found:
        if not any(same(kept, name) for kept in distinct):
            distinct.append(name)
    if len(distinct) > 1:
        names = some((f"'{name}'" for name in distinct), 10)
        raise TieError(f"In {where}, each of {names} could be {role}. Name one with {flag}.")
    return next(iter(distinct), None)
