"""The one scheduler: it begins runs, hands their jobs to an executor, and concludes them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from affectbench.benchmarks.catalog import suite_members
from affectbench.core.errors import (
    AffectbenchError,
    DataNotFoundError,
    IncompleteError,
    InputError,
    counted,
)
from affectbench.core.options import IN_PROCESS, LOCAL, SLURM, ExecutorOptions
from affectbench.core.parallel import limited_to
from affectbench.core.progress import say
from affectbench.core.secrets import secret_names
from affectbench.runner import running
from affectbench.runner.executors import Executor, LocalExecutor
from affectbench.runner.job_batch import JobBatch, OpenRun, Preparation
from affectbench.runner.run_call import RunCall
from affectbench.runner.running import Findings, PreparedRun
from affectbench.runner.sharing import adopt_fits, training_of
from affectbench.runner.slurm import SlurmExecutor
from affectbench.runner.suites import for_each_member, suite_result, sweep_result
from affectbench.scoring.result import Result
from affectbench.store.job_states import DONE, FAILED, JobState
from affectbench.store.run_folder import RunFolder

Outcome = Result | AffectbenchError
_EXECUTORS = {IN_PROCESS: Executor, LOCAL: LocalExecutor, SLURM: SlurmExecutor}


class Scheduler:
    """Does runs on one executor, which it checks at once.

    It holds the folders and writes their records. Models and data are loaded on the executor alone.
    In process it takes one run and one job batch at a time, so that a trained model predicts before
    the next is trained. Other executors get all that is ready. A failed job stops no other, unless
    `fail_fast` is set and it ran in process.
    """

    def __init__(self, options: ExecutorOptions, *, fail_fast: bool = False) -> None:
        self._executor = _EXECUTORS[options.kind](options)
        self._in_process = options.kind == IN_PROCESS
        self._raises = fail_fast and self._in_process
        self._training: dict[RunFolder, str | None] = {}
        self._findings: dict[RunFolder, Findings | AffectbenchError] = {}
        self._untried: list[JobBatch] = []

    def outcomes(self, calls: Sequence[RunCall]) -> Iterator[Outcome]:
        """Each call's result in turn, or the error that kept it from one."""
        if not (self._in_process or all(isinstance(call.model, str | Path) for call in calls)):
            raise InputError("Other processes load a model by name. Give it as FILE.py:Class.")
        given = [dict(call.running.settings) for call in calls]
        if isinstance(self._executor, SlurmExecutor) and secret_names(*given):
            raise InputError(
                f"--set {secret_names(*given)[0]} holds a credential, and a Slurm job's settings "
                "are written to disk. Have the model read it from an environment variable."
            )
        for group in [[call] for call in calls] if self._in_process else [calls]:
            with ExitStack() as held:
                with closing(self._executor):  # The processes go before any scoring.
                    prepared = zip(group, self._prepare(group), strict=True)
                    runs = [self._begin(*pair, held) for pair in prepared]
                    self._run_jobs([run for run in runs if isinstance(run, OpenRun)])
                found = [self._conclude(run) if isinstance(run, OpenRun) else run for run in runs]
            yield from found

    def _prepare(self, calls: Sequence[RunCall]) -> list[PreparedRun | AffectbenchError]:
        """On the executor, so that this process holds no model unless it does the jobs."""
        by_model = groupby(calls, lambda call: call.model_key)
        steps = [Preparation(tuple(same), self._executor.threads) for _, same in by_model]
        replies = dict(self._executor.run(steps, "Checking the runs"))
        return [
            reply if isinstance(reply := replies[step], AffectbenchError) else reply[index]
            for step in steps
            for index in range(len(step.calls))
        ]

    def _begin(
        self, call: RunCall, prepared: PreparedRun | AffectbenchError, held: ExitStack
    ) -> OpenRun | AffectbenchError:
        try:
            if isinstance(prepared, AffectbenchError):
                raise prepared
            folder = RunFolder(prepared.out.absolute())
            held.enter_context(folder.claim())
            held.enter_context(running.incomplete_if_stopped(folder))
            running.begin(folder, prepared)
        except AffectbenchError as error:
            if not (self._raises or isinstance(error, DataNotFoundError)):
                say(f"{call.benchmark} can't start: {error}")
            return error
        # Another machine must not settle "auto" its own way, or the record would be untrue.
        options = replace(call.running, settings={**call.running.settings, **prepared.resolved})
        pinned = replace(call, out=prepared.out, running=options)
        run = OpenRun(pinned, folder, self._executor.threads, prepared.key, prepared.parts)
        self._training[folder] = training_of(folder, str(call.model))
        self._untried += [JobBatch(run, *names, self._raises) for names in prepared.missing_jobs]
        if prepared.findings:
            self._findings[folder] = prepared.findings
        return run

    def _run_jobs(self, runs: Sequence[OpenRun]) -> None:
        """In waves of what is ready. Of equal fits one is done, and the other runs adopt it."""
        while True:
            for folder in (run.folder for run in runs):
                if key := self._training[folder]:
                    adopt_fits(folder, [run for run, its in self._training.items() if its == key])
            if not (wave := self._next_wave()):
                break
            self._run(wave)
            self._untried = [batch for batch in self._untried if batch not in wave]
        self._untried = []
        # The last job brings the findings, unless it was stopped or another command did it.
        if late := [run for run in runs if run.folder not in self._findings and not _undone(run)]:
            self._run([JobBatch(run, (), (), self._raises) for run in late])

    def _run(self, batches: Sequence[JobBatch]) -> None:
        for batch, reply in self._executor.run(batches, "Jobs"):
            if isinstance(reply, AffectbenchError) and batch.jobs:
                batch.give_up(str(reply))
            elif reply:
                self._findings[batch.run.folder] = reply

    def _conclude(self, run: OpenRun) -> Outcome:
        try:
            found = self._findings.get(run.folder) or _unfinished(run)
            if isinstance(found, AffectbenchError):
                return found
            with limited_to(run.threads):
                return run.call.conclude(run.folder, found)
        except AffectbenchError as error:
            return error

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
    calls = [one.conditions() for one in [call.member(member) for member in members] or [call]]
    outcomes = Scheduler(options, fail_fast=True).outcomes([c for each in calls for c in each])

    def next_result(_member: str) -> Result:
        results = []
        for outcome in (own := islice(outcomes, len(calls[0]))):
            if isinstance(outcome, DataNotFoundError) and members:
                list(own)  # The member's other conditions lack their data too.
            if isinstance(outcome, AffectbenchError):
                raise outcome
            results.append(outcome)
        return sweep_result(results) if results[1:] else results[0]

    if not members:
        return next_result(str(suite))
    return suite_result(suite, *for_each_member(suite, next_result))


def _undone(run: OpenRun) -> dict[str, JobState]:
    """The jobs that are not done. A fit alone is no lack: its predictions are all there."""
    undone = {name: job for name, job in run.board.states().items() if job.state != DONE}
    return {} if all(map(run.board.is_fit, undone)) else undone


def _unfinished(run: OpenRun) -> IncompleteError:
    undone = _undone(run)
    failures = (f"{name}: {job.reason}" for name, job in undone.items() if job.state == FAILED)
    return IncompleteError(
        f"{run.folder.path} lacks {counted(len(undone), 'job')}, which the same command does. "
        f"{next(failures, 'Is the disk full?')}"
    )
