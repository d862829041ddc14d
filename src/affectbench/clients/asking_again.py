"""Whether a server still holds the model that gave some stored replies."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from rapidfuzz.distance.Indel import normalized_distance

ASKED_AGAIN = 16


class _Reply(Protocol):
    @property
    def served_by(self) -> str | None: ...


R = TypeVar("R", bound=_Reply)


def has_changed(
    stored: Sequence[R], ask: Callable[[], Sequence[R]], text: Callable[[R], str]
) -> bool:
    """A server's replies may vary by themselves, so after a difference it is asked a second time.

    Of three replies by one model, each is the odd one out equally often.
    """
    first = ask()
    before, now = ({reply.served_by for reply in side} - {None} for side in (stored, first))
    if before and now and before.isdisjoint(now):
        return True
    if [*map(text, stored)] == [*map(text, first)]:
        return False
    odd = [0, 0, 0]
    for replies in zip(stored, first, ask(), strict=True):
        a, b, c = map(text, replies)
        others = [normalized_distance(*pair) for pair in ((b, c), (a, c), (a, b))]
        if others.count(nearest := min(others)) == 1:
            odd[others.index(nearest)] += 1
    return odd[0] > 2 * (odd[1] + odd[2]) + (len(stored) > 4)
