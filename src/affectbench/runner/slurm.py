"""Job batches as Slurm job arrays, through submitit."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectbench.core import parallel
from affectbench.core.errors import IncompleteError, InputError
from affectbench.core.executing import ExecutorOptions
from affectbench.core.extras import require
from affectbench.core.progress import progress, say, show_progress
from affectbench.runner.executors import Executor
from affectbench.runner.job_batch import JobBatch

ATTEMPTS = 3
_MOST_TIME_LIMITS = 20
_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1,001.
_SECONDS_BETWEEN_LOOKS = (1.0, 30.0)
_DEFAULTS = {"job_name": "affectbench", "time": 240, "stderr_to_stdout": True}


@dataclass(frozen=True)
class _Requeued:
    """A job batch that starts again and resumes after pre-emption or a time limit."""

    batch: JobBatch

    def __call__(self) -> None:
        show_progress()
        self.batch()

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class SlurmExecutor(Executor):
    """Submits job batches to a cluster, and waits for them."""

    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        require("slurm", "submitit")
        # Else importing it closes every logging handler of the program that called us.
        os.environ.setdefault("SUBMITIT_LOG_LEVEL", "NOCONFIG")
        if not shutil.which("sbatch"):
            raise InputError("There is no sbatch here. Run this on the cluster's login node.")
        self.threads = options.threads or options.slurm.get("cpus_per_task")
        self._queued: list[str] = []
        self._submitter(Path())  # Refuses a wrong parameter before any work.

    def _submitter(self, logs: Path) -> Any:
        import submitit

        asked = {"cpus_per_task": self.threads, "array_parallelism": self.options.processes}
        submitter = submitit.SlurmExecutor(logs, max_num_timeout=_MOST_TIME_LIMITS)
        try:
            given = {name: value for name, value in asked.items() if value}
            submitter.update_parameters(**_DEFAULTS | given | dict(self.options.slurm))
        except ValueError as error:
            raise InputError(f"--slurm: {error}") from None
        if not isinstance(submitter.parameters["time"], int):
            raise InputError("--slurm time takes whole minutes, as in time=240.")
        return submitter

    def run(self, batches: Sequence[JobBatch]) -> None:
        """A job that vanishes, cancelled or with its node, is submitted again."""
        logs = batches[0].run.board.logs / "slurm"
        for attempt in range(ATTEMPTS):
            if attempt:
                say(f"Slurm ended {len(batches)} of the jobs early. Submitting them again.")
            self._submit(batches, logs)
            self._wait()
            for pickle in logs.glob("*.pkl"):
                pickle.unlink()
            if not (batches := [batch for batch in batches if not batch.is_settled()]):
                return
        for batch in batches:
            batch.give_up(f"Slurm ended it early {ATTEMPTS} times. Its logs are in {logs}.")

    def _submit(self, batches: Sequence[JobBatch], logs: Path) -> None:
        from submitit.core.utils import FailedJobError

        for part in parallel.batches(batches, _LARGEST_ARRAY):
            try:
                jobs = self._submitter(logs).submit_array([_Requeued(batch) for batch in part])
            except FailedJobError as error:
                raise IncompleteError(f"Slurm refused the jobs: {str(error).strip()}") from None
            self._queued += [job.job_id for job in jobs]

    def _wait(self) -> None:
        """By `squeue`: submitit's own watch needs `sacct`, which not every cluster has."""
        pause, longest = _SECONDS_BETWEEN_LOOKS
        with progress("Slurm jobs", len(self._queued)) as advance:
            while self._queued:
                time.sleep(pause)
                pause = min(longest, pause * 1.05)
                command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
                queue = subprocess.run(command, capture_output=True, text=True, check=False)
                if queue.returncode:  # A busy controller says nothing about the jobs.
                    say(f"squeue failed, and is asked again: {queue.stderr.strip()}")
                    continue
                present, before = set(queue.stdout.split()), len(self._queued)
                self._queued = [job for job in self._queued if job in present]
                advance(before - len(self._queued))

    def close(self) -> None:
        if self._queued:
            subprocess.run(["scancel", *self._queued], check=False)
