"""The executors on this machine. Each gives every step's reply, or the error that ended it."""

import io
import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Protocol, TypeVar

from affectbench.core import errors
from affectbench.core.devices import VISIBLE_CARDS, announce_through, visible_names
from affectbench.core.options import ExecutorOptions
from affectbench.core.parallel import usable_cores
from affectbench.core.progress import progress, say
from affectbench.runner.loader import Loader

_DIED = "Its process died without a word, most often for lack of memory. Try a smaller batch size."
_ERRORS = errors.DataNotFoundError, errors.InputError, errors.IncompleteError


class Step(Protocol):
    """Work for any process. `logs` is a folder that every machine of a cluster sees."""

    @property
    def logs(self) -> Path: ...

    def __call__(self, loader: Loader) -> object: ...


S = TypeVar("S", bound=Step)


class Executor:
    """Runs steps in this process, one after another."""

    def __init__(self, options: ExecutorOptions) -> None:
        self.options, self.threads = options, options.threads
        self._loader = Loader()

    def run(self, steps: Sequence[S], title: str) -> Iterator[tuple[S, Any]]:
        """Each step with its reply, as it ends."""
        for step in steps:
            yield step, step(self._loader)

    def close(self) -> None:
        """Stop whatever is still running."""
        self._loader.workers.clear()


class _ReplyPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """An error travels as its kind and message: a subclass may need other arguments."""
        if isinstance(value, errors.AffectbenchError):
            kinds = (kind for kind in _ERRORS if isinstance(value, kind))
            return next(kinds, errors.AffectbenchError), (str(value),)
        return NotImplemented


def pickled_reply(step: Step, loader: Loader) -> bytes:
    """Do a step for another process. A failure is a reply too."""
    try:
        reply = step(loader)
    except Exception as error:
        is_of_a_path = isinstance(error, OSError) and not errors.is_full_disk(error)
        kind = errors.InputError if is_of_a_path else errors.IncompleteError
        reply = kind(errors.describe_failure(error))
    _ReplyPickler(stream := io.BytesIO()).dump(reply)
    return stream.getvalue()


def _serve(pipe: Connection, card: str | None) -> None:
    """Sends a text for each line to print, and bytes for each reply."""
    if card is not None:
        os.environ[VISIBLE_CARDS] = card
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()
    announce_through(pipe.send)
    loader = Loader(card)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(pickled_reply(pipe.recv(), loader))


class LocalExecutor(Executor):
    """Runs steps in processes with one card each. One that dies is started again."""

    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        count = options.processes or len(options.devices) or usable_cores()
        self.threads = options.threads or max(1, usable_cores() // count)
        self._cards = list(islice(cycle(visible_names(options.devices) or [None]), count))
        self._started: dict[int, tuple[multiprocessing.process.BaseProcess, Connection]] = {}

    def run(self, steps: Sequence[S], title: str) -> Iterator[tuple[S, Any]]:
        waiting = deque(steps)
        busy: dict[int, S] = {}
        with progress(title, len(steps)) as advance:
            while waiting or busy:
                for slot in range(len(self._cards)):
                    if waiting and slot not in busy:
                        busy[slot] = waiting.popleft()
                        self._send(slot, busy[slot])
                # Not one long wait: polars' signal handler keeps Ctrl-C from ending that.
                wait([self._started[slot][1] for slot in busy], timeout=0.2)
                for slot in list(busy):
                    if reply := self._reply(slot):
                        advance(1)
                        yield busy.pop(slot), pickle.loads(reply)

    def _send(self, slot: int, step: Step) -> None:
        if slot not in self._started:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._cards[slot]))
            with theirs:
                process.start()
                self._started[slot] = process, ours
        with suppress(ConnectionError):  # `_reply` finds the dead process.
            self._started[slot][1].send(step)

    def _reply(self, slot: int) -> bytes | None:
        """None while the step goes on."""
        process, pipe = self._started[slot]
        with suppress(EOFError, OSError):
            while pipe.poll():
                if isinstance(message := pipe.recv(), bytes):
                    return message
                say(message)
            if process.is_alive():
                return None
        self._kill(slot)
        return pickle.dumps(errors.IncompleteError(_DIED))

    def _kill(self, slot: int) -> None:
        """Safe at any moment, like any kill of a run."""
        process, pipe = self._started.pop(slot)
        process.kill()
        process.join()
        pipe.close()

    def close(self) -> None:
        for slot in list(self._started):
            self._kill(slot)
