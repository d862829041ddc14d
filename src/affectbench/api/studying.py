"""`study`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.api.reporting import check_report_name, report
from affectbench.api.status import STUDY_FILE, Status, StudyRow, study_rows, study_status
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import (
    AffectbenchError,
    DataNotFoundError,
    IncompleteError,
    NotFoundError,
    OptionError,
)
from affectbench.core.options import ExecutorOptions
from affectbench.core.plain import WithJson
from affectbench.runner.run import DryRun
from affectbench.runner.scheduler import Scheduler, dry_runs
from affectbench.runner.spec import RunSpec
from affectbench.runner.study_file import StudyFile, read_study
from affectbench.scoring.result import Result
from affectbench.store.files import write_json
from affectbench.store.outputs import Outputs
from affectbench.store.run_folder import claimed


@dataclass(frozen=True)
class Study(WithJson):
    """A study's outcome. `report` covers the runs that finished, and is None if none did."""

    status: Status
    report: str | None
    results: list[Result]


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
        return Study(study_status(wanted.out.absolute()), written, [*map(_located, results)])


def _run_all(study: StudyFile) -> tuple[list[Result], list[str]]:
    """The results, and the names of the runs that failed."""
    study_rows(study.out)  # Refuses a file of that name which is someone else's.
    results, runs = {}, study.runs
    rows = {s: StudyRow(Path(s.out or "").name, str(s.benchmark), runs[s]) for s in runs}
    write_json(study.out / STUDY_FILE, [*map(asdict, rows.values())])
    for spec, outcome in _outcomes(study):
        if isinstance(outcome, Result):
            results[spec] = outcome
        else:
            rows[spec] = replace(
                rows[spec], error=str(outcome), absent=not _fails(study, spec, outcome)
            )
            write_json(study.out / STUDY_FILE, [*map(asdict, rows.values())])
    failed = [f"{r.model} on {r.benchmark}" for r in rows.values() if r.error and not r.absent]
    return [results[spec] for spec in runs if spec in results], failed


def _outcomes(study: StudyFile) -> Iterator[tuple[RunSpec, Result | AffectbenchError]]:
    """A run waits for the one whose model it takes, and shares its failure."""
    scheduler, ended = Scheduler(study.executor), dict[RunSpec, Result | AffectbenchError]()
    while waiting := [spec for spec in study.runs if spec not in ended]:
        due = {}
        for spec in waiting:
            if (source := study.sources.get(spec)) is None:
                due[spec] = spec
            elif isinstance(found := ended.get(source), Result):
                due[_taking(spec, source, trained="training" in found.fingerprints)] = spec
            elif found:
                kind = IncompleteError if source.fails_on(found) else DataNotFoundError
                ended[spec] = kind(f"It takes the model of {source.out}, which is not finished.")
                yield spec, ended[spec]
        if not due and all(spec not in ended for spec in waiting):
            raise OptionError(f"{waiting[0].out} takes its model from itself. Name another.")
        for spec, outcome in scheduler.outcomes([*due]) if due else ():
            ended[due[spec]] = outcome
            yield due[spec], outcome


def _fails(study: StudyFile, spec: RunSpec, outcome: object) -> bool:
    """Not if the data of its suite, or of its source's suite, is absent."""
    source = study.sources.get(spec)
    never_trained = source and not source.fails_on(outcome) and not Path(spec.model).exists()
    return spec.fails_on(outcome) and not never_trained


def _taking(spec: RunSpec, source: RunSpec, *, trained: bool) -> RunSpec:
    """A model that was ready is tested as it is."""
    return spec if trained else replace(spec, model=source.model, name=source.name)


def _located(result: Result) -> Result:
    """With absolute folders, since the caller's working folder may not be the study file's."""
    return result.changed(lambda one: {"run": one.run and str(Path(one.run).absolute())})


def dry_study(
    file: str | Path, out: str | Path | None = None, *, executor: ExecutorOptions | None = None
) -> list[DryRun]:
    """Each run's missing jobs, after loading every model and data set. Nothing is written."""
    with _opened(file, out, executor) as wanted:
        Scheduler(wanted.executor)  # Refuses wrong options.
        found = dry_runs([spec for spec in wanted.runs if spec not in wanted.sources])
        for spec, source in wanted.sources.items():
            if isinstance(first := found.get(source), DryRun):
                waits = first.trains and first.jobs
                taking = _taking(spec, source, trained=first.trains)
                found[spec] = _waiting(spec, source, first) if waits else dry_runs([taking])[taking]
    plans = [plan for plan in found.values() if isinstance(plan, DryRun)]
    problems = [
        f"{wanted.runs[s]} on {s.benchmark}: {e}" for s, e in found.items() if s.fails_on(e)
    ]
    if problems or not plans:
        raise OptionError("\n".join([f"{file} can't run as it is.", *problems]))
    return plans


def _waiting(spec: RunSpec, source: RunSpec, first: DryRun) -> DryRun | AffectbenchError:
    """For a run whose model is yet to be trained. Only its data can be checked."""
    if any(job.startswith("fit-fold02") for job in first.jobs):
        return OptionError(
            f'{first.out} is cross-validated, so it has no one model. Train with split = "holdout".'
        )
    try:
        task = load_task(find_benchmark(spec.benchmark), spec.data, spec.reading, trains=False)
    except AffectbenchError as error:
        return error
    own: dict[str, Any] = {"out": str(spec.out), "jobs": (f"those that follow {first.out}",)}
    requests = len(task.limited(spec.limit).test) * len(source.running.seeds or (0,))
    return replace(
        first, benchmark=task.benchmark.full_name, requests=requests, trains=False, **own
    )
