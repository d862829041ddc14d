"""Progress and time left, on standard error. Silent until `show_progress` is called."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TypeVar

from affectbench.core.names import printable, printable_line

T = TypeVar("T")
Advance = Callable[[int], None]

_SECONDS_BETWEEN_LOG_LINES = 10.0
_shown = False


def show_progress(shown: bool = True) -> None:
    """Turn progress messages on or off. The command turns them on."""
    global _shown
    _shown = shown


def say(message: str) -> None:
    if _shown:
        with suppress(OSError):  # A full or closed log must not end the work.
            print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Advance]:
    """A bar on a terminal; in a log, a line every ten seconds."""
    if not (_shown and sys.stderr.isatty()):
        yield _log_lines(title, total, done)
        return
    from rich import console
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable_line(title), total=total, completed=done)
        yield lambda count: bar.advance(task, count)


def _log_lines(title: str, total: int | None, done_before: int) -> Advance:
    started = last_line = time.monotonic()
    done = done_before

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        now = time.monotonic()
        if now - last_line < _SECONDS_BETWEEN_LOG_LINES:
            return
        last_line = now
        if total is None:
            say(f"{title}: {done:,}")
        else:
            left = (now - started) * (total - done) / max(1, done - done_before)
            say(f"{title}: {done:,} of {total:,}, {timedelta(seconds=round(left))} left")

    return advance


def track(items: Sequence[T], title: str) -> Iterable[T]:
    with progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
