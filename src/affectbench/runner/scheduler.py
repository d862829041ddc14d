"""The one scheduler: it begins runs, hands their jobs to an executor, and concludes them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from affectbench.benchmarks.catalog import suite_members
from affectbench.core.errors import (
    AffectbenchError,
    DataNotFoundError,
    IncompleteError,
    InputError,
    counted,
)
from affectbench.core.executing import IN_PROCESS, LOCAL, SLURM, ExecutorOptions
from affectbench.core.parallel import limited_to
from affectbench.core.progress import say
from affectbench.runner.executors import Executor, LocalExecutor
from affectbench.runner.job_batch import JobBatch, OpenRun, last_worker
from affectbench.runner.run_call import RunCall
from affectbench.runner.sharing import adopt_fits, training_of
from affectbench.runner.slurm import SlurmExecutor
from affectbench.runner.suites import for_each_member, suite_result
from affectbench.scoring.result import Result
from affectbench.store.job_states import DONE, FAILED
from affectbench.store.run_folder import RunFolder

Outcome = Result | AffectbenchError
_EXECUTORS = {IN_PROCESS: Executor, LOCAL: LocalExecutor, SLURM: SlurmExecutor}


class Scheduler:
    """Does runs on one executor, which it checks at once.

    In process it takes one run and one job batch at a time: a model and its data are then loaded
    once, and a trained model predicts before the next is trained. Other executors get all that is
    ready. A failed job stops no other, unless `fail_fast` is set and it ran in process.
    """

    def __init__(self, options: ExecutorOptions, *, fail_fast: bool = False) -> None:
        self._executor = _EXECUTORS[options.kind](options)
        self._in_process = options.kind == IN_PROCESS
        self._raises = fail_fast and self._in_process
        self._training: dict[RunFolder, str | None] = {}
        self._untried: list[JobBatch] = []

    def outcomes(self, calls: Sequence[RunCall]) -> Iterator[Outcome]:
        """Each call's result in turn, or the error that kept it from one."""
        if not (self._in_process or all(isinstance(call.model, str | Path) for call in calls)):
            raise InputError("Other processes load a model by name. Give it as FILE.py:Class.")
        for group in [[call] for call in calls] if self._in_process else [calls]:
            with ExitStack() as held, closing(self._executor):
                held.callback(last_worker.clear)
                runs = [self._begin(call, held) for call in group]
                self._run_jobs([run.folder for run in runs if isinstance(run, OpenRun)])
                found = [_conclude(run) if isinstance(run, OpenRun) else run for run in runs]
            yield from found

    def _begin(self, call: RunCall, held: ExitStack) -> OpenRun | AffectbenchError:
        threads = self._executor.threads
        try:
            with limited_to(threads):
                worker = call.worker()
            with limited_to(threads):  # Again, for the libraries that the model brought.
                held.enter_context(call.begun(worker))
        except AffectbenchError as error:
            if not (self._raises or isinstance(error, DataNotFoundError)):
                say(f"{call.benchmark} can't start: {error}")
            return error
        # Another machine must not settle "auto" its own way, or the record would be untrue.
        settings = {**call.running.settings, **worker.plan.model.info.resolved}
        pinned = replace(call, running=replace(call.running, settings=settings))
        run = OpenRun(pinned, worker.folder, threads, worker if self._in_process else None)
        self._training[run.folder] = training_of(run.folder)
        self._untried += [JobBatch(run, *names, self._raises) for names in worker.missing_jobs()]
        return run

    def _run_jobs(self, folders: Sequence[RunFolder]) -> None:
        """In waves of what is ready. Of equal fits one is done, and the other runs adopt it."""
        while True:
            for folder in folders:
                if key := self._training[folder]:
                    adopt_fits(folder, [run for run, its in self._training.items() if its == key])
            if not (wave := self._next_wave()):
                self._untried = []
                return
            self._executor.run(wave)
            self._untried = [batch for batch in self._untried if batch not in wave]

    def _next_wave(self) -> list[JobBatch]:
        due: dict[object, JobBatch] = {}
        for batch in self._untried:
            if batch.is_ready() and not batch.is_settled():
                folder, shared = batch.run.folder, batch.run.board.is_fit(batch.jobs[0])
                due.setdefault((self._training[folder] if shared else folder, batch.jobs), batch)
                if self._in_process:
                    break
        return list(due.values())


def run_benchmark(call: RunCall, options: ExecutorOptions) -> Result:
    """One benchmark's result, or a suite's from those of its benchmarks whose data is present."""
    members, suite = suite_members(call.benchmark), call.benchmark
    calls = [call.member(member) for member in members] or [call]
    outcomes = Scheduler(options, fail_fast=True).outcomes(calls)

    def next_result(_member: str) -> Result:
        if isinstance(outcome := next(outcomes), AffectbenchError):
            raise outcome
        return outcome

    if not members:
        return next_result(str(suite))
    return suite_result(suite, *for_each_member(suite, next_result))


def _conclude(run: OpenRun) -> Outcome:
    try:
        _refuse_unfinished(run)
        worker = run.worker()
        with limited_to(run.threads):
            return run.call.conclude(worker)
    except AffectbenchError as error:
        return error
    finally:
        run.loaded = None  # Its memory is the next run's.


def _refuse_unfinished(run: OpenRun) -> None:
    undone = {name: job for name, job in run.board.states().items() if job.state != DONE}
    if not all(map(run.board.is_fit, undone)):
        failures = (f"{name}: {job.reason}" for name, job in undone.items() if job.state == FAILED)
        raise IncompleteError(
            f"{run.folder.path} lacks {counted(len(undone), 'job')}, which the same command does. "
            f"{next(failures, 'Is the disk full?')}"
        )
