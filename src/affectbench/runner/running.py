"""The steps of a run's life in its folder: resuming, beginning and finishing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.auditing.findings import all_records
from affectbench.core.errors import InputError
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.records import Target
from affectbench.models.watching import Parts
from affectbench.runner.costs import placement_notices
from affectbench.runner.fingerprints import refuse_if_changed
from affectbench.runner.fitting import fit_notices
from affectbench.runner.plan import Plan
from affectbench.runner.records import fallback_notices, find_fallbacks
from affectbench.runner.reuse import refuse_changed_parts
from affectbench.runner.tuning import tuning_notices
from affectbench.runner.worker import JobNames, Worker
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import IMPORTED_JOB, RunFolder


@dataclass(frozen=True)
class Findings:
    """What a process with the model and the data can tell once the last job is done."""

    notices: list[Notice]
    fallbacks: dict[str, int]
    has_gold: bool


@dataclass(frozen=True)
class PreparedRun:
    """All that beginning a run takes. It holds nothing of the model, so any process can use it.

    `record` is the content of run.json, and `checked_against` the fingerprints of the stored run
    that may be resumed. `resolved` holds the values that a training chose for "auto", and `parts`
    each model's code and files.
    """

    out: Path
    record: dict[str, Any]
    checked_against: dict[str, str] | None
    samples: pl.DataFrame
    sizes: dict[str, int]
    missing_jobs: list[tuple[JobNames, JobNames]]
    resolved: dict[str, Any]
    findings: Findings | None
    parts: list[Parts]

    @property
    def key(self) -> str:
        """Tells a process whether the worker that it holds is this run's."""
        seeds = self.record["model"]["seeds"]
        return fingerprint(self.out.absolute(), self.record["fingerprints"], seeds)


def stored_record(worker: Worker, wanted: RunRecord) -> RunRecord | None:
    """The record of the run to resume. A folder in which nothing was done yet is free."""
    folder = worker.folder
    stored = folder.read_record() if folder.holds_run() else None  # It may be another tool's file.
    if not (stored and folder.has_work()):
        return None
    if (folder.path / "jobs" / IMPORTED_JOB).exists():
        raise InputError(f"{folder.path} was written by `score`. Choose another --out.")
    refuse_if_changed(stored, wanted, worker.plan, str(folder.path))
    refuse_changed_parts(worker)
    return stored


def begin(folder: RunFolder, prepared: PreparedRun) -> None:
    """The caller holds the folder's lock. Another command may have had it since the checks."""
    known = prepared.checked_against, prepared.record["fingerprints"]
    if folder.holds_run() and folder.has_work() and folder.read_record().fingerprints not in known:
        raise InputError(f"Another process has written to {folder.path}. Choose another --out.")
    folder.drop_scores()
    folder.write_stored_form(prepared.record)
    folder.write_samples(prepared.samples)
    folder.board.announce(prepared.sizes)


@contextmanager
def incomplete_if_stopped(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError, InputError):
            if (record := folder.read_record()).status == "running":
                folder.write_record(replace(record, status="incomplete"))


def findings(worker: Worker) -> Findings | None:
    """None while a job is missing. Nothing is written."""
    if not worker.is_finished():
        return None
    plan, folder = worker.plan, worker.folder
    fallbacks = find_fallbacks([plan.as_seen(tested) for tested in plan.task.test])
    notices = fallback_notices(fallbacks, "test")
    if plan.trains:
        tested = {tested.id for tested in plan.task.test}
        folds = [f if plan.adapts else replace(f, adapt=()) for f in plan.task.folds]
        others = [plan.as_seen(r) for r in all_records(folds) if r.id not in tested]
        notices += fallback_notices(find_fallbacks(others), "training")
    notices += [notice for name in worker.fits for notice in fit_notices(folder.job_folder(name))]
    return Findings(
        [*notices, *tuning_notices(plan, folder)],
        {found.kind: len(ids) for found, ids in fallbacks.items()},
        any(record.target != Target() for record in plan.task.test),
    )


def finish(folder: RunFolder, found: Findings) -> None:
    """Add what only the finished jobs can tell, and call the run complete."""
    record, board = folder.read_record(), folder.board
    devices = {job: placed for job in board.states() if (placed := board.placements(job))}
    cost, checked = folder.inspection()
    notices = dict.fromkeys(
        [*record.notices, *checked, *found.notices, *placement_notices(devices)]
    )
    told: dict[str, Any] = {"fallbacks": found.fallbacks, "devices": devices, "cost": cost}
    folder.write_record(replace(record, notices=tuple(notices), status="complete", **told))


def count_missing(plan: Plan, folder: RunFolder) -> int:
    """The predictions that a run would still make. Nothing is written."""
    stored = folder.read().predictions if folder.has_work() else None
    done = 0 if stored is None else int(stored["seed"].is_in(plan.seeds).sum())
    return sum(len(job.records) for job in plan.jobs()) - done
