"""Stored work serves only the model that made it. Where that can't be seen, the model is asked."""

from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from affectbench.clients.replies import ASKED_AGAIN, has_changed
from affectbench.core.errors import InputError, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.progress import say
from affectbench.core.records import Record
from affectbench.explain.explanations import Explanation
from affectbench.runner.fitting import fitted_model, quantised
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import predictor_for
from affectbench.runner.sharing import REUSED
from affectbench.runner.tuning import best_trial
from affectbench.runner.worker import Worker
from affectbench.store.journal import Prediction
from affectbench.store.record import RunRecord

_SAMPLES, _SAMPLES_IF_UNWATCHED = 32, 256
# Batch size may change the last digits of a score, and more than that in half precision.
_TOLERANCE = 1e-3


def refuse_changed_parts(worker: Worker, loaded: Sequence[Any] = ()) -> None:
    """`loaded` has each model's parts as the process that began the run found them."""
    board, changed = worker.folder.board, list[str]()
    for index, model in enumerate(worker.plan.candidates or [worker.plan.model]):
        jobs = [name for name, (plan, _) in worker.fits.items() if plan.model is model]
        jobs += [] if worker.plan.candidates else worker.jobs
        stored = [part for job in jobs for part in board.parts(job)]
        changed += model.watch.changed([*stored, *(loaded[index].items() if loaded else ())])
    if changed:
        raise InputError(
            f"{worker.folder.path} can't be resumed: the model changed (its code or a file that it "
            f"reads: {some(dict.fromkeys(changed))}). Restore that, or choose another --out."
        )


def checked_reuse(worker: Worker, stored: RunRecord, wanted: RunRecord) -> list[Notice]:
    """Refuses if the model now answers differently. The notices stay for the folder's life."""
    plan, notices = worker.plan, [notice for notice in stored.notices if notice.code == REUSED]
    unwatched = not stored.watched and plan.model.watch.has_code
    upgraded = stored.fingerprints.get("code") != wanted.fingerprints["code"]
    in_doubt = unwatched or upgraded or not plan.model.weights_are_known
    # A model that can't be saved trains again, and must then be the one that began the job.
    unsaved = plan.trains and not plan.model.can_save
    for job in worker.jobs.values():
        if not (in_doubt or unsaved):
            break
        answers = worker.folder.journal(job.name).read()
        trains_again = unsaved and len(answers) < len(job.records)
        if len(answers) and (in_doubt or trains_again):
            _ask_again(worker, job, answers, unwatched=unwatched)
            in_doubt = unwatched = False
    if upgraded and plan.trains and not notices:
        message = "Another version of affectbench began this run, and its trainings were kept."
        notices.append(Notice(REUSED, message, "note"))
    return notices


def _ask_again(worker: Worker, job: PredictJob, answers: pl.DataFrame, *, unwatched: bool) -> None:
    served, fit = worker.plan.model.info.served, job.fit
    count = ASKED_AGAIN if served else _SAMPLES_IF_UNWATCHED if unwatched else _SAMPLES
    # Refusals and failures say least about the weights.
    rows = answers.filter(pl.col("ending").ne_missing("refused"))
    rows = rows.sort(pl.col("failure").is_not_null(), maintain_order=True).head(count).drop("seed")
    stored = {row.pop("id"): Prediction(**row) for row in rows.iter_rows(named=True)}
    records = [record for record in job.records if record.id in stored]

    def differs(plan: Plan, model: Any) -> bool:
        with plan.model.watch.telling(worker.folder.path, lambda _: None):
            return _differs(plan, model, job.seed, records, [stored[r.id] for r in records])

    with chdir(worker.plan.model.folder):
        plan, fit = best_trial(worker.plan, fit, worker.folder) if fit else (worker.plan, None)
        again = (
            _trained_again(plan, fit, worker.folder.read_record()) if fit and unwatched else None
        )
        if differs(plan, worker.model_for(job)[1] if again is None else again):
            advice = "" if served else " A model that samples should draw from sample.seed."
            raise InputError(
                f"{plan.model.name} now answers differently than the run in {worker.folder.path} "
                f"has stored, so the model changed. Choose another --out, or `score` that "
                f"folder.{advice}"
            )
    worker.folder.board.parts_writer((fit or job).name)(plan.model.watch.parts)


def _trained_again(plan: Plan, fit: FitJob, stored: RunRecord) -> Any:
    """Only this shows what an unwatched training read. None if all of that has a digest already."""
    say("An earlier version began this run. One training is repeated, to check it.")
    loaded = plan.model
    with TemporaryDirectory() as scratch, loaded.watch.telling(Path(scratch), lambda _: None):
        model = quantised(plan, fitted_model(plan, fit, Path(scratch)), fit.fold)
    covered, files = {loaded.code, *loaded.class_digests}, loaded.watch.files()
    modules = {digest for name, digest in files.items() if name.endswith(".py")} - covered
    if stored.fingerprints.get("modules") == fingerprint(sorted(modules)):
        covered |= modules
    return None if {None, *covered}.issuperset(loaded.watch.parts.values()) else model


def _differs(
    plan: Plan, model: Any, seed: int, records: Sequence[Record], stored: Sequence[Prediction]
) -> bool:
    def ask() -> list[Prediction]:
        answered = predictor_for(plan, model, seed).predict(records)
        fresh = dict(pair for batch in answered for pair in batch)
        return [fresh[record.id] for record in records]

    if plan.model.info.served and plan.prompt:
        return has_changed(stored, ask, lambda one: one.answer or "")
    return not all(map(_same, ask(), stored))


def _same(fresh: Prediction, stored: Prediction) -> bool:
    def stated(one: Prediction) -> object:
        scene = one.explanation and Explanation.from_text(one.explanation).scene
        return one.label, one.units, one.answer, one.failure, scene, one.scores is None

    if stated(fresh) != stated(stored) or fresh.scores is None:
        return stated(fresh) == stated(stored)
    now, before = (np.array(scores, np.float64) for scores in (fresh.scores, stored.scores))
    return bool(np.nanmax(np.abs(now - before)) <= _TOLERANCE * np.nanmax(np.abs(before)))
