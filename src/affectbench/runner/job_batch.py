"""The unit of work that an executor takes: jobs of one run, which one process does in turn."""

from dataclasses import dataclass, replace
from functools import cached_property

from affectbench.core.errors import InputError, describe_failure
from affectbench.core.hashing import fingerprint
from affectbench.core.parallel import limited_to
from affectbench.runner.fingerprints import fingerprints, refuse_if_changed
from affectbench.runner.run_call import RunCall
from affectbench.runner.worker import JobNames, Worker
from affectbench.store.job_states import DONE, FAILED, JobBoard
from affectbench.store.run_folder import RunFolder

# The worker that this process loaded last. Batches come run by run, so each is loaded once.
last_worker: dict[str, Worker] = {}


@dataclass
class OpenRun:
    """A run that has begun. It keeps its worker in `loaded` only if its jobs run in process."""

    call: RunCall
    folder: RunFolder
    threads: int | None
    loaded: Worker | None

    @cached_property
    def board(self) -> JobBoard:
        return self.folder.board

    def worker(self) -> Worker:
        """Checked if it is loaded again: a job may wait for days, while its model is edited."""
        if self.loaded:
            return self.loaded
        record = self.folder.read_record()
        key = fingerprint(self.folder.path, record.fingerprints, record.model.seeds)
        if key not in last_worker:
            last_worker.clear()
            with limited_to(self.threads):
                worker = self.call.worker()
                now = replace(record, fingerprints=fingerprints(worker.plan))
            refuse_if_changed(record, now, worker.plan, str(self.folder.path))
            if now.fingerprints["code"] != record.fingerprints.get("code"):
                raise InputError(
                    "The model's package changed while this job waited. Repeat the command."
                )
            last_worker[key] = worker
        return last_worker[key]


@dataclass(frozen=True, eq=False)
class JobBatch:
    """Jobs that can start once `needs` are done. A failure is recorded, and raised if `raises`."""

    run: OpenRun
    jobs: JobNames
    needs: JobNames
    raises: bool

    def __call__(self) -> None:
        try:
            worker = self.run.worker()
            with limited_to(self.run.threads):  # After loading, as a model brings libraries.
                for job in self.jobs:
                    worker.do(job)
        except Exception as error:
            if self.raises:
                raise
            self.give_up(describe_failure(error))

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
