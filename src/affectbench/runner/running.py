"""The steps of a run's life in its folder: resuming, beginning and finishing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from affectbench.auditing.pixels import all_records
from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.runner.fallbacks import fallback_notices, find_fallbacks
from affectbench.runner.fingerprints import refuse_if_changed
from affectbench.runner.fitting import fit_notices
from affectbench.runner.plan import Plan
from affectbench.runner.reuse import checked_reuse
from affectbench.runner.tuning import tuning_notices
from affectbench.runner.worker import Worker
from affectbench.scoring.matching import sample_table
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import IMPORTED_JOB, RunFolder


def stored_record(worker: Worker, wanted: RunRecord) -> RunRecord | None:
    """The record of the run to resume. A folder in which nothing was done yet is free."""
    folder = worker.folder
    if not folder.holds_run() or not folder.has_work():
        return None
    stored = folder.read_record()
    if (folder.path / "jobs" / IMPORTED_JOB).exists():
        raise InputError(f"{folder.path} was written by `score`. Choose another --out.")
    refuse_if_changed(stored, wanted, worker.plan, str(folder.path))
    return stored


def begin(worker: Worker, record: RunRecord, stored: RunRecord | None) -> None:
    """The caller holds the folder's lock, and has `stored` from `stored_record`."""
    plan, folder = worker.plan, worker.folder
    if stored:
        record = replace(record, notices=(*record.notices, *checked_reuse(worker, stored, record)))
    folder.drop_scores()
    folder.write_record(replace(record, status="running"))
    folder.write_samples(sample_table(plan.task.folds))
    fits = dict.fromkeys(worker.fits, 0)
    folder.board.announce(fits | {name: len(job.records) for name, job in worker.jobs.items()})


@contextmanager
def incomplete_if_stopped(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError, InputError):
            if (record := folder.read_record()).status == "running":
                folder.write_record(replace(record, status="incomplete"))


def finish(worker: Worker) -> None:
    """Add what only the finished jobs can tell, and call the run complete."""
    plan, folder, record = worker.plan, worker.folder, worker.folder.read_record()
    fallbacks = find_fallbacks([plan.as_seen(tested) for tested in plan.task.test])
    notices: list[Notice] = [*record.notices, *fallback_notices(fallbacks, "test")]
    if plan.trains:
        tested = {tested.id for tested in plan.task.test}
        folds = [f if plan.adapts else replace(f, adapt=()) for f in plan.task.folds]
        others = [plan.as_seen(r) for r in all_records(folds) if r.id not in tested]
        notices += fallback_notices(find_fallbacks(others), "training")
    notices += [notice for name in worker.fits for notice in fit_notices(folder.job_folder(name))]
    finished = replace(
        record,
        notices=tuple(dict.fromkeys([*notices, *tuning_notices(plan, folder)])),
        fallbacks={found.kind: len(ids) for found, ids in fallbacks.items()},
        status="complete",
    )
    folder.write_record(finished)


def count_missing(plan: Plan, folder: RunFolder) -> int:
    """The predictions that a run would still make. Nothing is written."""
    stored = folder.read().predictions if folder.has_work() else None
    done = 0 if stored is None else int(stored["seed"].is_in(plan.seeds).sum())
    return sum(len(job.records) for job in plan.jobs()) - done
