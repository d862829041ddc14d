"""`status`: the state of a study, a suite or a run, read from its files."""

from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.api.listing import UNFINISHED, listed
from affectbench.core.errors import OutputError
from affectbench.core.plain import WithJson
from affectbench.core.secrets import hidden
from affectbench.store.files import read_json
from affectbench.store.job_states import DONE, FAILED, RUNNING, WAITING, JobState
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder, folders_below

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
    score: str = ""


@dataclass(frozen=True)
class Status(WithJson):
    """The state of every run in a folder."""

    complete: bool
    runs: list[RunStatus]


def study_rows(folder: Path) -> list[StudyRow]:
    file = folder / STUDY_FILE
    try:
        return [StudyRow(**row) for row in read_json(file)] if file.exists() else []
    except TypeError:
        raise OutputError(f"{file} is not affectbench's. Choose another --out.") from None


def status(folder: str | Path) -> Status:
    """What is done, running and failed in a folder's studies and runs, at any depth."""
    path = Path(folder)
    studies = (place for place, files in folders_below(path) if STUDY_FILE in files)
    runs = [run for study in studies for run in study_status(study).runs]
    known = {Path(run.folder) for run in runs}
    for part in RunFolder(path).all_runs() or [RunFolder(path)] * (not runs):
        if part.path not in known:
            record = part.read_record()
            runs.append(_run_status(part, StudyRow("", _benchmark(record), record.model.name)))
    return _of(runs)


def study_status(folder: Path) -> Status:
    """Only the runs that the study has now."""
    return _of([_run_status(RunFolder(folder / row.folder), row) for row in study_rows(folder)])


def _of(runs: list[RunStatus]) -> Status:
    return Status({run.state for run in runs} - {ABSENT} == {DONE}, runs)


def _benchmark(record: RunRecord) -> str:
    return " ".join((record.protocol.benchmark, *record.conditions))


def _run_status(folder: RunFolder, row: StudyRow) -> RunStatus:
    # Reading the record also names the credentials that an earlier release's reasons may hold.
    run = listed(folder) if folder.holds_run() else None
    jobs = [replace(job, reason=hidden(job.reason)) for job in folder.board.states().values()]
    states = {job.state for job in jobs}
    if row.absent:
        state = ABSENT
    elif RUNNING in states:
        state = RUNNING
    elif row.error or FAILED in states:
        state = FAILED
    else:
        state = DONE if run and not (run.error or UNFINISHED in run.marks) else WAITING
    reason = None if FAILED in states else hidden(row.error)
    score = " ".join([run.score, *(f"[{mark}]" for mark in run.marks)]) if run and run.score else ""
    return RunStatus(str(folder.path), row.benchmark, row.model, state, reason, jobs, score)
