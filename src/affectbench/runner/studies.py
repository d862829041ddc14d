"""A study: the runs of a study file, of which a failed one stops no other."""

from dataclasses import asdict, replace
from pathlib import Path

from affectbench.core.errors import AffectbenchError, DataNotFoundError, InputError
from affectbench.runner.loader import Loader
from affectbench.runner.run_call import DryRun
from affectbench.runner.scheduler import Scheduler
from affectbench.runner.status import STUDY_FILE, StudyRow, study_rows
from affectbench.runner.study_file import StudyFile, StudyRun
from affectbench.scoring.result import Result
from affectbench.store.files import write_json


def _is_left_out(run: StudyRun, error: AffectbenchError) -> bool:
    return run.optional and isinstance(error, DataNotFoundError)


def _model_by_model(study: StudyFile) -> list[int]:
    """The runs' positions, with those of one model together, so that it is loaded once."""
    keys = [run.call.model_key for run in study.runs]
    return sorted(range(len(keys)), key=lambda index: keys.index(keys[index]))


def run_study(study: StudyFile) -> tuple[list[Result], list[str]]:
    """The results, and the names of the runs that failed. The caller holds the folder's lock."""
    study_rows(study.out)  # Refuses a file of that name which is someone else's.
    order, results = _model_by_model(study), {}
    rows = [
        StudyRow(Path(r.call.out or "").name, str(r.call.benchmark), r.model) for r in study.runs
    ]
    write_json(study.out / STUDY_FILE, list(map(asdict, rows)))
    outcomes = Scheduler(study.executor).outcomes([study.runs[index].call for index in order])
    for index, outcome in zip(order, outcomes, strict=True):
        if isinstance(outcome, Result):
            results[index] = outcome
        else:
            absent = _is_left_out(study.runs[index], outcome)
            rows[index] = replace(rows[index], error=str(outcome), absent=absent)
            write_json(study.out / STUDY_FILE, list(map(asdict, rows)))
    failed = [f"{r.model} on {r.benchmark}" for r in rows if r.error and not r.absent]
    return [results[index] for index in sorted(results)], failed


def dry_runs(study: StudyFile, file: str | Path) -> list[DryRun]:
    """What each run would do. One error names the problems of all."""
    plans, problems, loader = {}, [], Loader()
    Scheduler(study.executor)  # Refuses wrong options.
    for index in _model_by_model(study):
        run = study.runs[index]
        try:
            plans[index] = run.call.dry_run(loader)
        except AffectbenchError as error:
            if not _is_left_out(run, error):
                problems.append(f"{run.model} on {run.call.benchmark}: {error}")
    if problems or not plans:
        raise InputError("\n".join([f"{file} can't run as it is.", *problems]))
    return [plans[index] for index in sorted(plans)]
