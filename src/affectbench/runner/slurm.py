"""Steps as Slurm job arrays, through submitit."""

import os
import pickle
import shutil
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectbench.core.errors import IncompleteError, NotInstalledError, OptionError
from affectbench.core.options import ExecutorOptions
from affectbench.core.progress import Advance, progress, say, show_progress
from affectbench.core.registry import require
from affectbench.runner.executors import Executor, Step, pickled_reply
from affectbench.runner.loader import Loader
from affectbench.store.files import replacing

ATTEMPTS = 3
MOST_INTERRUPTIONS = 20
SECONDS_WITHOUT_SQUEUE = 900.0
_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize is 1,001.
_SECONDS_BETWEEN_LOOKS = (1.0, 30.0)
_SECONDS_FOR_A_COMMAND = 120
_DEFAULTS = {"job_name": "affectbench", "time": 240, "stderr_to_stdout": True}


@dataclass
class _Job:
    """A step on a node. It leaves its reply in a file, and a mark each time it is interrupted."""

    at: int
    step: Step
    reply: Path
    vanished: int = 0

    @property
    def marks(self) -> Path:
        return self.reply.with_suffix(".interrupted.pkl")

    @property
    def interruptions(self) -> int:
        return self.marks.stat().st_size if self.marks.exists() else 0

    def __call__(self) -> None:
        show_progress()
        reply = pickled_reply(self.step, Loader())
        with replacing(self.reply) as scratch:
            scratch.write_bytes(reply)

    def checkpoint(self) -> None:
        """Called by submitit's signal handler, before pre-emption or the time limit.

        It never returns: submitit would raise inside the model's code, which fails the job. If the
        site refuses to requeue it, the job just ends, and the waiting command submits it again.
        """
        try:
            from submitit import JobEnvironment

            with self.marks.open("ab") as marks:
                marks.write(b".")
            if self.interruptions <= MOST_INTERRUPTIONS:
                command = ["scontrol", "requeue", JobEnvironment().job_id]
                subprocess.run(command, timeout=_SECONDS_FOR_A_COMMAND, check=False)
        finally:
            os._exit(1)  # Safe at any moment, like any kill of a run.


class SlurmExecutor(Executor):
    """Submits steps to a cluster, one array at a time, and waits for them."""

    def __init__(self, options: ExecutorOptions) -> None:
        super().__init__(options)
        require("slurm", "submitit")
        # Else importing it closes every logging handler of the program that called us.
        os.environ.setdefault("SUBMITIT_LOG_LEVEL", "NOCONFIG")
        for program in ("sbatch", "squeue", "srun"):
            if not shutil.which(program):
                raise NotInstalledError(
                    f"There is no {program} here. Run this on the cluster's login node."
                )
        self.threads = options.threads or options.slurm.get("cpus_per_task")
        self._parameters = dict(options.slurm)
        self._array_size = self._parameters.pop("array_size", _ARRAY_SIZE)
        if type(self._array_size) is not int or self._array_size < 1:
            raise OptionError(
                "--slurm array_size takes a whole number from 1, as in array_size=100."
            )
        self._queued: list[str] = []
        self._submitter(Path())  # Refuses a wrong parameter before any work.

    def _submitter(self, logs: Path) -> Any:
        import submitit

        asked = {"cpus_per_task": self.threads, "array_parallelism": self.options.processes}
        submitter = submitit.SlurmExecutor(logs)
        try:
            given = {name: value for name, value in asked.items() if value}
            submitter.update_parameters(**_DEFAULTS | given | self._parameters)
        except ValueError as error:
            raise OptionError(
                f"--slurm: {error}\n  - array_size (default: {_ARRAY_SIZE})"
            ) from None
        if not isinstance(submitter.parameters["time"], int):
            raise OptionError("--slurm time takes whole minutes, as in time=240.")
        return submitter

    def run(self, steps: Sequence[Step], title: str, logs: Path) -> Iterator[tuple[int, Any]]:
        """A job that ends without a reply is submitted again."""
        # A folder of its own, as the jobs of a command that was killed may still need theirs.
        logs = logs / "slurm" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        waiting = deque(_Job(n, step, logs / f"reply{n}.pkl") for n, step in enumerate(steps))
        while waiting:
            array = [waiting.popleft() for _ in range(min(self._array_size, len(waiting)))]
            before, again = [job.interruptions for job in array], []
            with progress(f"{title} on Slurm", len(array)) as advance:
                self._wait(dict(zip(self._submit(array, logs), array, strict=True)), advance)
            for job, interruptions in zip(array, before, strict=True):
                if job.reply.exists():
                    yield job.at, pickle.loads(job.reply.read_bytes())
                    continue
                job.vanished += job.interruptions == interruptions
                if job.vanished < ATTEMPTS and job.interruptions <= MOST_INTERRUPTIONS:
                    again.append(job)
                else:
                    times = job.vanished + job.interruptions
                    reason = f"Slurm ended it early {times} times. Its logs are in {logs}."
                    yield job.at, IncompleteError(reason)
            if again:
                say(f"Slurm ended {len(again)} of the jobs early. Submitting them again.")
                waiting += again
        for file in logs.glob("*.pkl"):
            file.unlink()

    def _submit(self, array: Sequence[_Job], logs: Path) -> list[str]:
        from submitit.core.utils import FailedJobError

        try:
            self._queued = [job.job_id for job in self._submitter(logs).submit_array(array)]
        except FailedJobError as error:
            limit = "If the site limits arrays or queued jobs, add --slurm array_size=N."
            raise IncompleteError(
                f"Slurm refused the jobs: {str(error).strip()}\n{limit * (len(array) > 1)}".strip()
            ) from None
        return self._queued

    def _wait(self, jobs: dict[str, _Job], advance: Advance) -> None:
        """By `squeue`: submitit's own watch needs `sacct`, which not every cluster has."""
        pause, longest = _SECONDS_BETWEEN_LOOKS
        failing_since = None
        while self._queued:
            time.sleep(pause)
            pause, before = min(longest, pause * 1.05), len(self._queued)
            present, failure = _queue()
            if failure is None:
                failing_since = None
                self._queued = [name for name in self._queued if name in present]
            else:  # A busy controller says nothing about the jobs, but their replies do.
                self._queued = [name for name in self._queued if not jobs[name].reply.exists()]
                if failing_since is None:
                    say(f"squeue failed, and is asked again: {failure}")
                    failing_since = time.monotonic()
                if self._queued and time.monotonic() - failing_since >= SECONDS_WITHOUT_SQUEUE:
                    self._queued = []  # They may be doing well, so they are not cancelled.
                    raise IncompleteError(
                        f"squeue has failed for {SECONDS_WITHOUT_SQUEUE / 60:.0f} minutes: "
                        f"{failure}. The jobs go on. Once Slurm answers, the same command "
                        "collects their work."
                    )
            advance(before - len(self._queued))

    def close(self) -> None:
        if self._queued:
            with suppress(OSError, subprocess.TimeoutExpired):
                command = ["scancel", *self._queued]
                subprocess.run(command, timeout=_SECONDS_FOR_A_COMMAND, check=False)


def _queue() -> tuple[set[str], str | None]:
    """The user's jobs, or why Slurm does not tell."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    try:
        queue = subprocess.run(
            command, capture_output=True, text=True, timeout=_SECONDS_FOR_A_COMMAND, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return set(), str(error)
    failure = queue.stderr.strip().rstrip(".") or f"status {queue.returncode}"
    return set(queue.stdout.split()), failure if queue.returncode else None
