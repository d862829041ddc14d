"""Ordered, bounded work on threads."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from threading import Condition, Event, local
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_limits: list[int] = []
_loaders: list[int] = []
_thread = local()
# Beyond this, threads mostly wait for the interpreter, and each holds two batches.
_MOST_LOADERS = 16
# The decoded inputs that may be in use or waiting for their turn, at any one time.
BYTES_UNDER_WAY = 2**29
# The decoded inputs of one batch. It is the same for any number of loaders, and so are answers.
BATCH_BYTES = 2**26
# Decoding a smaller input is mostly Python, so threads would only fight for the interpreter.
SMALL_INPUT_BYTES = 2**15


class MemoryBudget:
    """Makes threads take turns at work that needs much memory. Work too large for it runs alone."""

    def __init__(self, total: int) -> None:
        self._total, self._taken, self._freed = total, 0, Condition()

    @contextmanager
    def taking(self, size: int) -> Iterator[None]:
        """It must not be nested, or a thread would wait for itself."""
        with self._freed:
            self._freed.wait_for(lambda: not self._taken or self._taken + size <= self._total)
            self._taken += size
        try:
            yield
        finally:
            with self._freed:
                self._taken -= size
                self._freed.notify_all()


# What decoders and detectors need while they work, however many cores there are.
WORKING_MEMORY = MemoryBudget(2**30)


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    if _limits:
        return _limits[-1]
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def loader_count() -> int:
    """How many threads read and prepare samples."""
    return _loaders[-1] if _loaders else min(usable_cores(), _MOST_LOADERS)


@contextmanager
def loading_on(threads: int) -> Iterator[None]:
    _loaders.append(threads)
    try:
        yield
    finally:
        _loaders.pop()


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """Limit our own threads, and those of the numerical libraries that are loaded by now."""
    with ExitStack() as stack:
        if threads:
            import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded first.
            from threadpoolctl import threadpool_limits

            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(threads)
            stack.enter_context(threadpool_limits(threads))
            _limits.append(threads)
            stack.callback(_limits.pop)
        yield


def is_ours(function: object) -> bool:
    """A user's override may keep state or expect other arguments, so it is not run side by side."""
    return str(getattr(function, "__module__", "")).startswith("affectbench.")


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def batches_within(
    items: Iterable[T], size: int, bytes_of: Callable[[T], int], most_bytes: int
) -> Iterator[list[T]]:
    """Batches of `size`. One ends early with the item that brings it to `most_bytes`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += bytes_of(item)
        if len(batch) == size or total >= most_bytes:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def map_ahead(
    work: Callable[[T], R],
    items: Iterable[T],
    workers: int,
    bytes_of: Callable[[T], int] = lambda _: 0,
) -> Generator[R, None, None]:
    """Like `map`, on threads that stay a few items ahead of the consumer, and fewer if large."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers or len(pending) * bytes_of(item) > BYTES_UNDER_WAY:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def pause(seconds: float) -> None:
    """Sleep. Under `map_unordered`, raise CancelledError as soon as nobody wants the result."""
    if getattr(_thread, "abandoned", Event()).wait(seconds):
        raise CancelledError


def map_unordered(
    work: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R, None, None]:
    """Results as they finish, so one slow item holds up nothing.

    After an error nothing new starts, and what was under way is still delivered before it.
    """
    waiting, error, stopped, abandoned = iter(items), None, Event(), Event()

    def unless_stopped(item: T) -> list[R]:
        _thread.abandoned = abandoned
        try:
            return [] if stopped.is_set() else [work(item)]
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            # Twice as many as can run, so that no thread waits for the consumer.
            running = {pool.submit(unless_stopped, item) for item in islice(waiting, 2 * workers)}
            while running:
                # Not one long wait: polars' signal handler keeps Ctrl-C from ending that.
                finished, running = wait(running, 0.2, FIRST_COMPLETED)
                more = () if stopped.is_set() else islice(waiting, len(finished))
                running |= {pool.submit(unless_stopped, item) for item in more}
                for future in finished:
                    error = error or future.exception()
                    yield from () if future.exception() else future.result()
        finally:
            stopped.set()
            abandoned.set()
    if error:
        raise error
