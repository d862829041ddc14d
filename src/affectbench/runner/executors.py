"""The executors on this machine. Each gives every step's reply, or the error that ended it."""

import io
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from affectbench.core import errors
from affectbench.core.devices import VISIBLE_CARDS, announce_through, visible_names
from affectbench.core.options import ExecutorOptions
from affectbench.core.parallel import usable_cores
from affectbench.core.progress import progress, say
from affectbench.models.user_code import unforeseen
from affectbench.runner.loader import Loader

# Work for any process.
Step = Callable[[Loader], object]
_DIED = "Its process died without a word, most often for lack of memory. Try a smaller batch size."


class Executor:
    """Runs steps in this process, one after another. A failure is a reply, unless it `raises`."""

    def __init__(self, options: ExecutorOptions) -> None:
        self.options, self.threads, self.raises = options, options.threads, False
        self._loader = Loader()

    def run(self, steps: Sequence[Step], title: str, logs: Path) -> Iterator[tuple[int, Any]]:
        """Each step's position and reply, as it ends. Every machine of a cluster sees `logs`."""
        for at, step in enumerate(steps):
            yield at, step(self._loader) if self.raises else _reply(step, self._loader)

    def close(self) -> None:
        """Stop whatever is still running."""
        self._loader.release()


def _reply(step: Step, loader: Loader) -> object:
    try:
        return step(loader)
    except Exception as error:
        is_of_a_path = isinstance(error, OSError) and not errors.is_full_disk(error)
        kind = errors.InputError if is_of_a_path else errors.IncompleteError
        return kind(unforeseen(error))


class _ReplyPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """An error travels as its kind and message: a subclass may need other arguments."""
        if isinstance(value, errors.AffectbenchError):
            kinds = (kind for kind in type(value).__mro__ if kind.__module__ == errors.__name__)
            return next(kinds), (errors.AffectbenchError.__str__(value),)
        return NotImplemented


def pickled_reply(step: Step, loader: Loader) -> bytes:
    """Do a step for another process."""
    _ReplyPickler(stream := io.BytesIO()).dump(_reply(step, loader))
    return stream.getvalue()


def _exit_with_parent() -> None:
    """Windows keeps a dead parent's id, and elsewhere its other children keep its pipe open."""
    parent, parents_id = multiprocessing.parent_process(), os.getppid()

    def watch() -> None:
        while os.getppid() == parents_id and (not parent or parent.is_alive()):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_process(card: str | None, lines: Connection) -> None:
    if card is not None:
        os.environ[VISIBLE_CARDS] = card
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    announce_through(lines.send)
    _exit_with_parent()
    if hasattr(os, "register_at_fork"):  # A model's own helpers would hide our death from the pool.
        os.register_at_fork(after_in_child=_exit_with_parent)


_process_loader = cache(Loader)


def _do(step: Step, card: str | None) -> bytes:
    return pickled_reply(step, _process_loader(card))


class LocalExecutor(Executor):
    """Each process has a card and a pool of its own, so one that dies costs only its step."""

    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        count = options.processes or len(options.devices) or usable_cores()
        self.threads = options.threads or max(1, usable_cores() // count)
        self._cards = list(islice(cycle(visible_names(options.devices) or [None]), count))
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._lines, self._announcing = multiprocessing.Pipe(duplex=False)

    def run(self, steps: Sequence[Step], title: str, logs: Path) -> Iterator[tuple[int, Any]]:
        waiting, busy = deque(enumerate(steps)), dict[int, tuple[int, Future[bytes]]]()
        with progress(title, len(steps)) as advance:
            while waiting or busy:
                for slot in range(len(self._cards)):
                    if waiting and slot not in busy:
                        at, step = waiting.popleft()
                        busy[slot] = at, self._submit(slot, step)
                # Not one long wait: polars' signal handler keeps Ctrl-C from ending that.
                done = wait([future for _, future in busy.values()], 0.2, FIRST_COMPLETED).done
                while self._lines.poll():
                    say(self._lines.recv())
                for slot in [slot for slot in busy if busy[slot][1] in done]:
                    at, future = busy.pop(slot)
                    advance(1)
                    died = isinstance(future.exception(), BrokenProcessPool)
                    yield (
                        at,
                        errors.IncompleteError(_DIED) if died else pickle.loads(future.result()),
                    )

    def _submit(self, slot: int, step: Step) -> Future[bytes]:
        with suppress(KeyError, BrokenProcessPool):
            return self._pools[slot].submit(_do, step, self._cards[slot])
        spawning, given = (
            multiprocessing.get_context("spawn"),
            (self._cards[slot], self._announcing),
        )
        self._pools[slot] = ProcessPoolExecutor(1, spawning, _start_process, given)
        return self._pools[slot].submit(_do, step, self._cards[slot])

    def close(self) -> None:
        while self._pools:
            pool = self._pools.popitem()[1]
            for process in [*pool._processes.values()]:  # Python has `kill_workers` from 3.14.
                process.kill()  # Safe at any moment, like any kill of a run.
            pool.shutdown()
