"""`status`: the state of a study, a suite or a run, read from its files."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.core.errors import InputError, OutputError
from affectbench.core.secrets import hidden
from affectbench.store.files import read_json
from affectbench.store.job_states import DONE, FAILED, RUNNING, WAITING, JobState
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder

STUDY_FILE = "study.json"
ABSENT = "absent"


@dataclass(frozen=True)
class StudyRow:
    """A row of study.json. `absent` marks a suite's benchmark whose data is not there."""

    folder: str
    benchmark: str
    model: str
    error: str | None = None
    absent: bool = False


@dataclass(frozen=True)
class RunStatus:
    """One run's state and jobs. `reason` says why it failed, unless one of its jobs does."""

    folder: str
    benchmark: str
    model: str
    state: str
    reason: str | None
    jobs: list[JobState]


@dataclass(frozen=True)
class Status:
    """The state of every run in a folder."""

    complete: bool
    runs: list[RunStatus]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def study_rows(folder: Path) -> list[StudyRow]:
    file = folder / STUDY_FILE
    try:
        return [StudyRow(**row) for row in read_json(file)] if file.exists() else []
    except TypeError:
        raise OutputError(f"{file} is not affectbench's. Choose another --out.") from None


def status(folder: str | Path) -> Status:
    """What is done, running and failed in the folder of a study, a suite or a run."""
    path = Path(folder)
    if (path / STUDY_FILE).is_file():
        runs = [_run_status(RunFolder(path / row.folder), row) for row in study_rows(path)]
    else:
        records = [(part, part.read_record()) for part in RunFolder(path).parts()]
        runs = [_run_status(p, StudyRow("", _benchmark(r), r.model.name)) for p, r in records]
    states = {run.state for run in runs}
    return Status(states - {ABSENT} == {DONE}, runs)


def _benchmark(record: RunRecord) -> str:
    return " ".join((record.protocol.benchmark, *record.conditions))


def _run_status(folder: RunFolder, row: StudyRow) -> RunStatus:
    with suppress(InputError):
        folder.read_record()  # It names the credentials that an earlier release's reasons may hold.
    jobs = [replace(job, reason=hidden(job.reason)) for job in folder.board.states().values()]
    states = {job.state for job in jobs}
    if row.absent:
        state = ABSENT
    elif RUNNING in states:
        state = RUNNING
    elif row.error or FAILED in states:
        state = FAILED
    else:
        state = DONE if (folder.path / "scores.json").exists() else WAITING
    reason = None if FAILED in states else hidden(row.error)
    return RunStatus(str(folder.path), row.benchmark, row.model, state, reason, jobs)
