"""A study: the runs of a study file, of which a failed one stops no other."""

from dataclasses import asdict, replace
from pathlib import Path

from affectbench.core.errors import AffectbenchError, DataNotFoundError, InputError
from affectbench.runner.run_call import DryRun
from affectbench.runner.scheduler import Scheduler
from affectbench.runner.status import STUDY_FILE, StudyRow
from affectbench.runner.study_file import StudyFile, StudyRun
from affectbench.scoring.result import Result
from affectbench.store.files import write_json


def _is_left_out(run: StudyRun, error: AffectbenchError) -> bool:
    return run.optional and isinstance(error, DataNotFoundError)


def run_study(study: StudyFile) -> tuple[list[Result], list[str]]:
    """The results, and the names of the runs that failed. The caller holds the folder's lock."""
    calls, results = [run.call for run in study.runs], []
    rows = [
        StudyRow(Path(r.call.out or "").name, str(r.call.benchmark), r.model) for r in study.runs
    ]
    write_json(study.out / STUDY_FILE, list(map(asdict, rows)))
    for index, outcome in enumerate(Scheduler(study.executor).outcomes(calls)):
        if isinstance(outcome, Result):
            results.append(outcome)
        else:
            absent = _is_left_out(study.runs[index], outcome)
            rows[index] = replace(rows[index], error=str(outcome), absent=absent)
            write_json(study.out / STUDY_FILE, list(map(asdict, rows)))
    return results, [f"{r.model} on {r.benchmark}" for r in rows if r.error and not r.absent]


def dry_runs(study: StudyFile, file: str | Path) -> list[DryRun]:
    """What each run would do. One error names the problems of all."""
    plans, problems = [], []
    Scheduler(study.executor)  # Refuses wrong options.
    for run in study.runs:
        try:
            plans.append(run.call.dry_run())
        except AffectbenchError as error:
            if not _is_left_out(run, error):
                problems.append(f"{run.model} on {run.call.benchmark}: {error}")
    if problems or not plans:
        raise InputError("\n".join([f"{file} can't run as it is.", *problems]))
    return plans
