"""`study`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.api.reporting import check_report_name, report
from affectbench.api.status import STUDY_FILE, Status, StudyRow, status, study_rows
from affectbench.core.errors import NotFoundError, OptionError
from affectbench.core.options import ExecutorOptions
from affectbench.runner.run import DryRun
from affectbench.runner.scheduler import Scheduler, dry_runs
from affectbench.runner.study_file import StudyFile, read_study
from affectbench.scoring.result import Result
from affectbench.store.files import write_json
from affectbench.store.outputs import Outputs
from affectbench.store.run_folder import claimed


@dataclass(frozen=True)
class Study:
    """A study's outcome. `report` covers the runs that finished, and is None if none did."""

    status: Status
    report: str | None
    results: list[Result]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"results": [result.to_json() for result in self.results]}


@contextmanager
def _opened(
    file: str | Path, out: str | Path | None, executor: ExecutorOptions | None
) -> Iterator[StudyFile]:
    """Every path in the file starts at its folder, also one inside a model's settings."""
    path, folder = Path(file).absolute(), Path(out).absolute() if out else None
    if not path.is_file():
        raise NotFoundError(f"The study file {file} does not exist. Check the path.")
    with chdir(path.parent):
        described = read_study(path, folder)
        check_report_name(described.report)
        yield replace(described, executor=(executor or ExecutorOptions()).over(described.executor))


def study(
    file: str | Path,
    out: str | Path | None = None,
    *,
    executor: ExecutorOptions | None = None,
    overwrite: bool = False,
) -> Study:
    """Do what is missing of every run in a study file, and write one report.

    A failed run stops no other: `Study.status` says which failed, and why.
    """
    with _opened(file, out, executor) as wanted, claimed(wanted.out, STUDY_FILE):
        Outputs("report", overwrite).check(wanted.report)
        results, failed = _run_all(wanted)
        scored = [result.run or "" for result in results if result.metrics]
        if scored:
            report(scored, wanted.report, missing=failed, overwrite=overwrite)
        written = str(wanted.report.absolute()) if scored else None
        return Study(status(wanted.out.absolute()), written, [*map(_located, results)])


def _run_all(study: StudyFile) -> tuple[list[Result], list[str]]:
    """The results, and the names of the runs that failed."""
    study_rows(study.out)  # Refuses a file of that name which is someone else's.
    results, runs = {}, study.runs
    rows = {s: StudyRow(Path(s.out or "").name, str(s.benchmark), runs[s]) for s in runs}
    write_json(study.out / STUDY_FILE, [*map(asdict, rows.values())])
    for spec, outcome in Scheduler(study.executor).outcomes([*runs]):
        if isinstance(outcome, Result):
            results[spec] = outcome
        else:
            rows[spec] = replace(rows[spec], error=str(outcome), absent=not spec.fails_on(outcome))
            write_json(study.out / STUDY_FILE, [*map(asdict, rows.values())])
    failed = [f"{r.model} on {r.benchmark}" for r in rows.values() if r.error and not r.absent]
    return [results[spec] for spec in runs if spec in results], failed


def _located(result: Result) -> Result:
    """With absolute folders, since the caller's working folder may not be the study file's."""
    return result.changed(lambda one: {"run": one.run and str(Path(one.run).absolute())})


def dry_study(
    file: str | Path, out: str | Path | None = None, *, executor: ExecutorOptions | None = None
) -> list[DryRun]:
    """Each run's missing jobs, after loading every model and data set. Nothing is written."""
    with _opened(file, out, executor) as wanted:
        Scheduler(wanted.executor)  # Refuses wrong options.
        found = dry_runs([*wanted.runs])
    plans = [plan for plan in found.values() if isinstance(plan, DryRun)]
    problems = [
        f"{wanted.runs[s]} on {s.benchmark}: {e}" for s, e in found.items() if s.fails_on(e)
    ]
    if problems or not plans:
        raise OptionError("\n".join([f"{file} can't run as it is.", *problems]))
    return plans
