"""Stored work serves only the model that made it. Where that can't be seen, the model is asked."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import ChangedError, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.progress import say
from affectbench.runner.fitting import best_trial, fitted_model, quantised
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import predictor_for
from affectbench.store.journal import Prediction, predictions_of
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder

ModelFor = Callable[[PredictJob], tuple[Plan, Any]]
# The notice of a run that kept work from before a change.
_REUSED = "reused-after-change"
_SAMPLES, _SAMPLES_IF_UNWATCHED = 32, 256
# Batch size may change the last digits of a score, and more than that in half precision.
_TOLERANCE = 1e-3


def training_of(record: RunRecord, folder: RunFolder, model: str) -> str | None:
    """Equal for runs whose fits may serve each other. Fits from before a change serve no other.

    Two files with equal code are two models, since each may find other files beside it.
    """
    if "training" not in record.fingerprints:
        return None
    same = [record.fingerprints.get(key) for key in ("training", "settings", "modules", "code")]
    return fingerprint(same, model, any(n.code == _REUSED for n in record.notices) and folder.path)


def adopt_fits(folder: RunFolder, others: Sequence[RunFolder]) -> None:
    """Copy the fits that runs of the same training have finished, and `folder` has not begun."""
    for saved in (saved for other in others for saved in other.path.glob("jobs/*/model")):
        job, own = saved.parent, folder.path / "jobs" / saved.parent.name
        if (job / "fit.json").exists() and not any(own.glob("*")):
            scratch = folder.path / ".adopted"
            shutil.rmtree(scratch, ignore_errors=True)
            shutil.copytree(job, scratch)
            folder.job_folder(job.name).rmdir()  # Windows renames onto no folder, even empty.
            scratch.rename(own)


def refuse_changed_parts(plan: Plan, folder: RunFolder, loaded: Sequence[Any] = ()) -> None:
    """`loaded` has each model's parts as the process that began the run found them."""
    board, changed = folder.board, list[str]()
    for index, model in enumerate(plan.models):
        jobs = [name for name, (own, _) in plan.fits.items() if own.model is model]
        jobs += [] if plan.candidates else plan.jobs
        stored = [part for job in jobs for part in board.parts(job)]
        changed += model.watch.changed([*stored, *(loaded[index].items() if loaded else ())])
    if changed:
        raise ChangedError(
            f"{folder.path} can't be resumed: the model changed (its code or a file that it "
            f"reads: {some(dict.fromkeys(changed))}). Restore that, or choose another --out."
        )


def checked(
    plan: Plan, folder: RunFolder, stored: RunRecord, wanted: RunRecord, model_for: ModelFor
) -> list[Notice]:
    """Refuses if the model now answers differently. The notices stay for the folder's life."""
    notices = [notice for notice in stored.notices if notice.code == _REUSED]
    unwatched = not stored.watched and plan.model.watch.has_code
    upgraded = stored.fingerprints.get("code") != wanted.fingerprints["code"]
    in_doubt = unwatched or upgraded or not plan.model.weights_are_known
    # A model that can't be saved trains again, and must then be the one that began the job.
    unsaved = plan.trains and not plan.model.can_save
    for job in plan.jobs.values():
        if not (in_doubt or unsaved):
            break
        answers = folder.journal(job.name).read()
        trains_again = unsaved and len(answers) < len(job.records)
        if len(answers) and (in_doubt or trains_again):
            _ask_again(plan, folder, job, answers, model_for, unwatched=unwatched)
            in_doubt = unwatched = False
    if upgraded and plan.trains and not notices:
        message = "Another version of affectbench began this run, and its trainings were kept."
        notices.append(Notice(_REUSED, message, "note"))
    return notices


def _ask_again(
    plan: Plan,
    folder: RunFolder,
    job: PredictJob,
    answers: pl.DataFrame,
    model_for: ModelFor,
    *,
    unwatched: bool,
) -> None:
    from affectbench.clients.replies import ASKED_AGAIN, has_changed

    served, fit = plan.model.info.served, job.fit
    count = ASKED_AGAIN if served else _SAMPLES_IF_UNWATCHED if unwatched else _SAMPLES
    # Refusals and failures say least about the weights.
    rows = answers.filter(pl.col("ending").ne_missing("refused"))
    rows = rows.sort(pl.col("failure").is_not_null(), maintain_order=True).head(count)
    stored = predictions_of(rows)
    records = [record for record in job.records if record.id in stored]

    with chdir(plan.model.folder):
        plan, fit = best_trial(plan, fit, folder) if fit else (plan, None)
        model = _trained_again(plan, fit, folder.read_record()) if fit and unwatched else None
        model = model_for(job)[1] if model is None else model
        with plan.model.watch.telling(folder.path, lambda _: None):
            ask = partial(predictor_for(plan, model, job.seed).answers, records)
            before = [stored[record.id] for record in records]
            if served and plan.prompt:
                differs = has_changed(before, ask, lambda one: one.answer or "")
            else:
                differs = not all(map(_same, ask(), before))
        if differs:
            advice = "" if served else " A model that samples should draw from sample.seed."
            raise ChangedError(
                f"{plan.model.name} now answers differently than the run in {folder.path} "
                f"has stored, so the model changed. Choose another --out, or `score` that "
                f"folder.{advice}"
            )
    folder.board.parts_writer((fit or job).name)(plan.model.watch.parts)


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


def _same(fresh: Prediction, stored: Prediction) -> bool:
    def stated(one: Prediction) -> object:
        scene = json.loads(one.explanation or "{}").get("scene") or None
        return one.stated, one.answer, one.failure, scene, one.scores is None

    if stated(fresh) != stated(stored) or fresh.scores is None:
        return stated(fresh) == stated(stored)
    now, before = (np.array(scores, np.float64) for scores in (fresh.scores, stored.scores))
    return bool(np.nanmax(np.abs(now - before)) <= _TOLERANCE * np.nanmax(np.abs(before)))
