"""Ways to get errands done. Each leaves its outcome in its run folder, so none is passed back."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import cycle, islice
from queue import Empty, SimpleQueue
from typing import Protocol

from affectbench.core.executing import LOCAL, SLURM, ExecutorOptions
from affectbench.core.parallel import usable_cores
from affectbench.core.progress import progress
from affectbench.store.run_folder import RunFolder

_DIED = "Its process died without a word, most often for lack of memory. Try a smaller batch size."


class Errand(Protocol):
    """Jobs of one run, for one process. It can be pickled."""

    @property
    def folder(self) -> RunFolder: ...

    def __call__(self) -> None:
        """Do the jobs. A failure is recorded, not raised."""

    def is_settled(self) -> bool:
        """Whether its jobs are done, or one has failed."""

    def give_up(self, reason: str) -> None: ...


class Executor:
    """In this process, one errand after another."""

    def __init__(self, options: ExecutorOptions) -> None:
        self.options = options

    @property
    def threads(self) -> int | None:
        return self.options.threads

    def run(self, errands: Sequence[Errand]) -> None:
        for errand in errands:
            errand()

    def close(self) -> None:
        """Stop whatever is still running."""


class _Process:
    """One process with its device. It is started again if it dies."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._pool: ProcessPoolExecutor | None = None

    def do(self, errand: Errand) -> None:
        self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _set_up_process, (self._device,)
        )
        try:
            self._pool.submit(errand).result()
        except BrokenProcessPool:
            self._pool = None
            raise

    def kill(self) -> None:
        """Safe at any moment, like any kill of a run."""
        for process in list(getattr(self._pool, "_processes", {}).values()):
            process.kill()


def _set_up_process(device: str | None) -> None:
    if device is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = device
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


class LocalExecutor(Executor):
    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        count = options.processes or len(options.devices) or usable_cores()
        self._processes = [_Process(d) for d in islice(cycle(options.devices or [None]), count)]
        self._closed = False

    @property
    def threads(self) -> int:
        return self.options.threads or max(1, usable_cores() // len(self._processes))

    def run(self, errands: Sequence[Errand]) -> None:
        waiting: SimpleQueue[Errand] = SimpleQueue()
        for errand in errands:
            waiting.put(errand)

        def serve(process: _Process) -> None:
            with suppress(Empty):
                while not self._closed:
                    errand = waiting.get_nowait()
                    try:
                        process.do(errand)
                    except BrokenProcessPool:
                        if not self._closed:
                            errand.give_up(_DIED)
                    advance(1)

        with progress("Jobs", len(errands)) as advance:
            servers = ThreadPoolExecutor(len(self._processes))
            try:
                serving = [servers.submit(serve, process) for process in self._processes]
                # Not one long wait: polars' signal handler keeps Ctrl-C from ending that.
                while wait(serving, timeout=0.2).not_done:
                    pass
                for server in serving:
                    server.result()
            finally:
                servers.shutdown(wait=False)

    def close(self) -> None:
        self._closed = True
        for process in self._processes:
            process.kill()


def open_executor(options: ExecutorOptions) -> Executor:
    if options.kind == SLURM:
        from affectbench.runner.slurm import SlurmExecutor

        return SlurmExecutor(options)
    return LocalExecutor(options) if options.kind == LOCAL else Executor(options)
