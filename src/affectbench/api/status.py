"""`status`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affectbench.store.files import read_json
from affectbench.store.job_states import DONE, FAILED, RUNNING, WAITING, JobState
from affectbench.store.run_folder import RunFolder

STUDY_FILE = "study.json"
ABSENT = "absent"


@dataclass(frozen=True)
class Listed:
    """A row of study.json. `absent` marks a suite's benchmark whose data is not there."""

    folder: str
    benchmark: str
    model: str
    error: str | None = None
    absent: bool = False


@dataclass(frozen=True)
class RunStatus:
    folder: str
    benchmark: str
    model: str
    state: str
    reason: str | None
    jobs: list[JobState]


@dataclass(frozen=True)
class Status:
    complete: bool
    runs: list[RunStatus]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def status(folder: str | Path) -> Status:
    """What is done, running and failed in the folder of a study, a suite or a run."""
    path = Path(folder)
    if (path / STUDY_FILE).is_file():
        listed = [
            (RunFolder(path / row["folder"]), Listed(**row)) for row in read_json(path / STUDY_FILE)
        ]
    else:
        records = [(part, part.read_record()) for part in RunFolder(path).parts()]
        listed = [(part, Listed("", r.protocol.benchmark, r.model.name)) for part, r in records]
    runs = [_run_status(*pair) for pair in listed]
    states = {run.state for run in runs}
    return Status(states - {ABSENT} == {DONE}, runs)


def _run_status(folder: RunFolder, listed: Listed) -> RunStatus:
    jobs = list(folder.board.states().values())
    states = {job.state for job in jobs}
    if listed.absent:
        state = ABSENT
    elif RUNNING in states:
        state = RUNNING
    elif listed.error or FAILED in states:
        state = FAILED
    else:
        state = DONE if (folder.path / "scores.json").exists() else WAITING
    reason = None if FAILED in states else listed.error
    return RunStatus(str(folder.path), listed.benchmark, listed.model, state, reason, jobs)
