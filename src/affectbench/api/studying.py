"""`study`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.api.reporting import check_report_name, report
from affectbench.api.status import STUDY_FILE, Listed, Status, status
from affectbench.core.errors import AffectbenchError, DataNotFoundError, InputError
from affectbench.core.executing import ExecutorOptions
from affectbench.runner.executors import open_executor
from affectbench.runner.run_call import DryRun
from affectbench.runner.scheduler import dispatch
from affectbench.runner.study_file import StudyFile, StudyRun, read_study
from affectbench.scoring.result import Result
from affectbench.store.files import write_json
from affectbench.store.run_folder import claimed


@dataclass(frozen=True)
class Study:
    """`report` covers the runs that finished, and is None if there are none."""

    status: Status
    report: str | None
    results: list[Result]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@contextmanager
def _opened(
    file: str | Path, out: str | Path | None, executor: ExecutorOptions | None
) -> Iterator[StudyFile]:
    """Every path in the file starts at its folder, also one inside a model's settings."""
    path, folder = Path(file).absolute(), Path(out).absolute() if out else None
    if not path.is_file():
        raise InputError(f"The study file {file} does not exist. Check the path.")
    with chdir(path.parent):
        described = read_study(path, folder)
        check_report_name(described.report)
        yield replace(described, executor=(executor or ExecutorOptions()).over(described.executor))


def _is_left_out(run: StudyRun, outcome: object) -> bool:
    return run.optional and isinstance(outcome, DataNotFoundError)


def study(
    file: str | Path, out: str | Path | None = None, *, executor: ExecutorOptions | None = None
) -> Study:
    """Do what is missing of every run in a study file, and write one report.

    A failed run stops no other: `Study.status` says which failed, and why.
    """
    with _opened(file, out, executor) as wanted, claimed(wanted.out, STUDY_FILE):
        listed = [
            Listed(Path(run.call.out or "").name, str(run.call.benchmark), run.model)
            for run in wanted.runs
        ]
        write_json(wanted.out / STUDY_FILE, [asdict(entry) for entry in listed])
        outcomes = dispatch([run.call for run in wanted.runs], wanted.executor)
        listed = [
            replace(entry, absent=_is_left_out(run, outcome), error=str(outcome))
            if isinstance(outcome, AffectbenchError)
            else entry
            for entry, run, outcome in zip(listed, wanted.runs, outcomes, strict=True)
        ]
        write_json(wanted.out / STUDY_FILE, [asdict(entry) for entry in listed])
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        scored = [result.run or "" for result in results if result.metrics]
        if scored:
            failed = [f"{e.model} on {e.benchmark}" for e in listed if e.error and not e.absent]
            report(scored, wanted.report, missing=failed)
        written = str(wanted.report.absolute()) if scored else None
        return Study(status(wanted.out.absolute()), written, results)


def dry_study(
    file: str | Path, out: str | Path | None = None, *, executor: ExecutorOptions | None = None
) -> list[DryRun]:
    """Each run's missing jobs, after loading every model and data set. Nothing is written."""
    plans, problems = [], []
    with _opened(file, out, executor) as wanted:
        open_executor(wanted.executor).close()
        for run in wanted.runs:
            try:
                plans.append(run.call.rehearse())
            except AffectbenchError as error:
                if not _is_left_out(run, error):
                    problems.append(f"{run.model} on {run.call.benchmark}: {error}")
    if problems or not plans:
        raise InputError("\n".join([f"{file} can't run as it is.", *problems]))
    return plans
