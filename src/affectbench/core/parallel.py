"""Ordered, bounded work on threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def map_ahead(work: Callable[[T], R], items: Iterable[T], workers: int) -> Generator[R, None, None]:
    """Like `map`, on threads that stay a few items ahead of the consumer, so memory is bounded."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_unordered(
    work: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R, None, None]:
    """Results as they finish, so one slow item holds up nothing.

    After an error nothing new starts, and what was under way is still delivered before it.
    """
    waiting, error = iter(items), None
    pool = ThreadPoolExecutor(workers)
    try:
        running = {pool.submit(work, item) for item in islice(waiting, workers)}
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            error = error or next(filter(None, (future.exception() for future in finished)), None)
            if not error:
                running |= {pool.submit(work, item) for item in islice(waiting, len(finished))}
            yield from (future.result() for future in finished if not future.exception())
        if error:
            raise error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
