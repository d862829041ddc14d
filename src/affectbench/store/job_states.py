"""What is done, running and failed in a run folder. Any process can tell, from the files alone."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from affectbench.core.devices import Placement
from affectbench.core.errors import describe_failure
from affectbench.store.files import append_line, appended_lines, read_json, write_json
from affectbench.store.journal import Journal

DONE, RUNNING, FAILED, WAITING = ("done", "running", "failed", "waiting")
_PLACEMENTS, _PARTS = "devices.json", "parts.txt"


def has_work(folder: Path) -> bool:
    """Whether a prediction, a checkpoint or a model lies below the folder."""
    files = (file for file in folder.glob("**/*") if file.name not in (_PLACEMENTS, _PARTS))
    return any(file.is_file() and file.stat().st_size for file in files)


@dataclass(frozen=True)
class JobState:
    name: str
    state: str
    reason: str | None = None


@dataclass(frozen=True)
class JobBoard:
    """The jobs of one run. Their list is read once, and their states whenever asked."""

    run: Path

    @property
    def logs(self) -> Path:
        return self.run / "logs"

    def announce(self, sizes: Mapping[str, int]) -> None:
        """List the jobs with their numbers of predictions, 0 for a fit, and forget failures."""
        write_json(self.logs / "jobs.json", sizes)
        for failure in self.logs.glob("*.failed"):
            failure.unlink()

    @contextmanager
    def working_on(self, job: str) -> Iterator[None]:
        """A job may outlive the command that started it: a second one waits its turn here."""
        with FileLock(self.logs / f"{job}.lock"):
            (self.logs / f"{job}.failed").unlink(missing_ok=True)
            try:
                yield
            except Exception as error:
                self.fail(job, describe_failure(error))
                raise

    def placements(self, job: str) -> list[Placement]:
        file = self.run / "jobs" / job / _PLACEMENTS
        return [Placement(**row) for row in read_json(file)] if file.exists() else []

    def place(self, job: str, placement: Placement) -> None:
        """Note where a job starts. An earlier attempt stays listed if it left any work."""
        folder = self.run / "jobs" / job
        earlier = self.placements(job) if has_work(folder) else []
        write_json(folder / _PLACEMENTS, list(map(asdict, dict.fromkeys([*earlier, placement]))))

    def parts_writer(self, job: str) -> Callable[[Mapping[str, str | None]], None]:
        """Adds to the digests of the code and files behind a job's work."""
        file = self.run / "jobs" / job / _PARTS
        if not has_work(file.parent):
            file.unlink(missing_ok=True)
        return lambda parts: append_line(file, parts) if parts else None

    def parts(self, job: str) -> list[tuple[str, str | None]]:
        folder = self.run / "jobs" / job
        lines = [*appended_lines(folder / _PARTS)]
        return (
            [part for line in lines for part in line.items()] if lines and has_work(folder) else []
        )

    def fail(self, job: str, reason: str) -> None:
        with suppress(OSError):  # The reason may be a full disk.
            write_json(self.logs / f"{job}.failed", reason)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return read_json(file) if (file := self.logs / "jobs.json").exists() else {}

    def is_fit(self, job: str) -> bool:
        return not self._sizes[job]

    def states(self) -> dict[str, JobState]:
        return {job: self.state(job) for job in self._sizes}

    def is_done(self, job: str, size: int) -> bool:
        """Also for a job that is not announced yet."""
        folder = self.run / "jobs" / job
        journal = Journal(folder / "predictions.jsonl")
        return journal.count() >= size if size else (folder / "fit.json").exists()

    def state(self, job: str) -> JobState:
        if self.is_done(job, self._sizes[job]):
            return JobState(job, DONE)
        if (failure := self.logs / f"{job}.failed").exists():
            return JobState(job, FAILED, read_json(failure))
        return JobState(job, RUNNING if _is_held(self.logs / f"{job}.lock") else WAITING)


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock).acquire(blocking=False):
            return False
    except Timeout:
        return True
