"""The executors on this machine. A job batch leaves its outcome in its run folder."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from multiprocessing.connection import Connection, wait

from affectbench.core.executing import ExecutorOptions
from affectbench.core.parallel import usable_cores
from affectbench.core.progress import progress
from affectbench.runner.job_batch import JobBatch

_DIED = "Its process died without a word, most often for lack of memory. Try a smaller batch size."


class Executor:
    """Runs job batches in this process, one after another."""

    def __init__(self, options: ExecutorOptions) -> None:
        self.options, self.threads = options, options.threads

    def run(self, batches: Sequence[JobBatch]) -> None:
        for batch in batches:
            batch()

    def close(self) -> None:
        """Stop whatever is still running."""


def _serve(pipe: Connection, device: str | None) -> None:
    if device is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = device
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.recv()()
            pipe.send(True)


class LocalExecutor(Executor):
    """Runs job batches in processes with one device each. One that dies is started again."""

    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        count = options.processes or len(options.devices) or usable_cores()
        self.threads = options.threads or max(1, usable_cores() // count)
        self._devices = list(islice(cycle(options.devices or [None]), count))
        self._started: dict[int, tuple[multiprocessing.process.BaseProcess, Connection]] = {}

    def run(self, batches: Sequence[JobBatch]) -> None:
        waiting = deque(batches)
        busy: dict[int, JobBatch] = {}
        with progress("Jobs", len(batches)) as advance:
            while waiting or busy:
                for slot in range(len(self._devices)):
                    if waiting and slot not in busy:
                        busy[slot] = waiting.popleft()
                        self._send(slot, busy[slot])
                # Not one long wait: polars' signal handler keeps Ctrl-C from ending that.
                wait([self._started[slot][1] for slot in busy], timeout=0.2)
                for slot in [slot for slot, batch in busy.items() if self._has_ended(slot, batch)]:
                    del busy[slot]
                    advance(1)

    def _send(self, slot: int, batch: JobBatch) -> None:
        if slot not in self._started:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._devices[slot]))
            with theirs:
                process.start()
                self._started[slot] = process, ours
        with suppress(ConnectionError):  # `_has_ended` finds the dead process.
            self._started[slot][1].send(batch)

    def _has_ended(self, slot: int, batch: JobBatch) -> bool:
        process, pipe = self._started[slot]
        with suppress(EOFError, ConnectionError):
            if process.is_alive():
                return pipe.poll() and bool(pipe.recv())
        self._kill(slot)
        batch.give_up(_DIED)
        return True

    def _kill(self, slot: int) -> None:
        """Safe at any moment, like any kill of a run."""
        process, pipe = self._started.pop(slot)
        process.kill()
        process.join()
        pipe.close()

    def close(self) -> None:
        for slot in list(self._started):
            self._kill(slot)
