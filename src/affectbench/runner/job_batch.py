"""The steps that an executor takes: preparing runs, and doing a batch of one run's jobs."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from affectbench.core.errors import AffectbenchError, IncompleteError, InputError, describe_failure
from affectbench.core.parallel import limited_to
from affectbench.models.watching import Parts
from affectbench.runner.fingerprints import fingerprints, refuse_if_changed
from affectbench.runner.loader import Loader
from affectbench.runner.reuse import refuse_changed_parts
from affectbench.runner.run_call import RunCall
from affectbench.runner.running import Findings, PreparedRun, findings
from affectbench.runner.worker import JobNames, Worker
from affectbench.store.job_states import DONE, FAILED, JobBoard
from affectbench.store.run_folder import RunFolder


@dataclass(frozen=True, eq=False)
class Preparation:
    """Loads one model, and checks each of its runs against the run's folder."""

    calls: tuple[RunCall, ...]
    threads: int | None

    @property
    def logs(self) -> Path:
        """Hidden, since the folder is not a run's yet."""
        return Path(self.calls[0].out or "runs", ".logs").absolute()

    def __call__(self, loader: Loader) -> list[PreparedRun | AffectbenchError]:
        return [self._prepared(call, loader) for call in self.calls]

    def _prepared(self, call: RunCall, loader: Loader) -> PreparedRun | AffectbenchError:
        try:
            with limited_to(self.threads):
                worker = call.worker(loader)
            with limited_to(self.threads):  # Again, for the libraries that the model brought.
                prepared = call.prepare(worker)
        except AffectbenchError as error:
            return error
        loader.workers[prepared.key] = worker
        return prepared


@dataclass
class OpenRun:
    """A run that has begun."""

    call: RunCall
    folder: RunFolder
    threads: int | None
    key: str
    parts: list[Parts]

    @cached_property
    def board(self) -> JobBoard:
        return self.folder.board

    def worker(self, loader: Loader) -> Worker:
        """Checked if it is loaded again: a job may wait for days, while its model is edited."""
        if self.key not in loader.workers:
            record = self.folder.read_record()
            with limited_to(self.threads):
                worker = self.call.worker(loader)
                now = replace(record, fingerprints=fingerprints(worker.plan))
            refuse_if_changed(record, now, worker.plan, str(self.folder.path))
            refuse_changed_parts(worker, self.parts)
            if now.fingerprints["code"] != record.fingerprints.get("code"):
                raise InputError("affectbench changed while this job waited. Repeat the command.")
            loader.workers[self.key] = worker
        return loader.workers[self.key]


@dataclass(frozen=True, eq=False)
class JobBatch:
    """Jobs that can start once `needs` are done. A failure is returned, or raised if `raises`.

    The batch that leaves no job missing returns the run's findings.
    """

    run: OpenRun
    jobs: JobNames
    needs: JobNames
    raises: bool

    @property
    def logs(self) -> Path:
        return self.run.board.logs

    def __call__(self, loader: Loader) -> Findings | AffectbenchError | None:
        try:
            worker = self.run.worker(loader)
            with limited_to(self.run.threads):  # After loading, as a model brings libraries.
                for job in self.jobs:
                    worker.do(job)
                return findings(worker)
        except Exception as error:
            if self.raises:
                raise
            return IncompleteError(describe_failure(error))

    def _states(self, jobs: JobNames) -> set[str]:
        return {self.run.board.state(job).state for job in jobs}

    def is_ready(self) -> bool:
        return self._states(self.needs) <= {DONE}

    def is_settled(self) -> bool:
        """Whether its jobs are done, or one has failed."""
        return (states := self._states(self.jobs)) == {DONE} or FAILED in states

    def give_up(self, reason: str) -> None:
        for job in self.jobs:
            if self._states((job,)).isdisjoint({DONE, FAILED}):
                self.run.board.fail(job, reason)
