"""Carrying out a plan in a run folder, doing only what is missing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from affectbench.auditing.pixels import all_records
from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.core.progress import progress, say
from affectbench.runner.calibration import calibrated
from affectbench.runner.fallbacks import fallback_notices, find_fallbacks
from affectbench.runner.fingerprints import refuse_if_changed
from affectbench.runner.fitting import fit_notices, fitted_model
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import Outages, predict_records, verify_stored
from affectbench.runner.sharing import adopt_fits
from affectbench.scoring.matching import sample_table
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import IMPORTED_JOB, RunFolder

ModelFor = Callable[[FitJob | None], Any]


def stored_record(folder: RunFolder, wanted: RunRecord) -> RunRecord | None:
    """The record of the run to resume. A folder in which nothing was done yet is free."""
    if not folder.holds_run() or not folder.has_work():
        return None
    stored = folder.read_record()
    if (folder.path / "jobs" / IMPORTED_JOB).exists():
        raise InputError(f"{folder.path} was written by `score`. Choose another --out.")
    refuse_if_changed(stored, wanted, str(folder.path))
    return stored


def carry_out(
    plan: Plan, record: RunRecord, folder: RunFolder, earlier: Sequence[RunFolder] = ()
) -> None:
    """The caller holds the folder's lock, and has checked it with `stored_record`.

    `earlier` are the runs that the same call has finished, whose fits may serve this one.
    """
    jobs, model_for = plan.jobs(), _one_model_at_a_time(plan, folder)
    trains_anew = plan.trains and not plan.model.can_save
    if folder.holds_run() and (trains_anew or not plan.model.weights_are_known):
        _verify_reuse(plan, jobs, folder, model_for)
    folder.drop_scores()
    folder.write_record(replace(record, status="running"))
    try:
        folder.write_samples(sample_table(plan.task.folds))
        adopt_fits(folder, earlier)
        outages = Outages()
        for job in jobs:
            _predict_missing(plan, job, folder, model_for, outages)
        outages.raise_any()
    except BaseException:
        with suppress(OSError):
            folder.write_record(replace(record, status="incomplete"))
        raise
    stood_in = find_fallbacks([plan.as_seen(tested) for tested in plan.task.test])
    record = replace(record, fallbacks={found.kind: len(ids) for found, ids in stood_in.items()})
    notices: list[Notice] = [*record.notices, *fallback_notices(stood_in, "test")]
    if plan.trains:
        tested = {tested.id for tested in plan.task.test}
        folds = [f if plan.adapts else replace(f, adapt=()) for f in plan.task.folds]
        others = [plan.as_seen(r) for r in all_records(folds) if r.id not in tested]
        notices += fallback_notices(find_fallbacks(others), "training")
    for job in jobs:
        notices += fit_notices(folder.job_folder(job.fit.name)) if job.fit else []
    folder.write_record(replace(record, notices=tuple(dict.fromkeys(notices)), status="complete"))


def count_missing(plan: Plan, folder: RunFolder) -> int:
    """The predictions that `carry_out` would make. Nothing is written."""
    stored = folder.read().predictions if folder.has_work() else None
    done = 0 if stored is None else int(stored["seed"].is_in(plan.seeds).sum())
    return sum(len(job.records) for job in plan.jobs()) - done


def _one_model_at_a_time(plan: Plan, folder: RunFolder) -> ModelFor:
    held: dict[str, Any] = {}

    def model_for(fit: FitJob | None) -> Any:
        if fit is None:
            return calibrated(plan, plan.model.instance, None)
        if fit.name not in held:
            held.clear()
            say(f"{plan.model.name}: fold {fit.fold.name}, seed {fit.seed}")
            model = fitted_model(plan, fit, folder.job_folder(fit.name))
            held[fit.name] = calibrated(plan, model, fit.fold)
        return held[fit.name]

    return model_for


def _verify_reuse(
    plan: Plan, jobs: list[PredictJob], folder: RunFolder, model_for: ModelFor
) -> None:
    """Any job that a new model would have to finish; for unseen weights also the first one."""
    first = not plan.model.weights_are_known
    for job in jobs:
        stored = folder.journal(job.name).read()
        if stored.height and (first or stored.height < len(job.records)):
            verify_stored(plan, model_for(job.fit), job, stored, str(folder.path))
            first = False


def _predict_missing(
    plan: Plan, job: PredictJob, folder: RunFolder, model_for: ModelFor, outages: Outages
) -> None:
    journal = folder.journal(job.name)
    journal.drop_torn_line()
    done = set(journal.read()["id"])
    missing = [record for record in job.records if record.id not in done]
    if not missing:
        return
    if done:
        say(f"Resuming: {len(done):,} of {len(job.records):,} predictions are stored.")
    model = model_for(job.fit)
    with progress("Predicting", len(job.records), len(done)) as advance:
        for answered in predict_records(plan, model, missing, job.seed, outages):
            journal.append(job.seed, answered)
            advance(len(answered))
