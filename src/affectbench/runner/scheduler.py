"""The jobs of several runs, spread over an executor. One that fails stops no other."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.core.errors import (
    AffectbenchError,
    DataNotFoundError,
    IncompleteError,
    InputError,
    counted,
    describe_failure,
)
from affectbench.core.executing import IN_PROCESS, ExecutorOptions
from affectbench.core.hashing import fingerprint
from affectbench.core.parallel import limited_to
from affectbench.core.progress import say
from affectbench.runner.executors import Executor, open_executor
from affectbench.runner.fingerprints import fingerprints, refuse_if_changed
from affectbench.runner.run_call import RunCall
from affectbench.runner.sharing import adopt_fits, training_of
from affectbench.runner.worker import Chain, Worker
from affectbench.scoring.result import Result
from affectbench.store.job_states import DONE, FAILED
from affectbench.store.run_folder import RunFolder

Outcome = Result | AffectbenchError
# This process's last worker. Errands come run by run, so a model and its data are loaded once.
_last_worker: dict[str, Worker] = {}


@dataclass(frozen=True)
class _Errand:
    call: RunCall
    folder: RunFolder
    jobs: Chain
    needs: Chain
    threads: int | None

    def __call__(self) -> None:
        try:
            with limited_to(self.threads):
                worker = _checked_worker(self.call, self.folder)
            with limited_to(self.threads):  # Again, for the libraries that the model brought.
                for job in self.jobs:
                    worker.do(job)
        except Exception as error:
            self.give_up(describe_failure(error))

    def _states(self, jobs: Chain) -> set[str]:
        return {self.folder.board.state(job).state for job in jobs}

    def is_ready(self) -> bool:
        return self._states(self.needs) <= {DONE}

    def is_settled(self) -> bool:
        return (states := self._states(self.jobs)) == {DONE} or FAILED in states

    def give_up(self, reason: str) -> None:
        for job in self.jobs:
            if self._states((job,)).isdisjoint({DONE, FAILED}):
                self.folder.board.fail(job, reason)


def _checked_worker(call: RunCall, folder: RunFolder) -> Worker:
    """A job may wait in a queue for days, while its model or data is edited."""
    record = folder.read_record()
    key = fingerprint(folder.path, record.fingerprints, record.model.seeds)
    if key not in _last_worker:
        _last_worker.clear()
        worker = call.worker()
        now = replace(record, fingerprints=fingerprints(worker.plan))
        refuse_if_changed(record, now, worker.plan, str(folder.path))
        if now.fingerprints["code"] != record.fingerprints.get("code"):
            raise InputError(
                "The model's package changed while this job waited. Repeat the command."
            )
        _last_worker[key] = worker
    return _last_worker[key]


@dataclass(frozen=True)
class _Begun:
    call: RunCall
    folder: RunFolder
    errands: list[_Errand]


def dispatch(calls: Sequence[RunCall], options: ExecutorOptions) -> list[Outcome]:
    """Each call's result, or the error that kept it from one."""
    if options.kind != IN_PROCESS and not all(isinstance(c.model, str | Path) for c in calls):
        raise InputError("Other processes load a model by name. Give it as FILE.py:Class.")
    with ExitStack() as held, closing(open_executor(options)) as executor:
        held.callback(_last_worker.clear)
        runs = [_begin(call, held, executor.threads) for call in calls]
        begun = [run for run in runs if isinstance(run, _Begun)]
        _do_jobs(begun, executor)
        return [_conclude(run) if isinstance(run, _Begun) else run for run in runs]


def _begin(call: RunCall, held: ExitStack, threads: int | None) -> _Begun | AffectbenchError:
    try:
        worker = call.worker()
        with limited_to(threads):
            held.enter_context(call.begun(worker))
    except AffectbenchError as error:
        if not isinstance(error, DataNotFoundError):
            say(f"{call.benchmark} can't start: {error}")
        return error
    # Another machine must not settle "auto" its own way, or the record would be untrue.
    settings = {**call.running.settings, **worker.plan.model.info.resolved}
    pinned = replace(call, running=replace(call.running, settings=settings))
    errands = [_Errand(pinned, worker.folder, *chain, threads) for chain in worker.chains()]
    return _Begun(pinned, worker.folder, errands)


def _do_jobs(runs: Sequence[_Begun], executor: Executor) -> None:
    """In waves of what is ready. Of equal fits one is done, and the other runs adopt it."""
    training = {run.folder: training_of(run.folder) for run in runs}
    untried = [errand for run in runs for errand in run.errands]
    while True:
        for folder, key in training.items():
            adopt_fits(folder, [other for other in training if training[other] == key])
        due: dict[object, int] = {}
        for index, errand in enumerate(untried):
            if errand.is_ready() and not errand.is_settled():
                shared = errand.folder.board.is_fit(errand.jobs[0])
                owner = training[errand.folder] if shared else errand.folder
                due.setdefault((owner, errand.jobs), index)
        if not (wave := set(due.values())):
            return
        executor.run([untried[index] for index in due.values()])
        untried = [errand for index, errand in enumerate(untried) if index not in wave]


def _conclude(run: _Begun) -> Outcome:
    try:
        _refuse_unfinished(run)
        return run.call.conclude(_checked_worker(run.call, run.folder))
    except AffectbenchError as error:
        return error


def _refuse_unfinished(run: _Begun) -> None:
    undone = {name: job for name, job in run.folder.board.states().items() if job.state != DONE}
    failures = [f"{name}: {job.reason}" for name, job in undone.items() if job.state == FAILED]
    if failures or any(job in undone for errand in run.errands for job in errand.jobs):
        why = failures[0] if failures else "Is the disk full?"
        raise IncompleteError(
            f"{run.folder.path} lacks {counted(len(undone), 'job')}, which the same command does. "
            f"{why}"
        )
